//===- ProcessorInterface.td - How a logit processor lowers ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_SPECTOROW_PROCESSORINTERFACE_TD
#define SPEC_CONVERSION_SPECTOROW_PROCESSORINTERFACE_TD

include "mlir/IR/OpBase.td"

def ProcessorLoweringInterface : OpInterface<"ProcessorLoweringInterface"> {
  let cppNamespace = "::mlir::spec";
  let description = [{
    All that a logit processor needs in order to fuse into every rule on every
    target. Rows are lazy, so `buildRow` only describes element i.

    A *filter* first needs a cutoff, which takes sweeps over the row. It never
    drops the greatest logit.
  }];
  defvar request = (ins "::mlir::spec::Request &":$request);
  let methods = [
    InterfaceMethod<"Builds the test that the request's parameters are valid.",
      "::mlir::kernel::Expr", "buildIsValid", request, [{}],
      [{ return request.getBuilder().boolean(true); }]>,
    InterfaceMethod<[{
        Builds the test that the op changes nothing for this request. A filter
        then finds no cutoff, and gets -inf for one.
      }],
      "::mlir::kernel::Expr", "buildIsNeutral", request, [{}],
      [{ return request.getBuilder().boolean(false); }]>,
    InterfaceMethod<[{
        Builds the test that the request takes the argmax of its processed row.
        That costs one sweep, where a one-hot row would cost two.
      }],
      "::mlir::kernel::Expr", "buildIsGreedy", request, [{}],
      [{ return request.getBuilder().boolean(false); }]>,
    InterfaceMethod<[{
        Fills the request's tables before any row is read, and returns a status.
      }],
      "::mlir::kernel::Expr", "buildTables", request, [{}],
      [{ return request.getBuilder().i32(SPEC_REQUEST_OK); }]>,
    InterfaceMethod<"Whether the op is a filter.",
      "bool", "isFilter", (ins), [{}], [{ return false; }]>,
    InterfaceMethod<"Builds the sweeps that find a filter's cutoff.",
      "::mlir::spec::Cutoff", "buildCutoff",
      !con(request, (ins "const ::mlir::spec::Logits &":$logits)), [{}],
      [{ llvm_unreachable("only a filter has a cutoff"); }]>,
    InterfaceMethod<[{
        Builds row number `row`, given its `logits` so far. `cutoff` is null
        unless the op is a filter.
      }],
      "::mlir::spec::Logits", "buildRow",
      !con(request, (ins "const ::mlir::spec::Logits &":$logits,
          "::mlir::kernel::Expr":$row, "::mlir::kernel::Expr":$cutoff))>
  ];
}

#endif // SPEC_CONVERSION_SPECTOROW_PROCESSORINTERFACE_TD
