//===- ReferenceInterface.td - What an op computes ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_REFERENCE_REFERENCEINTERFACE_TD
#define SPEC_REFERENCE_REFERENCEINTERFACE_TD

include "mlir/IR/OpBase.td"

def ReferenceInterface : OpInterface<"ReferenceInterface"> {
  let cppNamespace = "::mlir::spec::reference";
  let description = "A step whose right answer the reference defines.";
  let methods = [
    InterfaceMethod<[{
        Evaluates the op for a whole call. `values` has the operands of the op
        and of its logit processors. It fills the op's results and updates its
        memrefs, which `batch` holds.
      }],
      "void", "evaluate",
      (ins "const ::mlir::spec::reference::Environment &":$values,
           "::mlir::spec::reference::Batch &":$batch)>,
    InterfaceMethod<[{
        Whether the op decides on tokens, so that rounding may change its
        results by more than a tolerance.
      }],
      "bool", "decidesTokens", (ins), [{}], [{ return false; }]>,
    InterfaceMethod<"Evaluates such an op for one request, which keeps its results.",
      "void", "decide", (ins "::mlir::spec::reference::Request &":$request), [{}],
      [{ llvm_unreachable("the op decides on no tokens"); }]>
  ];
}

def ProcessorReferenceInterface : OpInterface<"ProcessorReferenceInterface"> {
  let cppNamespace = "::mlir::spec::reference";
  let description = "A logit processor whose right answer the reference defines.";
  let methods = [
    InterfaceMethod<[{
        Processes one row. The op's parameter, if it has one, is in range and
        not neutral.
      }],
      "void", "apply",
      (ins "const ::mlir::spec::reference::RowPlace &":$place,
           "::mlir::spec::reference::Row &":$logits)>
  ];
}

#endif // SPEC_REFERENCE_REFERENCEINTERFACE_TD
