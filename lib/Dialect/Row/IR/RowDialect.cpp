//===- RowDialect.cpp - The row dialect -----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Row/IR/Row.h"

using namespace mlir;
using namespace mlir::row;

#include "spec/Dialect/Row/IR/RowDialect.cpp.inc"
#include "spec/Dialect/Row/IR/RowEnums.cpp.inc"

void RowDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "spec/Dialect/Row/IR/RowOps.cpp.inc"
      >();
}
