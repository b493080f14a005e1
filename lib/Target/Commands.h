//===- Commands.h - Assembles a program's commands ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_TARGET_COMMANDS_H
#define SPEC_LIB_TARGET_COMMANDS_H

#include "spec/Dialect/Command/IR/Command.h"
#include "spec/library_format.h"

namespace mlir::spec {

using TableValues = SmallVector<spec_table_value, 2>;

/// A `command.program`, with registers in place of its values.
struct AssembledProgram {
  struct Command {
    spec_opcode opcode;
    uint64_t result;
    TableValues operands;
    uint32_t index = 0;
    StringRef message = {};
  };

  /// `kernels` numbers the library's kernels. Reports a program that is too
  /// large for the runtime.
  static FailureOr<AssembledProgram>
  assemble(command::ProgramOp op, const llvm::StringMap<uint32_t> &kernels);

  command::ProgramOp op;
  SmallVector<command::SymbolOp> symbols;
  /// With the sizes of each.
  std::vector<std::pair<command::ArgumentOp, TableValues>> arguments;
  std::vector<Command> commands;
  uint32_t numSizingCommands = 0;
  uint32_t numRegisters = 0;
  std::optional<spec_table_value> batch;
  StringRef workspaceDependsOn;
};

} // namespace mlir::spec

#endif // SPEC_LIB_TARGET_COMMANDS_H
