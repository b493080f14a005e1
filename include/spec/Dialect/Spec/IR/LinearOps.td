//===- LinearOps.td - Linear layers on packed weights ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_LINEAROPS_TD
#define SPEC_DIALECT_SPEC_IR_LINEAROPS_TD

include "spec/Dialect/Spec/IR/SpecBase.td"

// A kernel reads `up` with the strides of `weight`.
class Spec_Weights<Constraint type = Spec_PackedType>
    : Spec_Port<type, "panels, words", listed = true>;

def Spec_PackOp : Spec_TypedStepOp<"pack", [Pure]> {
  let summary = "Brings weights into the form that `spec.linear` reads";
  let description = [{
    ```mlir
    %packed = spec.pack %weight : tensor<8192x2048xbf16>
        to !spec.packed<8192x2048xi4>
    ```

    A `transposed` weight is `[in, out]`. A float format rounds each weight to
    the nearest, with ties to even.

    An integer format gives each output's group a scale, in f32 arithmetic. Let
    `high` be the greatest of 0 and the weights, and `low` the same for their
    negatives.

    1. `m = max(max(high, low) / Z, min(high, low) / (Z - 0.5), 2^-100)`.
    2. The scale is m, rounded up to a bf16, and negated if `high > low`.
    3. A code is `Z + round(weight * (1 / scale))`, with ties to even, and at
       most `2Z - 1`.

    So a weight changes by at most half its scale, which is under 1/253 (i8) or
    1/14.8 (i4) of the largest magnitude in its group. A group with a NaN or an
    infinity gets a scale of NaN, and arbitrary codes.

    Constraints:
    - (L1) The weight has the sizes of the result.
  }];
  let arguments = (ins
    Spec_Port<Spec_Floats<[2]>, "rows, columns",
        "`[out, in]`, or `[in, out]` if transposed">:$weight,
    UnitAttr:$transposed
  );
  let results = (outs Spec_Weights<>:$packed);
  let assemblyFormat = [{
    (`transposed` $transposed^)? $weight attr-dict `:` type($weight)
    `to` qualified(type($packed))
  }];
}

def Spec_EmbedOp : Spec_TypedStepOp<"embed", [Pure]> {
  let summary = "Looks tokens up in packed weights";
  let description = [{
    Gives the weights of each token's output, rounded once. So a model whose
    embeddings are tied to its head keeps them only in packed form.

    ```mlir
    %y, %status = spec.embed %tokens, %head : tensor<?xi32>,
        !spec.packed<50257x768xbf16> -> tensor<?x768xbf16>, tensor<?xi32>
    ```

    Token -1 gives zeros. Any other that is no output fails with
    `token_out_of_range`, and gives NaNs.

    Constraints:
    - (L4) y is `[B, in]`.
  }];
  let arguments = (ins Spec_Port<Spec_Ids<[1]>, "B">:$tokens,
                       Spec_Weights<>:$weight);
  let results = (outs
    Spec_Port<Spec_Floats<[2]>, "B, columns", "each token's weights">:$y,
    Spec_Status:$status);
  let assemblyFormat = [{
    $tokens `,` $weight `:` type($tokens) `,` qualified(type($weight))
    `->` type($y) `,` type($status) attr-dict
  }];
}

defvar Spec_Table = Spec_Tensor<[F32, F16, BF16, I32], [2]>;

def Spec_GatherOp : Spec_TypedStepOp<"gather",
    [Pure, AllElementTypesMatch<["table", "y"]>]> {
  let summary = "Copies rows of a matrix";
  let description = [{
    `y[b]` is `table[ids[b]]`. If the table has no such row, that is NaNs, or -1
    for integers. This looks tokens up in embeddings that are not packed, picks
    a pass's rows for its head, and lays drafts out for a pass.

    ```mlir
    %y = spec.gather %ids, %table
        : tensor<?xi32>, tensor<?x768xbf16> -> tensor<?x768xbf16>
    ```
  }];
  let arguments = (ins Spec_Port<Spec_Ids<[1]>, "B">:$ids,
                       Spec_Port<Spec_Table, "T, columns">:$table);
  let results = (outs Spec_Port<Spec_Table, "B, columns">:$y);
  let assemblyFormat = [{
    $ids `,` $table `:` type($ids) `,` type($table) `->` type($y) attr-dict
  }];
  let hasVerifier = 0;
}

def Spec_LinearOp : Spec_TypedStepOp<"linear", [Pure, AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<Spec_DispatchOpInterface>,
    DeclareOpInterfaceMethods<Spec_RowBlockOpInterface>,
    DeclareOpInterfaceMethods<Spec_FusingOpInterface,
                              ["refuseProducer", "refuseConsumer"]>,
    OptionalTypesMatchWith<"up has the type of weight", "weight", "up",
                           "$_self">]> {
  let summary = "A linear layer that reads each weight once for all its rows";
  let description = [{
    Computes `y = activation(x * weight^T + bias)`. With `up`, that is then
    multiplied by `x * up^T + up_bias`, as in a gated MLP.

    ```mlir
    %y = spec.linear %x, %gate : tensor<?x2048xbf16>,
        !spec.packed<8192x2048xi4> -> tensor<?x8192xbf16>
        activation(silu) up(%up)
    ```

    | Activation | Of z |
    |---|---|
    | `gelu` | `z * (1 + erf(z / sqrt(2))) / 2` |
    | `gelu_tanh` | `z * (1 + tanh(sqrt(2 / pi) * (z + 0.044715 * z^3))) / 2` |
    | `silu` | `z / (1 + exp(-z))` |
    | `relu` | 0 if `z < 0`, else z |

    Sums and activations are in f32, and the result is rounded once. A row of y
    depends on that row of x alone. On one target it has the same bits whatever
    the other rows, their number and the threads.

    For i8 and i4 weights, each row's groups of x are first quantised, in f32
    arithmetic. With `peak` the greatest of 2^-100 and the group's magnitudes,
    an input becomes `round(x * (127 / peak))` times a scale of `peak / 127`.
    Ties round to even. A NaN or an infinity makes the whole row of y NaN.

    #### As a model's head

    `argmax` says that only each row's greatest result matters, as the logits of
    a greedy draft or accept op. The kernel then writes one of each panel.
    `spec-fuse-argmax` sets it.

    #### Rows

    `spec-specialize` sets `rows`, the number that one pass over the weights
    serves. More rows take several passes.

    Constraints:
    - (L2) x is `[..., in]`, y is `[..., out]`, and a bias is `[out]`.
    - (L3) `up_bias` needs `up`.
  }];
  let arguments = (ins
    Spec_Port<Spec_Floats<[2, 3]>, "B, in | B, T, in",
        "the latter only if the result is logits">:$x,
    Spec_Weights<>:$weight,
    Spec_Port<Optional<Spec_Floats<[1]>>, "out">:$bias,
    Spec_Weights<Optional<Spec_PackedType>>:$up,
    Spec_Port<Optional<Spec_Floats<[1]>>, "out">:$up_bias,
    OptionalAttr<Spec_Activation>:$activation,
    OptionalAttr<Spec_CountUpTo<Spec_MaxLinearRows>>:$rows,
    UnitAttr:$argmax
  );
  let results = (outs
    Spec_Port<Spec_Floats<[2, 3]>, "B, out | B, T, out", rankOf = "x">:$y);
  let assemblyFormat = [{
    $x `,` $weight `:` type($x) `,` qualified(type($weight)) `->` type($y)
    oilist(
        `bias` `(` $bias `:` type($bias) `)`
      | `activation` `(` $activation `)`
      | `up` `(` $up `)`
      | `up_bias` `(` $up_bias `:` type($up_bias) `)`
      | `rows` `(` $rows `)`
      | `argmax` $argmax)
    attr-dict
  }];
  let extraClassDeclaration = [{
    /// Whether its result is logits, of which only each row's argmax is used.
    bool feedsArgMax();
  }];
}

#endif // SPEC_DIALECT_SPEC_IR_LINEAROPS_TD
