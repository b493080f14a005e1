//===- NormOps.td - Norms and rotary position embedding -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_NORMOPS_TD
#define SPEC_DIALECT_SPEC_IR_NORMOPS_TD

include "spec/Dialect/Spec/IR/SpecBase.td"

defvar Spec_NormDims = "B, X | B, T, X | B, T, H, X";

class Spec_NormOp<string mnemonic, dag own, string clauses,
                  list<Trait> traits = []>
    : Spec_TypedStepOp<mnemonic, !listconcat(traits, [Pure])> {
  let extents = [Spec_Features, Spec_Heads];
  let arguments = !con((ins
    Spec_Port<Spec_Floats<[2, 3, 4]>, Spec_NormDims>:$x,
    Spec_Port<Optional<Spec_Floats<[1]>>, "X">:$weight,
    F32Attr:$epsilon
  ), own);
  let results = (outs Spec_Port<Spec_Floats<[2, 3, 4]>, Spec_NormDims>:$y);
  let assemblyFormat = !strconcat([{
    $x `:` type($x) `->` type($y) `epsilon` `(` $epsilon `)`
    oilist(`weight` `(` $weight `:` type($weight) `)`}], clauses, [{)
    attr-dict
  }]);
}

def Spec_RMSNormOp : Spec_NormOp<"rms_norm",
    (ins UnitAttr:$plus_one, UnitAttr:$round_first),
    "| `plus_one` $plus_one | `round_first` $round_first"> {
  let summary = "Divides each row by its root mean square";
  let description = [{
    A *row* is the last dimension of x: a token's hidden state, or one of its
    heads. Each row becomes `n = x / sqrt(mean(x^2) + epsilon)`, and is then
    weighted.

    ```mlir
    %y = spec.rms_norm %x : tensor<?x4096xbf16> -> tensor<?x4096xbf16>
        epsilon(1.0e-5) weight(%weight : tensor<4096xbf16>) round_first
    ```

    | Clauses | y | As in |
    |---|---|---|
    | none | `n` | Gemma 4's values |
    | `weight` | `n * weight` | OLMo 2, gpt-oss, Gemma 4 |
    | `weight`, `round_first` | `round(n) * weight` | Llama, Mistral, Qwen3 |
    | `weight`, `plus_one` | `n * (1 + weight)` | Gemma 1 to 3, Qwen3-Next |

    `round` gives the nearest number of x's type.

    #### Numbers

    All arithmetic is in f32, and the result is rounded once to y's type. The
    order of a sum depends on X and the target alone. So on one target a row has
    the same bits whatever the other rows, their number and layout, and the
    threads. It also has those bits when the op is fused into another.

    A NaN makes its own row NaN. An infinity becomes NaN, and makes the rest of
    its row 0. A row whose sum of squares overflows f32 becomes 0 too.

    #### Fusion

    A norm fuses into the `spec.linear`, `spec.rotary` or `spec.append_kv` that
    reads it. Its result is then never stored.

    Constraints, of which the first two hold for `spec.layer_norm` too:
    - (N1) y has the shape of x.
    - (N2) `epsilon` is finite, and not negative.
    - (N3) There is at most one of `plus_one` and `round_first`, and either
      needs a weight.
  }];
}

def Spec_LayerNormOp : Spec_NormOp<"layer_norm",
    (ins Spec_Port<Optional<Spec_Floats<[1]>>, "X">:$bias),
    "| `bias` `(` $bias `:` type($bias) `)`", [AttrSizedOperandSegments]> {
  let summary = "Gives each row a mean of 0 and a variance of 1";
  let description = [{
    Each row of the last dimension becomes
    `(x - mean) / sqrt(variance + epsilon) * weight + bias`. The variance is the
    mean of `(x - mean)^2`.

    ```mlir
    %y = spec.layer_norm %x : tensor<?x768xf32> -> tensor<?x768xf32>
        epsilon(1.0e-5) weight(%weight : tensor<768xf32>)
        bias(%bias : tensor<768xf32>)
    ```

    Arithmetic, bits and fusion are as in `spec.rms_norm`. A second pass corrects
    the mean, so a large one costs no accuracy. A NaN or an infinity makes its
    own row NaN.
  }];
}

def Spec_RotaryOp : Spec_TypedStepOp<"rotary", [Pure, AllTypesMatch<["x", "y"]>,
    DeclareOpInterfaceMethods<Spec_FusingOpInterface, ["refuseProducer"]>]> {
  let summary = "Turns pairs of each head's elements by their token's position";
  let description = [{
    Pair i of a head is turned by the angle `position * frequencies[i]`:

    ```text
    c, s = cos(angle) * scale, sin(angle) * scale
    a, b = a * c - b * s, b * c + a * s
    ```

    ```mlir
    %y = spec.rotary %x, %positions, %frequencies
        : tensor<?x32x128xbf16>, tensor<?xi32>, tensor<64xf32> scale(%scale)
    ```

    With P frequencies, pair i is elements i and `P + i`. With `interleaved`, it
    is elements 2i and `2i + 1`. Elements from 2P on are copied, and not scaled.

    `frequencies` and `scale` are what transformers calls `inv_freq` and
    `attention_scaling`. So linear, Llama 3, YaRN and LongRoPE scaling differ
    only in these operands. The default scale is 1.

    #### Numbers

    As in transformers, the position is rounded to an f32, and so is its product
    with the frequency. The sine and cosine of that f32 are within 2^-22 of the
    truth. They are NaN if its magnitude is above 2^40. The rest is in f32 with
    no fused multiply-add, and the result is rounded once.

    A pair's bits depend on that pair, its angle and the scale alone. They are
    the same on every target, and when the op is fused.

    #### Fusion

    A norm of x fuses into this op, and this op into the `spec.append_kv` that
    reads it.

    Constraints:
    - (N4) There is one position for each token of x.
    - (N5) D is even. P is at most `D / 2`, and at most 512.
  }];
  let extents = [Spec_Heads, Spec_Pairs];
  let arguments = (ins
    Spec_Port<Spec_Floats<[3, 4]>, "B, H, D | B, T, H, D">:$x,
    Spec_Port<Spec_Ids<[1, 2]>, "B | B, T">:$positions,
    Spec_Port<Spec_F32s<1>, "P", "radians for each position">:$frequencies,
    Spec_Scalar<Optional<F32>, "a factor of the turned elements">:$scale,
    UnitAttr:$interleaved
  );
  let results = (outs
    Spec_Port<Spec_Floats<[3, 4]>, "B, H, D | B, T, H, D">:$y);
  let assemblyFormat = [{
    $x `,` $positions `,` $frequencies
    `:` type($x) `,` type($positions) `,` type($frequencies)
    oilist(`scale` `(` $scale `)` | `interleaved` $interleaved) attr-dict
  }];
  let extraClassDeclaration = [{
    int64_t getNumPairs() { return getFrequencies().getType().getDimSize(0); }
  }];
}

#endif // SPEC_DIALECT_SPEC_IR_NORMOPS_TD
