//===- ProcessorOps.td - Logit processors ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_PROCESSOROPS_TD
#define SPEC_DIALECT_SPEC_IR_PROCESSOROPS_TD

include "spec/Dialect/Spec/IR/SpecBase.td"

// Maps rows of logits to rows of f32 logits. `operands` follow the logits.
class Spec_ProcessorOp<string mnemonic, dag operands, list<Trait> traits = []>
    : Spec_Op<mnemonic, !listconcat(traits, [Spec_LogitProcessorOpInterface])> {
  let arguments = !con(
    (ins Arg<Spec_Floats<[2, 3]>,
        "`[B, V]`, `[B, rows, V]` or, packed, `[T, V]` logits">:$logits),
    operands,
    (ins Spec_Port<Optional<Spec_Ids<[1]>>, "B+1",
        "where each request's packed rows start">:$row_offsets));
  let results = (outs
    Res<Spec_Tensor<[F32], [2, 3]>, "the processed logits">:$result);
  let hasVerifier = 1;
  string packing = "(`packed` `(` $row_offsets^ `:` type($row_offsets) `)`)?";
}

defvar Spec_KeepsShape = TypesMatchWith<"the result is the logits in f32",
    "logits", "result", "::mlir::spec::withF32Elements($_self)">;

// A processor with one number per request, which lies from `lowest` to
// `highest` and does nothing when it is `neutral`.
class Spec_ParameterOp<string mnemonic, string lowest, string highest,
                       string neutral, dag operands = (ins),
                       Type type = AnyTypeOf<[F32, Spec_F32s<1>]>>
    : Spec_ProcessorOp<mnemonic,
        !con((ins Spec_Port<type, "scalar | B",
                 "one value for the batch, or each request's",
                 name = mnemonic>:$parameter),
             operands),
        [Spec_KeepsShape, Spec_ParameterOpInterface]> {
  let assemblyFormat = "$logits `,` $parameter" #
      !if(!empty(operands), "", "`over` $history") # packing #
      "attr-dict `:` type($logits) `,` type($parameter)";
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
  let extraClassDeclaration = "static ParameterRange getRange() { return {" #
      lowest # ", " # highest # ", " # neutral # "}; }";
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verify() {
      return detail::verifyParameter(*this);
    }
    ::mlir::OpFoldResult $cppClass::fold(FoldAdaptor) {
      return detail::foldParameter(*this);
    }
    ::llvm::LogicalResult $cppClass::canonicalize(
        $cppClass op, ::mlir::PatternRewriter &rewriter) {
      return detail::unsplatParameter(op, rewriter);
    }
  }];
}

def Spec_TemperatureOp
    : Spec_ParameterOp<"temperature", "0", "FLT_MAX", "1"> {
  let summary = "Divides logits by a temperature";
  let description = [{
    Widens the logits to f32, then scales each row by the reciprocal of its
    request's temperature, which is finite and not negative.

    A temperature of 0 (or under 1e-20) makes the request *greedy*. Its logits
    pass unscaled, and it takes the largest that the last processor gives. The
    lowest id wins a tie.

    ```mlir
    %p = spec.temperature %logits, %t : tensor<?x?x32000xbf16>, tensor<?xf32>
    ```
  }];
}

//===----------------------------------------------------------------------===//
// Filters
//===----------------------------------------------------------------------===//

def Spec_TopKOp : Spec_ParameterOp<"top_k", "0", "0x1p63", "0", (ins),
                                   AnyTypeOf<[I32, Spec_Ids<[1]>]>> {
  let summary = "Keeps the k largest logits, and all that tie with the last";
  let description = [{
    A logit stays if fewer than k are greater. A k of 0, or of V or more, is
    neutral.

    ```mlir
    %p = spec.top_k %logits, %k : tensor<?x?x32000xf32>, tensor<?xi32>
    ```
  }];
}

def Spec_TopPOp : Spec_ParameterOp<"top_p", "FLT_MIN", "1", "1"> {
  let summary = "Keeps the likeliest tokens, up to a total probability";
  let description = [{
    A token stays if those with greater logits have less than P of the row's
    softmax. So the likeliest stays, and a tied group stays whole. P is above 0
    and at most 1, which is neutral.
  }];
}

def Spec_MinPOp : Spec_ParameterOp<"min_p", "0", "1", "0"> {
  let summary = "Keeps the tokens that are at least m times as likely as the best";
  let description = [{
    Drops each logit under `max + ln m`. m is from 0, which is neutral, to 1.
  }];
}

def Spec_TopAOp : Spec_ParameterOp<"top_a", "0", "1", "0"> {
  let summary = "Filters hard where the model is sure, and lightly elsewhere";
  let description = [{
    Drops each token whose probability is under a times the square of the
    greatest. a is from 0, which is neutral, to 1.
  }];
}

//===----------------------------------------------------------------------===//
// Penalties
//===----------------------------------------------------------------------===//

def Spec_HistoryOp : Spec_Op<"history"> {
  let summary = "The tokens that precede each row, for the penalties";
  let description = [{
    A row's history is its request's `tokens` and, under `spec.accept`, the
    draft tokens on the path from the root to that row. The *output* is the part
    from index `prompt_lens` on, which is all of it by default.

    `tokens` is read only if a penalty over it is not neutral. An id under -1,
    or outside the vocabulary that is finally sampled, then fails the request
    with `token_out_of_range`. A prompt length outside 0 to H fails it with
    `invalid_parameter`.

    ```mlir
    %h = spec.history %tokens : tensor<?x?xi32> prompt_lens(%n : tensor<?xi32>)
    ```
  }];
  let arguments = (ins
    Spec_Port<Spec_Ids<[2]>, "B, H",
        "tokens up to and with the root; -1 is no token",
        name = "history">:$tokens,
    Spec_Port<Optional<Spec_Ids<[1]>>, "B",
        "where the output starts">:$prompt_lens
  );
  let results = (outs Spec_HistoryType:$result);
  let assemblyFormat = [{
    $tokens `:` type($tokens)
    (`prompt_lens` `(` $prompt_lens^ `:` type($prompt_lens) `)`)? attr-dict
  }];
}

class Spec_PenaltyOp<string mnemonic, string lowest, string neutral>
    : Spec_ParameterOp<mnemonic, lowest, "FLT_MAX", neutral,
        (ins Arg<Spec_HistoryType, "from `spec.history`">:$history)>;

def Spec_RepetitionPenaltyOp
    : Spec_PenaltyOp<"repetition_penalty", "FLT_MIN", "1"> {
  let summary = "Scales the logits of the tokens in the prompt or the output";
  let description = [{
    Such a logit is divided by the penalty if it is positive, and multiplied
    otherwise. The penalty is finite and above 0, and 1 is neutral.

    ```mlir
    %p = spec.repetition_penalty %logits, %rho over %h
        : tensor<?x?x32000xbf16>, tensor<?xf32>
    ```
  }];
}

def Spec_FrequencyPenaltyOp
    : Spec_PenaltyOp<"frequency_penalty", "-FLT_MAX", "0"> {
  let summary = "Subtracts a penalty for each time a token is in the output";
  let description = "The penalty is finite, and 0 is neutral.";
}

def Spec_PresencePenaltyOp
    : Spec_PenaltyOp<"presence_penalty", "-FLT_MAX", "0"> {
  let summary = "Subtracts a penalty once if a token is in the output";
  let description = "The penalty is finite, and 0 is neutral.";
}

//===----------------------------------------------------------------------===//
// Processors with a value for each token
//===----------------------------------------------------------------------===//

def Spec_BiasOp : Spec_ProcessorOp<"bias",
    (ins Spec_Port<Spec_Floats<[1, 2]>, "V | B, V",
        "for the batch, or for each request", name = "logit_bias">:$bias),
    [Spec_KeepsShape]> {
  let summary = "Adds a bias to each of a request's rows";
  let description = [{
    A bias of -inf bans its token.

    ```mlir
    %p = spec.bias %logits, %bias : tensor<?x?x32000xf32>, tensor<?x32000xf32>
    ```

    Constraints:
    - (P3) The bias has the logits' vocabulary.
  }];
  let assemblyFormat = "$logits `,` $bias" # packing #
      "attr-dict `:` type($logits) `,` type($bias)";
}

def Spec_MaskOp : Spec_ProcessorOp<"mask",
    (ins Spec_Port<Spec_Tensor<[I32], [2, 3]>, "B, W | B, N+1, W",
        "a bit for each token", packed = "T, W", rankOf = "logits">:$allowed),
    [Spec_KeepsShape]> {
  let summary = "Applies one bitmask to each row";
  let description = [{
    Token t keeps its logit if bit `t % 32` of word `t / 32` is set, as in
    xgrammar, and gets -inf otherwise. Clearing a bit in some rows also serves
    for a ban or a minimum length. The mask has N+1 rows for draft logits too.

    ```mlir
    %p = spec.mask %logits, %bits : tensor<?x?x32000xf32>, tensor<?x?x1000xi32>
    ```

    Constraints:
    - (P4) The mask has the logits' rank, and W is `ceil(V / 32)`.
  }];
  let assemblyFormat = "$logits `,` $allowed" # packing #
      "attr-dict `:` type($logits) `,` type($allowed)";
}

//===----------------------------------------------------------------------===//
// Vocabularies
//===----------------------------------------------------------------------===//

def Spec_VocabularyOp : Spec_ProcessorOp<"vocabulary",
    (ins Arg<I64Attr, "how many columns are tokens">:$size)> {
  let summary = "Drops padding columns, or pads to a larger vocabulary";
  let description = [{
    Keeps the first `size` columns. The result's other columns are -inf, or 0
    where the rows are `draft_probs`.

    ```mlir
    %q = spec.vocabulary %draft size 151665
        : tensor<?x?x151936xbf16> to tensor<?x?x152064xf32>
    ```

    Constraints:
    - (P5) Only the last dimension changes.
    - (P6) `size` is at least 1, and fits in both vocabularies.
  }];
  let assemblyFormat = "$logits `size` $size" # packing #
      "attr-dict `:` type($logits) `to` type($result)";
  let hasFolder = 1;
}

def Spec_MapVocabularyOp : Spec_ProcessorOp<"map_vocabulary",
    (ins Spec_Port<Spec_Ids<[1]>, "V", "offsets, one for each column">:$d2t)> {
  let summary = "Moves a drafter's columns to the target's ids";
  let description = [{
    Column i goes to id `i + d2t[i]`, as in EAGLE-3. The result's other columns
    are -inf, or 0 where the rows are `draft_probs`. A map that leaves the
    result's vocabulary, or names an id twice, fails each request with
    `bad_vocabulary_map`.

    ```mlir
    %q = spec.map_vocabulary %draft, %d2t
        : tensor<?x?x32000xbf16>, tensor<32000xi64> to tensor<?x?x128256xf32>
    ```

    Constraints:
    - (P3) `d2t` has the logits' vocabulary.
    - (P5) Only the last dimension changes.
    - (P7) No penalty comes before it, since a history holds the target's ids.
  }];
  let assemblyFormat = "$logits `,` $d2t" # packing #
      "attr-dict `:` type($logits) `,` type($d2t) `to` type($result)";
}

#endif // SPEC_DIALECT_SPEC_IR_PROCESSOROPS_TD
