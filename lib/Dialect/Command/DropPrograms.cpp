//===- DropPrograms.cpp - Leaves the kernels alone ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/IR/BuiltinOps.h"
#include "spec/Dialect/Command/Transforms/Passes.h"

namespace mlir::command {
#define GEN_PASS_DEF_DROPPROGRAMSPASS
#include "spec/Dialect/Command/Transforms/Passes.h.inc"
} // namespace mlir::command

using namespace mlir;
using namespace mlir::command;

namespace {
struct DropProgramsPass
    : command::impl::DropProgramsPassBase<DropProgramsPass> {
  void runOnOperation() override {
    for (ProgramOp program :
         llvm::make_early_inc_range(getOperation().getOps<ProgramOp>()))
      program.erase();
  }
};
} // namespace
