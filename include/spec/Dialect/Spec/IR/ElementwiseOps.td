//===- ElementwiseOps.td - Arithmetic on each element of a tensor ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_ELEMENTWISEOPS_TD
#define SPEC_DIALECT_SPEC_IR_ELEMENTWISEOPS_TD

include "spec/Dialect/Spec/IR/SpecBase.td"

defvar Spec_Ranks = [1, 2, 3, 4, 5];
defvar Spec_StoredTypes = [F32, F16, BF16, F8E4M3FN, I8, I32, I64];
def Spec_StoredTensor : Spec_Tensor<Spec_StoredTypes, Spec_Ranks>;
def Spec_ElementTensor
    : Spec_Tensor<!listconcat(Spec_StoredTypes, [I1]), Spec_Ranks>;

defvar Spec_FormulaTraits =
    [Spec_FormulaOpInterface, IsolatedFromAbove, AttrSizedOperandSegments];
defvar Spec_FormulaArguments = (ins
  Arg<Variadic<AnyTypeOf<[Spec_StoredTensor, F32, I32]>>,
      "tensors and scalars">:$inputs,
  Arg<TypedArrayAttrBase<DenseI64ArrayAttr, "lists of dimensions">,
      "the result's dimensions that each input has">:$dims);

def Spec_ElementwiseOp : Spec_TypedStepOp<"elementwise",
    !listconcat(Spec_FormulaTraits, [Pure])> {
  let summary = "Computes each element of a tensor by one formula";
  let description = [{
    Programs seldom name this op. They apply `arith` and `math` ops to tensors,
    and `spec-wrap-elementwise` turns those into it.

    The body gets an element of each input, and yields the result's element. An
    input is a scalar, a tensor of the result's shape, or a tensor that has only
    the dimensions listed after `along` and is repeated over the others. Tensors
    have any strides. `sizes` gives the dynamic sizes that no input has.

    ```mlir
    %y = spec.elementwise(%x : tensor<?x576xf32>,
                          %bias : tensor<576xf32> along [1])
        -> tensor<?x576xf32> {
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      spec.yield %sum : f32
    }
    ```

    Each op of the body rounds to its own type, and fast-math flags have no
    effect. An op on narrower floats computes in f32 and then rounds. On one
    target an element has the same bits wherever the formula runs, but for the
    sign and payload of a NaN.

    | Ops | Result |
    |---|---|
    | `addf`, `subf`, `mulf`, `divf`, `sqrt`, `extf`, `truncf`, `sitofp`, `uitofp` | Rounded to the nearest |
    | `negf`, `absf`, `copysign`, `floor`, `ceil`, `trunc`, `round`, `roundeven`, `maximumf`, `minimumf`, `maxnumf`, `minnumf` | Exact. -0 is less than +0. |
    | `fma` | Rounded once, or twice on an x86-64 CPU without FMA |
    | `exp`, `exp2`, `expm1`, `log`, `log2`, `log10`, `log1p`, `powf`, `rsqrt`, `tanh`, `erf` | A relative error under 2^-20. Infinities, NaN and arguments out of range give what C's functions do. |
    | `sin`, `cos` | An error under 2^-22, or NaN past the greatest angle of `spec.rotary` |
    | `fptosi`, `fptoui` | Saturated. NaN gives 0. |
    | `addi`, `subi`, `muli`, `absi` | Wrapped around |
    | `divsi`, `divui`, `remsi`, `remui` | 0 for a divisor of 0. The least integer over -1 is itself. |
    | `shli`, `shrui`, `shrsi` | A negative amount, or one of the width or more, shifts every bit out. |
    | `constant`, `cmpf`, `cmpi`, `isnan`, `isinf`, `isfinite`, `select`, `andi`, `ori`, `xori`, `maxsi`, `minsi`, `maxui`, `minui`, `extsi`, `extui`, `trunci`, `bitcast` | As MLIR defines them |

    Constraints:
    - (M1) An input's dimensions are increasing dimensions of the result, and
      have its sizes.
    - (M2) The body takes an element of each input, and yields one of the result.
    - (M3) The body holds `spec.index` and the ops above, on f32, f16, bf16
      and integers of 1, 8, 16, 32 or 64 bits. So FP8 can only be copied.
    - (M4) There is a size for each dynamic dimension that no input has.
    - (M8) No input is along `request`.
  }];
  let arguments = !con(Spec_FormulaArguments, (ins Variadic<Index>:$sizes));
  let results = (outs Spec_StoredTensor:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` custom<FormulaInputs>($inputs, type($inputs), $dims) `)`
    (`sizes` `(` $sizes^ `)`)? `->` type($result) $region attr-dict
  }];
  let builders = [
    // Each tensor has the result's shape. The body is left without ops.
    OpBuilder<(ins "::mlir::RankedTensorType":$type,
                   "::mlir::ValueRange":$inputs)>
  ];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// Returns the dimension that each of `sizes` is for.
    ::llvm::SmallVector<int64_t> getSizedDims();
    /// The shapes of the inputs and the result follow from `dims`.
    void addExtraPorts(SmallVectorImpl<Port> &ports);
  }];
  let hasExtraPorts = true;
}

def Spec_MapLogitsOp : Spec_Op<"map_logits",
    !listconcat(Spec_FormulaTraits, [Spec_LogitProcessorOpInterface])> {
  let summary = "A logit processor that applies a formula";
  let description = [{
    Computes what `spec.elementwise` would, inside the sweeps of the op that
    consumes the logits. Those are its first input. `arith` and `math` ops on the
    result of a logit processor become this op.

    ```mlir
    %p = spec.map_logits(%logits : tensor<?x32000xf32>) -> tensor<?x32000xf32> {
    ^bb0(%logit: f32):
      %capped = math.tanh %logit : f32
      spec.yield %capped : f32
    }
    ```

    In place of dimension 0, an input may be along `request`. Packed rows then
    find their own request's part of a `[B]` or `[B, V]` tensor.

    The formula also meets the -inf of a token that an earlier processor has
    dropped, and may bring that token back.

    A `raw` op stands for a tensor that is not written. Its result counts as
    unprocessed, so `raw_logprobs` reflect it, and it may give `draft_probs` or
    come before `spec.shard`.

    Constraints:
    - (M1) to (M3), as for `spec.elementwise`.
    - (M5) The first input holds floats, and has the result's shape.
    - (M6) Only `raw` ops come before a `raw` op.
  }];
  let arguments = !con(Spec_FormulaArguments, (ins
    Spec_Port<Optional<Spec_Ids<[1]>>, "B+1",
        "where each request's packed rows start">:$row_offsets,
    UnitAttr:$raw));
  let results = (outs Res<Spec_Floats<[2, 3]>, "the processed logits">:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`raw` $raw^)? `(` custom<FormulaInputs>($inputs, type($inputs), $dims) `)`
    (`packed` `(` $row_offsets^ `:` type($row_offsets) `)`)?
    `->` type($result) $region attr-dict
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::TypedValue<::mlir::RankedTensorType> getLogits();
    /// The shapes of the other inputs follow from `dims`.
    void addExtraPorts(SmallVectorImpl<Port> &ports);
  }];
  let hasExtraPorts = true;
}

def Spec_YieldOp : Op<Spec_Dialect, "yield",
    [Pure, Terminator, ParentOneOf<["ElementwiseOp", "MapLogitsOp"]>]> {
  let summary = "Gives the result of a formula";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Spec_IndexOp : Op<Spec_Dialect, "index",
    [Pure, ParentOneOf<["ElementwiseOp", "MapLogitsOp"]>]> {
  let summary = "The index of a formula's element along one dimension";
  let description = [{
    Constraints:
    - (M7) The dimension is one of the result's.
  }];
  let arguments = (ins I64Attr:$dim);
  let results = (outs I32:$result);
  let assemblyFormat = "$dim attr-dict";
  let hasVerifier = 1;
}

def Spec_BroadcastOp : Op<Spec_Dialect, "broadcast", [Pure,
    AllShapesMatch<["like", "result"]>,
    AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Repeats a tensor or a scalar to the shape of another";
  let description = [{
    `along` lists the dimensions of the result that the input has. The elements
    of `like` are not read. The `arith` and `math` ops that use the result read
    the input instead, so it is not written to memory for them.

    ```mlir
    %biases = spec.broadcast %bias along [1] like %logits
        : tensor<32000xf32>, tensor<?x32000xbf16> -> tensor<?x32000xf32>
    ```

    Packed rows have no dimension for the request. After a logit processor,
    `along [request]` gives each row its request's element of a `[B]` tensor.

    Constraints:
    - (M1), as for `spec.elementwise`.
  }];
  let arguments = (ins AnyTypeOf<[Spec_ElementTensor, F32, I32]>:$input,
      DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$dims,
      Spec_ElementTensor:$like);
  let results = (outs Spec_ElementTensor:$result);
  let assemblyFormat = [{
    $input (`along` custom<InputDims>($dims)^)? `like` $like attr-dict
    `:` type($input) `,` type($like) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Spec_IotaOp : Op<Spec_Dialect, "iota", [Pure, TypesMatchWith<
    "the result has the shape of 'like', and i32 elements", "like", "result",
    "::mlir::spec::detail::withI32Elements($_self)">]> {
  let summary = "Gives each element its index along one dimension";
  let description = [{
    The elements of `like` are not read. Along the last dimension of logits, the
    indices are the token ids.

    ```mlir
    %ids = spec.iota along 1 like %logits : tensor<?x32000xf32>
    ```

    Constraints:
    - (M7) The dimension is one of the result's.
  }];
  let arguments = (ins I64Attr:$dim, Spec_ElementTensor:$like);
  let results = (outs Spec_Tensor<[I32], Spec_Ranks>:$result);
  let assemblyFormat = "`along` $dim `like` $like attr-dict `:` type($like)";
  let hasVerifier = 1;
}

#endif // SPEC_DIALECT_SPEC_IR_ELEMENTWISEOPS_TD
