//===- ExpertOps.td - Mixtures of experts ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_EXPERTOPS_TD
#define SPEC_DIALECT_SPEC_IR_EXPERTOPS_TD

include "spec/Dialect/Spec/IR/LinearOps.td"

defvar Spec_ExpertExtents = [Spec_Chosen];

def Spec_RouteOp : Spec_TypedStepOp<"route", [Pure]> {
  let summary = "Chooses each row's experts, and weighs them";
  let description = [{
    Gives the K experts with the greatest logits, the greatest first. The lower
    number wins a tie. An expert's weight is its share of the softmax of all the
    logits, or with `renormalize` of the chosen ones alone. That is then
    multiplied by the expert's entry in `scales`.

    ```mlir
    %experts, %weights = spec.route %logits : tensor<?x128xf32>
        -> tensor<?x8xi32>, tensor<?x8xf32> renormalize
    ```

    A NaN counts as +inf. A row whose greatest logit is not finite still gets K
    distinct experts, with weights of NaN.

    Constraints:
    - (X1) K is at most E and at most 32, and E is at most 1,024.
  }];
  let extents = Spec_ExpertExtents;
  let arguments = (ins
    Spec_Port<Spec_Floats<[2]>, "B, E", name = "router_logits">:$logits,
    Spec_Port<Optional<Spec_Floats<[1]>>, "E">:$scales,
    UnitAttr:$renormalize);
  let results = (outs Spec_Port<Spec_I32s<2>, "B, K">:$experts,
                      Spec_Port<Spec_F32s<2>, "B, K">:$weights);
  let assemblyFormat = [{
    $logits `:` type($logits) `->` type($experts) `,` type($weights)
    oilist(`renormalize` $renormalize
      | `scales` `(` $scales `:` type($scales) `)`)
    attr-dict
  }];
}

def Spec_GroupedLinearOp : Spec_TypedStepOp<"grouped_linear",
    [Pure, DeclareOpInterfaceMethods<Spec_RowBlockOpInterface>]> {
  let summary = "Applies each row's chosen experts, and reads each expert once";
  let description = [{
    `y[b, k]` is what `spec.linear` computes with the weights of expert
    `experts[b, k]`. Its input is `x[b]`, or `x[b, k]` if x has three dimensions.

    ```mlir
    %y = spec.grouped_linear %x, %weight, %experts : tensor<?x2048xbf16>,
        !spec.packed<196608x2048xi4>, tensor<?x8xi32> -> tensor<?x8x768xbf16>
        activation(silu) gated
    ```

    `weight` holds the experts' matrices in turn, each padded with zeros to a
    multiple of 64 outputs. If the op is `gated`, an expert has two matrices,
    and the second is its `up`. A number that is no expert gives NaNs.

    The kernel groups the rows by expert. In a call of up to `rows` rows it reads
    each chosen expert once, and never reads another. On one target, a row has
    the same bits whatever the other rows choose, their number and the threads.

    Constraints:
    - (X1), as for `spec.route`.
    - (X2) x has the weights' inputs, and the weights hold whole experts.
    - (X3) A bias has a row for each expert, and needs an op that is not `gated`.
  }];
  let extents = Spec_ExpertExtents;
  let arguments = (ins
    Spec_Port<Spec_Floats<[2, 3]>, "B, in | B, K, in">:$x,
    Spec_Weights<>:$weight,
    Spec_Port<Spec_Ids<[2]>, "B, K">:$experts,
    Spec_Port<Optional<Spec_Floats<[2]>>, "E, out">:$bias,
    OptionalAttr<Spec_Activation>:$activation,
    UnitAttr:$gated,
    OptionalAttr<Spec_CountUpTo<Spec_MaxLinearRows>>:$rows);
  let results = (outs Spec_Port<Spec_Floats<[3]>, "B, K, out">:$y);
  let assemblyFormat = [{
    $x `,` $weight `,` $experts `:` type($x) `,` qualified(type($weight)) `,`
    type($experts) `->` type($y)
    oilist(
        `bias` `(` $bias `:` type($bias) `)`
      | `activation` `(` $activation `)`
      | `gated` $gated
      | `rows` `(` $rows `)`)
    attr-dict
  }];
  let extraClassDeclaration = [{
    int64_t getNumChosen() { return getType().getDimSize(1); }
    int64_t getNumMatrices() { return getGated() ? 2 : 1; }
    /// Returns those of one matrix of one expert.
    int64_t getNumPanels();
    int64_t getNumExperts();
  }];
}

def Spec_CombineOp : Op<Spec_Dialect, "combine", [Pure]> {
  let summary = "Sums the weighted results of each row's experts";
  let description = [{
    `y[b]` is the sum of `weights[b, k] * x[b, k]`, from the first k to the last.
    Each product and each sum is in f32, and the result is rounded once more.

    ```mlir
    %y = spec.combine %x, %weights
        : tensor<?x8x2048xbf16>, tensor<?x8xf32> -> tensor<?x2048xbf16>
    ```

    It becomes a `spec.elementwise`, so a residual joins its kernel.

    Constraints:
    - (X4) x is `[B, K, X]`, the weights are `[B, K]`, and y is `[B, X]`. K and X
      are static, and K is from 1 to 32.
  }];
  let arguments = (ins Spec_Floats<[3]>:$x, Spec_F32s<2>:$weights);
  let results = (outs Spec_Floats<[2]>:$y);
  let assemblyFormat = [{
    $x `,` $weights attr-dict `:` type($x) `,` type($weights) `->` type($y)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Builds the formula that this op stands for.
    Value buildFormula(ImplicitLocOpBuilder &b);
  }];
}

#endif // SPEC_DIALECT_SPEC_IR_EXPERTOPS_TD
