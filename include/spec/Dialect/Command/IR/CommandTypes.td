//===- CommandTypes.td - The command dialect and its types ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_COMMAND_IR_COMMANDTYPES_TD
#define SPEC_DIALECT_COMMAND_IR_COMMANDTYPES_TD

include "mlir/IR/AttrTypeBase.td"

def Command_Dialect : Dialect {
  let name = "command";
  let cppNamespace = "::mlir::command";
  let summary = "What the runtime does for a call";
  let description = [{
    This dialect is internal. A program in it declares its arguments, computes
    sizes with `arith` ops, repeats with `scf.for`, and dispatches kernels on
    views of its buffers. A library's table holds it as commands.
  }];
  let useDefaultTypePrinterParser = 1;
}

class Command_Type<string name, string keyword, string text>
    : TypeDef<Command_Dialect, name> {
  let mnemonic = keyword;
  let summary = text;
}
def Command_Buffer
    : Command_Type<"Buffer", "buffer", "an argument, or a part of the arena">;
def Command_View : Command_Type<"View", "view", "a tensor within a buffer">;

#endif // SPEC_DIALECT_COMMAND_IR_COMMANDTYPES_TD
