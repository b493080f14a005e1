//===- EngineOps.td - Verification in other projects' layouts -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_ENGINEOPS_TD
#define SPEC_DIALECT_SPEC_IR_ENGINEOPS_TD

include "spec/Dialect/Spec/IR/SpecBase.td"

// An op that reads and writes an engine's own tensors, so that no launch goes
// into converting them. Each operand is a clause of its name.
class Spec_EngineOp<string mnemonic, list<string> required,
                    list<string> optional = [], list<Trait> traits = []>
    : Spec_TypedStepOp<mnemonic, traits> {
  defvar clauses = !foreach(name, !listconcat(required, optional),
      "`" # name # "` `(` $" # name # " `:` type($" # name # ") `)`");
  let assemblyFormat =
      !interleave(!foreach(i, !range(required), clauses[i]), " ") #
      !if(!empty(optional), "", " oilist(" # !interleave(
          !foreach(i, !range(!size(required), !size(clauses)), clauses[i]),
          " | ") # ")") # " attr-dict `->` type(results)";
}

defvar Spec_NumberOrIds = AnyTypeOf<[I64, Spec_Ids<[1]>]>;
class Spec_UpdatedIds<int rank> : Spec_MemRef<[I32, I64], [rank]>;

def Spec_FlashInferChainOp : Spec_EngineOp<"flashinfer_chain",
    ["draft_probs", "draft_token_ids", "target_probs", "seed", "offset"],
    ["accepted_total", "emitted_total"], [AttrSizedOperandSegments]> {
  let summary = "FlashInfer's `chain_speculative_sampling`";
  let description = [{
    The rejection rule on a chain, with probabilities that are taken as they
    are. So it reads only the drafts' own, and the rows of the final draw.

    `emitted` counts the drafts before the first that fails. `accepted` also
    counts the later ones that pass their own test. Each is added to its total,
    if that is given. The noise depends on the seed, the offset and the
    request's place in the batch.

    A draft of -1 ends the chain. So does any other that is no token, and it
    fails the request. The final token is 0 if its row has no mass.
  }];
  let arguments = (ins
    Spec_Port<Spec_Floats<[3]>, "B, N, V">:$draft_probs,
    Spec_Port<Spec_Ids<[2]>, "B, N">:$draft_token_ids,
    Spec_Port<Spec_Floats<[3]>, "B, N+1, V">:$target_probs,
    Spec_Port<Spec_NumberOrIds, "scalar | B">:$seed,
    Spec_Port<Spec_NumberOrIds, "scalar | B">:$offset,
    Spec_Port<Optional<Spec_UpdatedIds<1>>, "B", "",
        [MemRead, MemWrite]>:$accepted_total,
    Spec_Port<Optional<Spec_UpdatedIds<1>>, "B", "",
        [MemRead, MemWrite]>:$emitted_total
  );
  let results = (outs
    Spec_Port<Spec_I32s<2>, "B, N+1", "emitted tokens, padded with -1">:$tokens,
    Spec_Port<Spec_I32s<1>, "B">:$accepted,
    Spec_Port<Spec_I32s<1>, "B">:$emitted,
    Spec_Status:$status
  );
}

// A walk down a tree of first children and next siblings.
class Spec_SGLangOp<string mnemonic, list<string> names, dag operands>
    : Spec_EngineOp<mnemonic, !listconcat(
        ["predicts", "accept_index", "accept_token_num", "candidates",
         "retrive_index", "retrive_next_token", "retrive_next_sibling"],
        names)> {
  let arguments = !con((ins
    Spec_Port<Spec_UpdatedIds<1>, "T",
        "at each slot of the path, the next token", [MemWrite]>:$predicts,
    Spec_Port<Spec_UpdatedIds<2>, "B, L", "slots of the path, from the root",
        [MemWrite]>:$accept_index,
    Spec_Port<Spec_UpdatedIds<1>, "B", "accepted drafts",
        [MemWrite]>:$accept_token_num,
    Spec_Port<Spec_Ids<[2]>, "B, N+1", "tokens, the root's first">:$candidates,
    Spec_Port<Spec_Ids<[2]>, "B, N+1", "slots, under T">:$retrive_index,
    Spec_Port<Spec_Ids<[2]>, "B, N+1",
        "first children, or -1">:$retrive_next_token,
    Spec_Port<Spec_Ids<[2]>, "B, N+1",
        "next siblings, or -1">:$retrive_next_sibling), operands);
  let results = (outs Spec_Status:$status);
}

def Spec_SGLangGreedyOp : Spec_SGLangOp<"sglang_greedy", ["target_predict"],
    (ins Spec_Port<Spec_Ids<[1]>, "T",
        "the target's token at each slot">:$target_predict)> {
  let summary = "SGLang's `verify_tree_greedy`";
  let description = [{
    Goes on to the first child that holds the target's token, for at most L - 1
    drafts. Elements off the path stay as they are.

    A link or a slot out of range, or a cycle, ends the path and fails the
    request with `bad_tree`.
  }];
}

def Spec_SGLangSamplingOp : Spec_SGLangOp<"sglang_sampling",
    ["uniform_samples", "uniform_samples_for_final_sampling", "target_probs",
     "threshold_single", "threshold_acc"],
    (ins Spec_Port<Spec_F32s<2>, "B, N+1", "each node's u">:$uniform_samples,
         Spec_Port<Spec_F32s<1>, "B">:$uniform_samples_for_final_sampling,
         Spec_Port<Spec_Floats<[3]>, "B, N+1, V">:$target_probs,
         Spec_Scalar<F32, "from 0 to 1">:$threshold_single,
         Spec_Scalar<F32, "above 0 and at most 1">:$threshold_acc)> {
  let summary = "SGLang's `tree_speculative_sampling_target_only`";
  let description = [{
    As `spec.sglang_greedy`, but siblings add their p to a running sum. A child
    with some p passes if its parent's u is under `sum / threshold_acc`, or if
    its p reaches `threshold_single`. That is lossless if both are 1.

    The final token inverts the cumulative sum of p without the children that
    failed. If nothing else has mass it is the last of them that has, and
    otherwise V - 1.
  }];
}

class Spec_VLLMOpBase<string mnemonic, list<string> required,
                      list<string> optional>
    : Spec_EngineOp<mnemonic, required, optional,
        [Pure, AttrSizedOperandSegments, Spec_SpecializableOpInterface]> {
  let extraClassDeclaration = [{
    std::optional<int64_t> getDraftCapacity() { return getDepth(); }
  }];
}

def Spec_VLLMOp : Spec_VLLMOpBase<"vllm",
    ["target_logits", "draft_sampled", "cu_num_logits", "pos", "idx_mapping",
     "temperature", "seed", "num_speculative_steps"],
    ["draft_logits", "row_mapping", "draft_temperature"]> {
  let summary = "`rejection_sample` of vLLM's second model runner";
  let description = [{
    `spec.accept` on packed chains: the match rule, or with `draft_logits`
    rejection, or with `block` traversal. A request finds its parameters and its
    draft's rows through its *slot*. The target's logits are processed already,
    so its temperature only says whether it is greedy.

    A row that is no distribution fails its request, which keeps the drafts
    before it, as in vLLM. A greedy request skips NaNs and goes on. Any other
    ends with a draw from the row's numbers, which avoids a chosen draft. A row
    with no number above -inf gives token 0. After any other failure a request
    emits the one token 0.

    Constraints:
    - (E1) The draft's vocabulary is at most the target's.
  }];
  let arguments = (ins
    Spec_Port<Spec_Floats<[2]>, "T, V">:$target_logits,
    Spec_Port<Spec_Ids<[1]>, "T", "each row's token">:$draft_sampled,
    Spec_Port<Spec_Ids<[1]>, "B+1", "row offsets">:$cu_num_logits,
    Spec_Port<Spec_Ids<[1]>, "T", "positions">:$pos,
    Spec_Port<Spec_Ids<[1]>, "B", "slots">:$idx_mapping,
    Spec_Port<Spec_F32s<1>, "states", "one for each slot">:$temperature,
    Spec_Port<Spec_Ids<[1]>, "states", "one for each slot">:$seed,
    Spec_Scalar<I32, "N", gives = "N">:$num_speculative_steps,
    Spec_Port<Optional<Spec_Floats<[3]>>, "R, L, X",
        "logits of any vocabulary, before the temperature">:$draft_logits,
    Spec_Port<Optional<Spec_Ids<[1]>>, "states",
        "each slot's place among the R, if not its own number">:$row_mapping,
    Spec_Port<Optional<Spec_F32s<1>>, "states",
        "one for each slot, if not `temperature`">:$draft_temperature,
    UnitAttr:$block,
    OptionalAttr<I64Attr>:$depth
  );
  let results = (outs
    Spec_Port<Spec_Tensor<[I64], [2]>, "B, N+1", "padded with -1">:$sampled,
    Spec_Port<Spec_I32s<1>, "B">:$num_sampled,
    Spec_Status:$status
  );
}

def Spec_VLLMV1Op : Spec_VLLMOpBase<"vllm_v1",
    ["draft_token_ids", "max_spec_len", "cu_num_draft_tokens", "target_logits",
     "bonus_token_ids"],
    ["draft_probs", "temperature", "seeds"]> {
  let summary = "`rejection_sample` of vLLM's first model runner";
  let description = [{
    Verifies packed chains that have one row for each draft. The token after the
    last draft is given. A request is greedy if there are no seeds, or if its
    temperature is 0. With `draft_probs`, which are taken as they are, any other
    takes the rejection rule, under which a draft of -1 or without mass in q
    fails. Otherwise it takes the match rule.

    A row that is no distribution fails its request, which still emits what
    vLLM's would. A greedy request takes the first NaN as the best, and goes on.
    Any other ends there, with token 0. After any other failure a request emits
    the one token 0.
  }];
  let arguments = (ins
    Spec_Port<Spec_Ids<[1]>, "T">:$draft_token_ids,
    Spec_Scalar<I32, "N", gives = "N">:$max_spec_len,
    Spec_Port<Spec_Ids<[1]>, "B",
        "where each request's rows end">:$cu_num_draft_tokens,
    Spec_Port<Spec_Floats<[2]>, "T, V", "processed already">:$target_logits,
    Spec_Port<Spec_Ids<[1]>, "B">:$bonus_token_ids,
    Spec_Port<Optional<Spec_Floats<[2]>>, "T, V">:$draft_probs,
    Spec_Port<Optional<Spec_F32s<1>>, "B">:$temperature,
    Spec_Port<Optional<Spec_Ids<[1]>>, "B", "fresh at each step">:$seeds,
    OptionalAttr<I64Attr>:$depth
  );
  let results = (outs
    Spec_Port<Spec_I32s<2>, "B, N+1", "emitted tokens, padded with -1">:$tokens,
    Spec_Status:$status
  );
}

#endif // SPEC_DIALECT_SPEC_IR_ENGINEOPS_TD
