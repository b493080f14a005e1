//===- AcceptOp.td - The op that verifies drafts --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_ACCEPTOP_TD
#define SPEC_DIALECT_SPEC_IR_ACCEPTOP_TD

include "spec/Dialect/Spec/IR/SpecBase.td"

def Spec_AcceptOp : Spec_StepOp<"accept",
    [AttrSizedOperandSegments, Spec_SpecializableOpInterface]> {
  let summary = "Verifies drafts, keeping the target's distribution exactly";
  let description = [{
    Finds a path from the root of each request's tree, and emits its draft
    tokens followed by one token of the target's own.

    ```mlir
    %tokens, %counts, %path, %status = spec.accept rejection
        target(%p : tensor<?x?x32000xf32>)
        drafts(%drafts : tensor<?x?xi32>)
        rng(%seeds, %positions : tensor<?xi64>, tensor<?xi64>)
        draft_logits(%q : tensor<?x?x32000xf32>)
    ```

    #### Trees

    The drafts form a chain, unless `tree` gives a shape for the whole batch or
    `parents` one for each request. A call may use only the first N nodes of
    `tree`. `spec-specialize` sets a chain for each depth, which beside
    `parents` only bounds N.

    A token of -1 is no node: its parent is not checked, and its descendants are
    ignored. A node's children are tried in the order of their rows.

    #### Rules

    Below, p is the softmax of a node's target row, q is the law that its
    children were drawn from, and u is a fresh uniform.

    - `match` draws a token from p, with noise keyed by that token's own
      position, and goes on to the first child that holds it. It is lossless for
      any drafts, and its output does not depend on them.
    - `target_only` has the same law. It goes on to the first child at which the
      running sum of p over distinct children passes u, or else draws from p
      without the children.
    - `rejection` starts with r = p and d = q, and accepts child c when
      `u * d(c) < r(c)`. Otherwise r becomes `max(r - d, 0)`, normalised, and
      the next child is tried. The final token is drawn from r, or from p if r
      has no mass.
    - `traversal` is block verification on a chain. The root has weight w = 1,
      and a child is visited first, with weight `min(1, w * r(c) / d(c))` if
      that is not 0. When it fails, with `e = max(w * r - d, 0)` of sum Z, r
      becomes e / Z and w becomes `Z / (Z + 1 - w)`. A node whose children all
      failed ends the path when `u < w`, and fails otherwise.

    Under `without_replacement`, d loses each tried child and is normalised. The
    other children are ignored once under 2^-40 of q is left.

    A request whose target or draft is greedy takes the match rule. Its rows of
    q are not read, though its draft's parameters are still checked.

    #### How the drafts were drawn

    `rejection` and `traversal` are lossless only for drafts that were sampled
    from q in the way that they assume. So the drafts of an entry point carry a
    `spec.drawn`, and a pairing that would bias the output is an error unless
    the op is marked `lossy`.

    #### Stopping

    A node is *terminal* if it holds a stop token, or its depth is `max_new`. A
    path that reaches one ends there with no further token, and that row is not
    read. A request is finished with 1 if its last token is a stop token, and
    otherwise with 2 if it has emitted `max_new`, which may be 0.

    #### Failures

    A bad row on the accepted path fails its request alone, as does a parameter,
    token, parent, length or row offset out of range. Its tokens and path are then -1,
    and all else but its status is 0. Other rows have no effect: `traversal`
    treats a node with a bad row as a leaf, which fails the request only if it
    ends the path. The q of a leaf is not read.

    #### Packed rows

    With `packed`, `target`, `drafts`, q and `uniforms` have one leading extent
    T instead of two, and `parents` may. Request b owns rows `row_offsets[b]` up
    to `row_offsets[b+1]`, and what belongs to a draft token sits at that
    token's own row. Parents count from the request's root. A request with no
    rows is padding: it emits nothing and its status is 0.

    #### Reports

    Each name in `reporting [...]` adds a result.

    | Name | Shape | Holds |
    |---|---|---|
    | `finished` | `[B]` | 0, 1 for a stop token, or 2 for the length cap |
    | `proposed` | `[B]` | The draft tokens that are connected to the root |
    | `accepted` | `[B]` | The draft tokens emitted |
    | `raw_logprobs` | `[B, N+1]` f32 | Each token's log-softmax under the vocabulary processors alone, padded with 0 |
    | `processed_logprobs` | `[B, N+1]` f32 | The same under all processors |

    Constraints:
    - (A1) A rule that reads q has one of `draft_logits` and `draft_probs`.
    - (A2) Any other has no q, `uniforms` or `without_replacement`.
    - (A3) `draft_probs` passes through vocabulary processors only, and loses no
      column.
    - (A4) Processors of the logits are packed exactly as this op is.
    - (A5) `tree` holds a static N, and is a chain if there are `parents`.
    - (A6) A report is named at most once.
    - (A7) The rule suits how the drafts were drawn.
  }];
  let arguments = (ins
    Spec_Rule:$rule,
    Spec_RowPort<Spec_Floats<[2, 3]>, "V", "logits of the target",
        name = "target_logits">:$target,
    Spec_Port<Spec_Ids<[1, 2]>, "B, N", "draft tokens; -1 is no token",
        packed = "T", name = "draft_tokens">:$drafts,
    Spec_Port<Spec_Ids<[1]>, "B", "seeds">:$seeds,
    Spec_Port<Spec_Ids<[1]>, "B",
        "positions of the first new token">:$positions,
    Spec_Port<Optional<Spec_Floats<[2, 3]>>, "B, N, V",
        "logits; row r gave the children of row r",
        packed = "T, V">:$draft_logits,
    Spec_Port<Optional<Spec_Floats<[2, 3]>>, "B, N, V",
        "probabilities that the drafts were drawn from; each row is divided "
        "by its sum", packed = "T, V">:$draft_probs,
    Spec_Port<Optional<Spec_Tensor<[F32], [1, 2]>>, "B, N",
        "each draft's u in [0, 1), in place of a seeded one",
        packed = "T">:$uniforms,
    Spec_Port<Optional<Spec_Ids<[1]>>, "B+1",
        "where each request's packed rows start">:$row_offsets,
    Spec_Scalar<Optional<I32>, "N, for packed rows", gives = "N">:$max_drafts,
    Spec_Port<Optional<Spec_Ids<[1, 2]>>, "B, N",
        "the parent row of draft token i, from 0 to i",
        packed = "T | B, N">:$parents,
    Spec_Port<Optional<Spec_Ids<[2]>>, "B, S", "padded with -1">:$stop_tokens,
    Spec_Port<Optional<Spec_Ids<[1]>>, "B", "tokens still allowed">:$max_new,
    OptionalAttr<Spec_TreeAttr>:$tree,
    UnitAttr:$without_replacement,
    UnitAttr:$lossy,
    OptionalAttr<Spec_ReportsAttr>:$reporting
  );
  let results = (outs
    Spec_Port<Spec_I32s<2>, "B, N+1", "emitted tokens, padded with -1">:$tokens,
    Spec_Port<Spec_I32s<1>, "B", "numbers of emitted tokens">:$counts,
    Spec_Port<Spec_I32s<2>, "B, N",
        "rows of the accepted drafts, padded with -1">:$path,
    Spec_Status:$status,
    Res<Variadic<AnyRankedTensor>, "one for each report">:$reports
  );
  let assemblyFormat = [{
    $rule (`without_replacement` $without_replacement^)? (`lossy` $lossy^)?
    `target` `(` $target `:` type($target) `)`
    `drafts` `(` $drafts `:` type($drafts) `)`
    `rng` `(` $seeds `,` $positions `:` type($seeds) `,` type($positions) `)`
    oilist(
        `draft_logits` `(` $draft_logits `:` type($draft_logits) `)`
      | `draft_probs` `(` $draft_probs `:` type($draft_probs) `)`
      | `uniforms` `(` $uniforms `:` type($uniforms) `)`
      | `packed` `(` $row_offsets `,` $max_drafts `:` type($row_offsets) `)`
      | `parents` `(` $parents `:` type($parents) `)`
      | `stop_tokens` `(` $stop_tokens `:` type($stop_tokens) `)`
      | `max_new` `(` $max_new `:` type($max_new) `)`
      | `tree` `(` qualified($tree) `)`
      | `reporting` custom<Reports>($reporting))
    attr-dict
  }];
  let extraClassDeclaration = [{
    std::optional<int64_t> getDraftCapacity() {
      return getTree() ? std::optional(getTreeAttr().getNumDrafts())
                       : std::nullopt;
    }
    std::optional<int64_t> getVariantDepth() { return getDraftCapacity(); }
    void specialize(int64_t depth) {
      if (!getTree())
        setTreeAttr(TreeAttr::getChain(getContext(), depth));
    }
    bool isPacked() { return getRowOffsets() != nullptr; }
    bool readsDraftLaw() {
      return getRule() == Rule::Rejection || getRule() == Rule::Traversal;
    }
    /// Whether a node may have several children.
    bool mayBranch() {
      return getParents() || (getTree() && !getTreeAttr().isChain());
    }
    /// Returns `draft_logits`, `draft_probs` or null.
    Value getDraftLaw() {
      return getDraftLogits() ? Value(getDraftLogits()) : getDraftProbs();
    }
    /// Returns the result that holds `report`, or null.
    Value getReport(Report report);
    /// Each report is a port of its own name.
    void addExtraPorts(SmallVectorImpl<Port> &ports);
  }];
  let hasExtraPorts = true;
}

#endif // SPEC_DIALECT_SPEC_IR_ACCEPTOP_TD
