//===- KernelOps.td - Ops of the kernel dialect ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_KERNEL_IR_KERNELOPS_TD
#define SPEC_DIALECT_KERNEL_IR_KERNELOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "spec/Dialect/Kernel/IR/KernelDialect.td"

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// The machine
//===----------------------------------------------------------------------===//

class Kernel_IdOp<string mnemonic, string what> : Kernel_Op<mnemonic, [Pure]> {
  let summary = what;
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}
def Kernel_RequestOp : Kernel_IdOp<"request", "The request that this team serves">;
def Kernel_TeamOp : Kernel_IdOp<"team", "Which of its request's teams this is">;
def Kernel_LaneOp : Kernel_IdOp<"lane", "Which of its worker's lanes this is">;

def Kernel_ScratchOp : Kernel_Op<"scratch"> {
  let summary = "A small buffer that a team's workers share";
  let results = (outs Res<AnyStaticShapeMemRef, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Kernel_WorkspaceOp : Kernel_Op<"workspace", [Pure]> {
  let summary = "A buffer at a byte offset in this request's workspace";
  let description = "It keeps its contents from one stage to the next.";
  let arguments = (ins I64Attr:$offset);
  let results = (outs AnyStaticShapeMemRef:$result);
  let assemblyFormat = "$offset attr-dict `:` type($result)";
}

def Kernel_PickOp : Kernel_Op<"pick", [Pure]> {
  let summary = "One of several buffers that have the same sizes and strides";
  let arguments = (ins Index:$index, Variadic<AnyMemRef>:$buffers);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = [{
    $index `of` $buffers attr-dict `:` type($buffers) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Kernel_BarrierOp : Kernel_Op<"barrier"> {
  let summary = "Orders memory accesses between a team's workers";
  let assemblyFormat = "attr-dict";
}

def Kernel_ArriveOp : Kernel_Op<"arrive"> {
  let summary = "Whether this team is the last to arrive at a counter";
  let description = [{
    In a stage, either none or `expected` of a request's teams arrive at each of
    its counters. The last one sees what the others wrote before they arrived,
    so it can merge their results without another stage. No team waits for
    another. Only a GPU has this op, where it saves a launch.
  }];
  let arguments = (ins Index:$counter, Index:$expected);
  let results = (outs I1:$isLast);
  let assemblyFormat = "$counter `of` $expected attr-dict";
}

def Kernel_ShuffleOp
    : Kernel_Op<"shuffle", [NoMemoryEffect, AllTypesMatch<["value", "result"]>]> {
  let summary = "The value that another lane of this worker holds";
  let arguments = (ins AnyTypeOf<[F32, I32]>:$value, I32:$lane);
  let results = (outs AnyTypeOf<[F32, I32]>:$result);
  let assemblyFormat = "$value `from` $lane attr-dict `:` type($value)";
}

def Kernel_IsAlignedOp : Kernel_Op<"is_aligned", [Pure]> {
  let summary = "Whether an element's address is a multiple of `bytes`";
  let arguments = (ins AnyMemRef:$buffer, Variadic<Index>:$indices,
                       I64Attr:$bytes);
  let results = (outs I1:$result);
  let assemblyFormat =
      "$buffer `[` $indices `]` `to` $bytes attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Arithmetic on scalars, vectors and tensors
//===----------------------------------------------------------------------===//

def Kernel_SplatOp : Kernel_Op<"splat", [Pure,
    TypesMatchWith<"value is an element of result", "result", "value",
                   "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "A tensor that repeats one value";
  let description = [{
    Unlike `tensor.splat`, this never folds to a constant tensor.
  }];
  let arguments = (ins AnyType:$value);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$value attr-dict `:` type($result)";
}

def Kernel_MassOp : Kernel_Op<"mass",
    [Pure, Elementwise, AllTypesMatch<["logit", "result"]>]> {
  let summary = "`exp(logit - peak)`, for a logit that is at most the peak";
  let description = [{
    The result is exactly 1 at the peak, and exactly 0 from 89 below it. NaN
    propagates. For `d = peak - logit`, the relative error is under
    `(4 + 2d) * 2^-23`. The bound on the argument is what makes this cheaper
    than `math.exp`.
  }];
  let arguments = (ins TypeOrValueSemanticsContainer<F32, "f32-like">:$logit,
                       F32:$peak);
  let results = (outs TypeOrValueSemanticsContainer<F32, "f32-like">:$result);
  let assemblyFormat = "$logit `,` $peak attr-dict `:` type($logit)";
}

def Kernel_MaxOp : Kernel_Op<"max",
    [Pure, Elementwise, SameOperandsAndResultType]> {
  let summary = "The greater of a value and a floor that is not NaN";
  let description = [{
    A NaN value gives the floor. Unlike `arith.maxnumf`, this is one instruction
    on every target.
  }];
  let arguments = (ins TypeOrValueSemanticsContainer<F32, "f32-like">:$value,
                       TypeOrValueSemanticsContainer<F32, "f32-like">:$floor);
  let results = (outs TypeOrValueSemanticsContainer<F32, "f32-like">:$result);
  let assemblyFormat = "$value `,` $floor attr-dict `:` type($result)";
}

#endif // SPEC_DIALECT_KERNEL_IR_KERNELOPS_TD
