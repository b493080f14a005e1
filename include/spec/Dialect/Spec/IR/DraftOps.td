//===- DraftOps.td - Ops that propose tokens ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_DRAFTOPS_TD
#define SPEC_DIALECT_SPEC_IR_DRAFTOPS_TD

include "spec/Dialect/Spec/IR/SpecBase.td"

class Spec_DraftingOp<string mnemonic> : Spec_StepOp<mnemonic, [
    DeclareOpInterfaceMethods<Spec_DraftSourceOpInterface>]> {
  string noise = [{
    `rng` `(` $seeds `,` $positions `:` type($seeds) `,` type($positions) `)`
    `slot` `(` $slot `)` attr-dict
  }];
}

defvar Spec_DraftLogits = (ins Spec_Port<Spec_Floats<[2]>, "B, V",
    "logits">:$logits);
defvar Spec_DraftNoise = (ins
  Spec_Port<Spec_Ids<[1]>, "B", "seeds">:$seeds,
  Spec_Port<Spec_Ids<[1]>, "B",
      "as this step's `spec.accept` will get them">:$positions,
  Spec_Scalar<I32, "the index of the first draft token drawn, 0 to 1023">:$slot
);
defvar Spec_Count = Spec_CountUpTo<Spec_MaxDrafts>;

def Spec_DraftOp : Spec_DraftingOp<"draft"> {
  let summary = "Samples each request's next draft token";
  let description = [{
    Draws one token from the softmax of each row. The noise depends on the
    request's seed and position and on the slot, and is independent of all the
    noise that `spec.accept` uses. Each draft of a step needs a slot of its own.
    A token whose logit is -inf is never drawn.

    A row with a NaN, with +inf or with nothing above -inf fails its request,
    whose token is then -1.

    ```mlir
    %tokens, %status = spec.draft %q : tensor<?x32000xf32>
        rng(%seeds, %positions : tensor<?xi64>, tensor<?xi64>) slot(%slot)
    ```

    Constraints:
    - (D1) The logits do not come from a packed processor.
  }];
  let arguments = !con(Spec_DraftLogits, Spec_DraftNoise);
  let results = (outs Spec_Port<Spec_I32s<1>, "B", "tokens">:$tokens,
                      Spec_Status:$status);
  let assemblyFormat = "$logits `:` type($logits)" # noise;
}

def Spec_DraftSiblingsOp : Spec_DraftingOp<"draft_siblings"> {
  let summary = "Samples K children of one node";
  let description = [{
    Token j is what `spec.draft` gives at slot `slot + j`, which must be under
    1024. Under `without_replacement`, the earlier tokens' logits are first set
    to -inf, and the tokens are -1 once no other is left.

    ```mlir
    %tokens, %status = spec.draft_siblings 3 without_replacement
        of %q : tensor<?x32000xf32>
        rng(%seeds, %positions : tensor<?xi64>, tensor<?xi64>) slot(%slot)
    ```

    Constraints:
    - (D1) The logits do not come from a packed processor.
  }];
  let arguments = !con(Spec_DraftLogits, Spec_DraftNoise,
      (ins Spec_Count:$count, UnitAttr:$without_replacement));
  let results = (outs
    Spec_Port<Spec_I32s<2>, "B, K", "tokens, in the order drawn">:$tokens,
    Spec_Status:$status);
  let assemblyFormat = [{
    $count (`without_replacement` $without_replacement^)?
    `of` $logits `:` type($logits)
  }] # noise;
}

def Spec_DraftTopKOp : Spec_DraftingOp<"draft_top_k"> {
  let summary = "Chooses the K likeliest children of one node";
  let description = [{
    The likeliest comes first, and the lowest id wins a tie. Once no logit above
    -inf is left, or if the request fails, a token is -1 and its log-probability
    -inf.

    ```mlir
    %tokens, %logprobs, %status = spec.draft_top_k 10 of %q : tensor<?x32000xf32>
    ```

    Constraints:
    - (D1) The logits do not come from a packed processor.
  }];
  let arguments = !con(Spec_DraftLogits, (ins Spec_Count:$count));
  let results = (outs
    Spec_Port<Spec_I32s<2>, "B, K", "tokens">:$tokens,
    Spec_Port<Spec_F32s<2>, "B, K", "the row's log-softmax at each">:$logprobs,
    Spec_Status:$status);
  let assemblyFormat = "$count `of` $logits `:` type($logits) attr-dict";
}

def Spec_ExpandOp : Spec_DraftingOp<"expand"> {
  let summary = "Adds a level to a tree of candidates, as EAGLE-2 does";
  let description = [{
    The *frontier* is the F nodes that the drafter has just run on, and
    `spec.draft_top_k` has given each K children. Child k of node f is the
    candidate at row `first_row + f * K + k`. Its score is its parent's plus its
    log-probability, and is -inf, which means absent, if its token or its
    parent's row is negative.

    The next frontier is the best `width` of these, the best first and the lower
    row winning a tie. An absent entry has a token and a row of -1, a score of
    -inf and a source of 0. Rows must fit in 32 bits.

    A NaN score, or a positive log-probability, of a candidate that is not
    absent fails the request with `invalid_parameter`, and makes all absent.

    ```mlir
    %parents, %scores, %next:4, %status = spec.expand 10
        children(%tokens, %logprobs : tensor<?x10x10xi32>, tensor<?x10x10xf32>)
        frontier(%rows, %values : tensor<?x10xi32>, tensor<?x10xf32>)
        first_row(%first)
    ```

    Constraints:
    - (D2) There are at most 4096 candidates, and no fewer than are kept.
  }];
  let arguments = (ins
    Spec_Port<Spec_Ids<[3]>, "B, F, K", "children">:$tokens,
    Spec_Port<Spec_F32s<3>, "B, F, K", "their log-probabilities">:$logprobs,
    Spec_Port<Spec_Ids<[2]>, "B, F",
        "rows of the frontier; the root is 0">:$rows,
    Spec_Port<Spec_F32s<2>, "B, F",
        "their scores; the root's is 0">:$row_scores,
    Spec_Scalar<I32, "the row of the first child">:$first_row,
    Spec_Count:$width);
  let results = (outs
    Spec_Port<Spec_I32s<3>, "B, F, K", "each child's parent row">:$parents,
    Spec_Port<Spec_F32s<3>, "B, F, K", "each child's score">:$scores,
    Spec_Port<Spec_I32s<2>, "B, M", "tokens of the next frontier">:$next_tokens,
    Spec_Port<Spec_I32s<2>, "B, M", "their rows">:$next_rows,
    Spec_Port<Spec_F32s<2>, "B, M", "their scores">:$next_scores,
    Spec_Port<Spec_I32s<2>, "B, M", "the f of their parents">:$next_sources,
    Spec_Status:$status);
  let assemblyFormat = [{
    $width
    `children` `(` $tokens `,` $logprobs `:` type($tokens) `,` type($logprobs) `)`
    `frontier` `(` $rows `,` $row_scores `:` type($rows) `,` type($row_scores) `)`
    `first_row` `(` $first_row `)` attr-dict
  }];
}

def Spec_RerankOp : Spec_DraftingOp<"rerank"> {
  let summary = "Keeps the best M candidates as a tree, as EAGLE-2 does";
  let description = [{
    Candidate i is row i+1, and is absent if its token is negative or its score
    -inf. Of the others, the M with the greatest scores stay, in their order.
    The earlier wins a tie, so a parent outranks a child of no greater score.
    Unused slots come last, as children of the root with a token of -1.

    Bit `j % 32` of word `j / 32` in row i of the mask is set if row j is row i
    or an ancestor. A row's position is the root's plus its depth, modulo 2^32.

    A NaN score of a token fails the request with `invalid_parameter`. A
    candidate that stays while its parent is not the root or an earlier one that
    stays fails it with `bad_tree`. All slots are then unused.

    ```mlir
    %tokens, %parents, %positions, %mask, %status = spec.rerank 59
        candidates(%all, %links, %scores
            : tensor<?x510xi32>, tensor<?x510xi32>, tensor<?x510xf32>)
        root_positions(%roots : tensor<?xi32>)
    ```

    Constraints:
    - (D2) There are at most 4096 candidates, and no fewer than are kept.
  }];
  let arguments = (ins
    Spec_Port<Spec_Ids<[2]>, "B, C", "tokens">:$candidate_tokens,
    Spec_Port<Spec_Ids<[2]>, "B, C", "parent rows">:$candidate_parents,
    Spec_Port<Spec_F32s<2>, "B, C", "scores">:$candidate_scores,
    Spec_Port<Spec_Ids<[1]>, "B", "positions of the roots">:$root_positions,
    Spec_Count:$count);
  let results = (outs
    Spec_Port<Spec_I32s<2>, "B, M", "draft tokens">:$tokens,
    Spec_Port<Spec_I32s<2>, "B, M", "parent rows">:$parents,
    Spec_Port<Spec_I32s<2>, "B, M+1", "positions">:$positions,
    Spec_Port<Spec_I32s<3>, "B, M+1, W",
        "attention mask, with W = ceil((M+1) / 32)">:$mask,
    Spec_Status:$status);
  let assemblyFormat = [{
    $count
    `candidates` `(` $candidate_tokens `,` $candidate_parents `,`
        $candidate_scores `:` type($candidate_tokens) `,`
        type($candidate_parents) `,` type($candidate_scores) `)`
    `root_positions` `(` $root_positions `:` type($root_positions) `)` attr-dict
  }];
}

def Spec_DraftNgramOp : Spec_DraftingOp<"draft_ngram"> {
  let summary = "Proposes what followed the history's suffix before";
  let description = [{
    Finds the longest suffix, of `min_n` to `max_n` tokens, that also occurs
    earlier with a token after it. Proposes what follows its earliest such
    occurrence, up to the end of the history, padded with -1. Entries from
    `lengths` on are not read. One that is negative or 2^31 or more matches
    nothing, and is proposed as -1.

    Unless `0 <= length <= H` and `1 <= min_n <= max_n <= 1024`, the request
    fails with `invalid_parameter`.

    ```mlir
    %tokens, %status = spec.draft_ngram %history, %lengths
        : tensor<?x?xi32>, tensor<?xi32> depth(%n) suffix(%min_n to %max_n)
    ```
  }];
  let arguments = (ins
    Spec_Port<Spec_Ids<[2]>, "B, H", "prompts and outputs">:$history,
    Spec_Port<Spec_Ids<[1]>, "B", "their lengths">:$lengths,
    Spec_Scalar<I32, "N, up to 1024", gives = "N">:$depth,
    Spec_Scalar<I32, "the shortest suffix">:$min_n,
    Spec_Scalar<I32, "the longest suffix">:$max_n);
  let results = (outs Spec_Port<Spec_I32s<2>, "B, N", "tokens">:$tokens,
                      Spec_Status:$status);
  let assemblyFormat = [{
    $history `,` $lengths `:` type($history) `,` type($lengths)
    `depth` `(` $depth `)` `suffix` `(` $min_n `to` $max_n `)` attr-dict
  }];
  let hasVerifier = 0;
}

#endif // SPEC_DIALECT_SPEC_IR_DRAFTOPS_TD
