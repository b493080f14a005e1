//===- RecurrentOps.td - The ops on a recurrent layer's state -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_RECURRENTOPS_TD
#define SPEC_DIALECT_SPEC_IR_RECURRENTOPS_TD

include "spec/Dialect/Spec/IR/SpecBase.td"

// The operands that say where a request's state and records are.
defvar Spec_StateArguments = (ins
  Spec_Port<Optional<Spec_Ids<[1]>>, "B",
      "distinct indices into the states; b by default">:$state_ids,
  Spec_Port<Optional<Spec_Ids<[1]>>, "B",
      "records before the root's; 0 by default">:$pending
);
defvar Spec_StateExtents =
    [Spec_IndexedBy<Spec_States, ["state_ids"]>, Spec_Channels, Spec_Taps];
defvar Spec_StateClauses = [{
    `state_ids` `(` $state_ids `:` type($state_ids) `)`
  | `pending` `(` $pending `:` type($pending) `)`
}];

def Spec_TreeDeltaRuleOp : Spec_ImpureStepOp<"tree_delta_rule", [
    AttrSizedOperandSegments, Spec_ReadsState, Spec_SpecializableOpInterface,
    Spec_LeavesPadding, AllTypesMatch<["a", "b"]>,
    AllElementTypesMatch<["qkv", "conv_state"]>]> {
  let summary = "A gated delta net for a whole draft tree, in one read of its state";
  let description = [{
    Gives each row the output that it would have if the tokens from the root to
    that row followed the state. The states do not change. Each row instead
    leaves a *record* of a few vectors, from which `spec.commit_state` advances
    them.

    ```mlir
    %output, %status = spec.tree_delta_rule
        qkv(%qkv : tensor<?x?x10240xbf16>) gates(%a, %b : tensor<?x?x48xbf16>)
        decay(%a_log, %dt_bias : tensor<48xf32>, tensor<48xf32>)
        conv(%weight, %conv_state : tensor<4x10240xbf16>, tensor<?x3x10240xbf16>)
        state(%state : tensor<?x48x128x128xf32>)
        records(%records : memref<?x?x18496xf32>)
        tree(#spec.tree<parents [0, 0, 1]>)
    ```

    A row's C channels are Hk queries and Hk keys of size Dk, and then Hv values
    of size Dv. Value head h uses key head `h / (Hv / Hk)`. In f32, a row does:

    ```text
    q, k, v = silu(sum over w of conv_weight[w] * qkv[W-1-w tokens ago])
    q, k    = q / sqrt(|q|^2 + 1e-6) / sqrt(Dk), k / sqrt(|k|^2 + 1e-6)
    decay   = exp(-exp(a_log) * softplus(a + dt_bias))
    delta   = sigmoid(b) * (v - decay * S^T k)
    S       = decay * S + outer(k, delta)
    output  = S^T q
    ```

    `conv_state` has the W-1 tokens before the state's end, oldest first. A row's
    bits are those that it has as the root of a step with no draft, once its
    ancestors are committed.

    #### Records

    Row r has record `pending + r` of its state. The `pending` records before the
    root's are a chain that earlier calls have left, and that is not committed
    yet. The tree follows them as it would a context in a KV cache.

    A record has `C + Hk*Dk + Hv*Dv + Hv + 2` elements, rounded up to a multiple
    of 16. Their layout is private.

    #### Trees

    Trees and packed rows are as in `spec.tree_attention`. If `qkv` holds only the
    last rows of a tree, an earlier call has recorded the others. Each row takes one
    product with its parent's state. Reaching that takes nothing after a sibling,
    one update after the parent, and otherwise one for each ancestor.

    #### Failures

    A request fails alone if its state id, row offsets or parents are out of
    range, if its rows do not fit its records, or if the records before them are
    not those of its earlier rows. Its output is then NaN, and only its pending
    records stay valid. A request with no packed rows is padding: it has a status
    of 0 and changes nothing.

    Constraints, of which the first three hold for `spec.commit_state` too:
    - (R1) Dk and Dv are multiples of 4, up to 256, and W is from 2 to 8.
    - (R2) C is `2*Hk*Dk + Hv*Dv`, for an Hk that divides Hv.
    - (R3) A record has the size that is given above.
    - (R4) There is at most one of `tree` and `parents`, and `tree` or `depth`
      holds a static N.
  }];
  let arguments = !con((ins
    Spec_RowPort<Spec_Floats<[2, 3]>, "C", "before the convolution">:$qkv,
    Spec_RowPort<Spec_Floats<[2, 3]>, "Hv">:$a,
    Spec_RowPort<Spec_Floats<[2, 3]>, "Hv">:$b,
    Spec_Port<Spec_Floats<[1]>, "Hv">:$a_log,
    Spec_Port<Spec_Floats<[1]>, "Hv">:$dt_bias,
    Spec_Port<Spec_Floats<[2]>, "W, C">:$conv_weight,
    Spec_Port<Spec_State<[F32, F16, BF16], 3>, "states, W-1, C">:$conv_state,
    Spec_Port<Spec_State<[F32], 4>, "states, Hv, Dk, Dv",
        "each head contiguous">:$state,
    Spec_Port<Spec_MemRef<[F32], [3]>, "states, R, record">:$records
  ), Spec_StateArguments, (ins
    Spec_Port<Optional<Spec_Ids<[1]>>, "B+1",
        "where each request's packed rows start">:$row_offsets,
    Spec_Scalar<Optional<I32>, "N, for packed rows", gives = "N">:$max_drafts,
    Spec_Port<Optional<Spec_Ids<[1, 2]>>, "B, L",
        "the parent row of draft token i, from 0 to i",
        packed = "T | B, L">:$parents,
    OptionalAttr<Spec_TreeAttr>:$tree,
    OptionalAttr<I64Attr>:$depth
  ));
  let results = (outs
    Spec_RowPort<Spec_Floats<[3, 4]>, "Hv, Dv", "of the type of `qkv`">:$output,
    Spec_Status:$status
  );
  let extents = Spec_StateExtents;
  let assemblyFormat = !strconcat([{
    `qkv` `(` $qkv `:` type($qkv) `)`
    `gates` `(` $a `,` $b `:` type($a) `)`
    `decay` `(` $a_log `,` $dt_bias `:` type($a_log) `,` type($dt_bias) `)`
    `conv` `(` $conv_weight `,` $conv_state `:`
        type($conv_weight) `,` type($conv_state) `)`
    `state` `(` $state `:` type($state) `)`
    `records` `(` $records `:` type($records) `)`
    oilist(}], Spec_StateClauses, [{
      | `packed` `(` $row_offsets `,` $max_drafts `:` type($row_offsets) `)`
      | `parents` `(` $parents `:` type($parents) `)`
      | `tree` `(` qualified($tree) `)`
      | `depth` `(` $depth `)`)
    attr-dict
  }]);
  let extraClassDeclaration = [{
    std::optional<int64_t> getDraftCapacity() {
      if (getTree() && !getDepth())
        return getTreeAttr().getNumDrafts();
      return getDepth();
    }
    StateOperands getStateOperands();
    /// Has no cache, and so only locates rows.
    SlotOperands getSlotOperands();
  }];
}

def Spec_CommitStateOp : Spec_ImpureStepOp<"commit_state",
    [AttrSizedOperandSegments, Spec_ReadsState]> {
  let summary = "Advances recurrent layers along the accepted path";
  let description = [{
    In every layer, takes the state and the convolution's state through the
    records that `spec.tree_delta_rule` has left: the `pending` ones, the root's,
    and those of the first `count - 1` rows of the path. Each state is read once
    and written once.

    ```mlir
    %status = spec.commit_state path(%path : tensor<?x?xi32>)
        counts(%counts : tensor<?xi32>)
        states(%s0, %s1 : memref<?x48x128x128xf32>)
        conv_states(%c0, %c1 : memref<?x3x10240xbf16>)
        records(%r0, %r1 : tensor<?x?x18496xf32>)
    ```

    `path` and `counts` are as in `spec.commit_kv`, and as `spec.accept` gives
    them. So a step with no draft has an empty path and a count of 1. A request
    with a count of 0 is padding, and is not checked.

    A state cannot be rolled back. So a request fails, and changes nothing, unless
    in every layer each of those records is valid and is the child of the one
    before. Requests that name the same state fail too. Records stay valid until
    the next tree, so commit them once.

    Constraints:
    - (R5) There are 1 to 128 layers. Each list has a distinct value for each
      layer, all of one type. At run time they have one shape and the same
      strides.
  }];
  let arguments = !con((ins
    Spec_Port<Spec_Ids<[2]>, "B, N", "accepted rows, padded with -1">:$path,
    Spec_Port<Spec_Ids<[1]>, "B", "numbers of emitted tokens">:$counts,
    Spec_Port<Variadic<Spec_MemRef<[F32], [4]>>, "states, Hv, Dk, Dv",
        name = "state", listed = true>:$states,
    Spec_Port<Variadic<Spec_MemRef<[F32, F16, BF16], [3]>>, "states, W-1, C",
        name = "conv_state", listed = true>:$conv_states,
    Spec_Port<Variadic<Spec_State<[F32], 3>>, "states, R, record",
        listed = true>:$records
  ), Spec_StateArguments);
  let results = (outs Spec_Status:$status);
  let extents = Spec_StateExtents;
  let assemblyFormat = !strconcat([{
    `path` `(` $path `:` type($path) `)`
    `counts` `(` $counts `:` type($counts) `)`
    `states` `(` custom<SameTyped>($states, type($states)) `)`
    `conv_states` `(` custom<SameTyped>($conv_states, type($conv_states)) `)`
    `records` `(` custom<SameTyped>($records, type($records)) `)`
    oilist(}], Spec_StateClauses, [{)
    attr-dict
  }]);
  let extraClassDeclaration = [{
    /// Those of the first layer.
    StateOperands getStateOperands();
  }];
}

#endif // SPEC_DIALECT_SPEC_IR_RECURRENTOPS_TD
