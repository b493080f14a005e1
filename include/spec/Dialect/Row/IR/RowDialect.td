//===- RowDialect.td - The row dialect ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_ROW_IR_ROWDIALECT_TD
#define SPEC_DIALECT_ROW_IR_ROWDIALECT_TD

include "mlir/IR/OpBase.td"

def Row_Dialect : Dialect {
  let name = "row";
  let cppNamespace = "::mlir::row";
  let summary = "Sweeps over long rows, for any target";
  let description = [{
    A *row* is a 1-D tensor of static length. Rows are lazy: `arith` and `math`
    ops on them only describe elements, which are computed where a reduction
    or a store asks for them. So a buffer must not change between a `row.load`
    and the uses of its result.

    Inside `row.sweep`, scalar code is uniform over one worker, and not over the
    whole team of the kernel.
  }];
  let dependentDialects = ["::mlir::kernel::KernelDialect"];
}

#endif // SPEC_DIALECT_ROW_IR_ROWDIALECT_TD
