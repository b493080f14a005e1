//===- RowSourceInterface.td - How an op hands its rows to a consumer -----===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_SPECTOTILE_ROWSOURCEINTERFACE_TD
#define SPEC_CONVERSION_SPECTOTILE_ROWSOURCEINTERFACE_TD

include "mlir/IR/OpBase.td"

def RowSourceInterface : OpInterface<"RowSourceInterface"> {
  let cppNamespace = "::mlir::spec";
  let description = [{
    An op that maps each row of a tensor's last dimension to a row of its
    result. A consumer pulls those rows through this interface, so they need not
    be stored. The op's own kernel is one more consumer, which makes the bits
    the same.
  }];
  let methods = [
    InterfaceMethod<"Returns the tensor whose rows it maps.",
      "::mlir::Value", "getMappedRows">,
    InterfaceMethod<[{
        Has a job's threads do the work that whole rows need, and returns a
        reader of the result's rows.
      }],
      "::mlir::spec::RowReader", "buildReader",
      (ins "::mlir::spec::Request &":$request,
           "const ::mlir::spec::JobRows &":$rows,
           "const ::mlir::spec::RowSourceOptions &":$options)>
  ];
}

#endif // SPEC_CONVERSION_SPECTOTILE_ROWSOURCEINTERFACE_TD
