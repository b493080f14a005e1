//===- CommandDialect.cpp - The command dialect ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "spec/Dialect/Command/IR/Command.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::command;

#include "spec/Dialect/Command/IR/CommandDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "spec/Dialect/Command/IR/CommandTypes.cpp.inc"

#define GET_OP_CLASSES
#include "spec/Dialect/Command/IR/CommandOps.cpp.inc"

void CommandDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "spec/Dialect/Command/IR/CommandTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "spec/Dialect/Command/IR/CommandOps.cpp.inc"
      >();
}
