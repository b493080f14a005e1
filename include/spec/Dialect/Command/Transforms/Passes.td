//===- Passes.td - Passes on the command dialect --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_COMMAND_TRANSFORMS_PASSES_TD
#define SPEC_DIALECT_COMMAND_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def DropProgramsPass : Pass<"command-drop-programs", "::mlir::ModuleOp"> {
  let summary = "Leave the kernels alone in the module";
  let description = "Programs go into a library's table, and need no target.";
}

def PlanArenaPass : Pass<"command-plan-arena", "::mlir::command::ProgramOp"> {
  let summary = "Place all temporaries in one arena";
  let description = [{
    A temporary lives from its first dispatch to its last, and through the whole
    of a loop that it enters. The largest go first, each into the first slot
    where it meets no other. Sizes are known only at run time, so the program
    computes each slot's size, as the greatest of its temporaries', and its
    offset.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

#endif // SPEC_DIALECT_COMMAND_TRANSFORMS_PASSES_TD
