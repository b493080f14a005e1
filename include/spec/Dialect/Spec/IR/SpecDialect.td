//===- SpecDialect.td - The spec dialect ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_SPECDIALECT_TD
#define SPEC_DIALECT_SPEC_IR_SPECDIALECT_TD

include "mlir/IR/OpBase.td"
include "spec/Dialect/Spec/IR/Extents.td"

defvar Spec_ExtentRows = !foreach(extent, !instances<Spec_Extent>(),
    "| " # extent.letter # " | " # extent.summary # " | " #
    !if(extent.isStatic, "yes", "no") # " |");

def Spec_Dialect : Dialect {
  let name = "spec";
  let cppNamespace = "::mlir::spec";
  let summary = "The steps of speculative decoding";
  let description = [{
    The `spec` dialect says what a step of speculative decoding means, on
    tensors with value semantics. It says nothing about how the step runs.

    An *entry point* is a public `func.func`. It may hold any number of `spec`
    ops, calls of other functions, `scf.for` loops, reshapes, slices and
    concatenations of the `tensor` dialect, and `arith` and `math` ops. A memref
    argument is updated in place, and has any strides, as a tensor does.
    `spec.name` on an argument or a result names it in the generated header and
    on `spec-run`'s command line; by default it is named after the first operand
    that it feeds.

    Shapes use these extents. Kernels are compiled for one size of a static
    extent, which is from 1 to 4,194,304. The others may be dynamic.

    | Extent | Meaning | Static |
    |---|---|---|
    }] # !interleave(Spec_ExtentRows, "\n    ") # [{

    A request with N draft tokens has N+1 *rows*. Row 0 is the root, the last
    committed token, and row i+1 is draft token i. Row r of any logits is the
    distribution of the token that follows row r.

    Logit processors apply in the order in which they are chained. A parameter
    out of range fails its request with `invalid_parameter`. A filter (`top_k`,
    `top_p`, `min_p`, `top_a`) that is not neutral sets the logits that it drops
    to -inf, and spoils the whole of a row that holds a NaN or +inf. Every
    processor has these constraints:
    - (P1) A constant parameter is in range.
    - (P2) Packed logits are `[T, V]`.

    An op comes after the `spec` ops whose results it uses.

    A module may state `spec.version = 1`, the version of this syntax. One that
    does not is read as version 1.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let discardableAttrs = (ins
    "::mlir::IntegerAttr":$version,
    "::mlir::StringAttr":$name,
    "::mlir::StringAttr":$entry,
    "::mlir::spec::DrawnAttr":$drawn
  );
}

#endif // SPEC_DIALECT_SPEC_IR_SPECDIALECT_TD
