//===- Row.h - The row dialect --------------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_ROW_IR_ROW_H
#define SPEC_DIALECT_ROW_IR_ROW_H

#include "spec/Dialect/Kernel/IR/Kernel.h"

#include "spec/Dialect/Row/IR/RowEnums.h.inc"

#include "spec/Dialect/Row/IR/RowDialect.h.inc"

namespace mlir::row {

using kernel::getLength;

inline bool isRow(Value value) { return isa<TensorType>(value.getType()); }

} // namespace mlir::row

#define GET_OP_CLASSES
#include "spec/Dialect/Row/IR/RowOps.h.inc"

#endif // SPEC_DIALECT_ROW_IR_ROW_H
