//===- Command.h - The command dialect ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_COMMAND_IR_COMMAND_H
#define SPEC_DIALECT_COMMAND_IR_COMMAND_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "spec/Dialect/Command/IR/CommandDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "spec/Dialect/Command/IR/CommandTypes.h.inc"

#define GET_OP_CLASSES
#include "spec/Dialect/Command/IR/CommandOps.h.inc"

#endif // SPEC_DIALECT_COMMAND_IR_COMMAND_H
