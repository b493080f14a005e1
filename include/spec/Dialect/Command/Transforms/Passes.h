//===- Passes.h - Passes on the command dialect ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_COMMAND_TRANSFORMS_PASSES_H
#define SPEC_DIALECT_COMMAND_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "spec/Dialect/Command/IR/Command.h"

namespace mlir::command {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "spec/Dialect/Command/Transforms/Passes.h.inc"

} // namespace mlir::command

#endif // SPEC_DIALECT_COMMAND_TRANSFORMS_PASSES_H
