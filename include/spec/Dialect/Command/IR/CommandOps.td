//===- CommandOps.td - Ops of the command dialect -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_COMMAND_IR_COMMANDOPS_TD
#define SPEC_DIALECT_COMMAND_IR_COMMANDOPS_TD

include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "spec/Dialect/Command/IR/CommandTypes.td"

class Command_Op<string mnemonic, list<Trait> traits = []>
    : Op<Command_Dialect, mnemonic, traits>;

// An op whose result is printed under the op's name.
class Command_NamedOp<string mnemonic> : Command_Op<mnemonic, [
    HasParent<"ProgramOp">,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let extraClassDefinition = [{
    void $cppClass::getAsmResultNames(::mlir::OpAsmSetValueNameFn setName) {
      setName(getResult(), getName());
    }
  }];
}

def Command_ProgramOp : Command_Op<"program", [IsolatedFromAbove, NoTerminator,
    NoRegionArguments, SingleBlock]> {
  let summary = "An entry point";
  let arguments = (ins StrAttr:$name);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$name attr-dict-with-keyword $region";
}

def Command_SymbolOp : Command_NamedOp<"symbol"> {
  let summary = "A size that the first argument to have it gives";
  let description = "The role is a `spec_role`.";
  let arguments = (ins StrAttr:$name, DefaultValuedAttr<I32Attr, "0">:$role,
                       OptionalAttr<I64Attr>:$limit);
  let results = (outs Index:$result);
  let assemblyFormat = "$name attr-dict";
}

def Command_ArgumentOp : Command_NamedOp<"argument"> {
  let summary = "The next argument of the call, or the next list";
  let description = [{
    The result is a buffer, or the value of a scalar. An input's sizes are
    constants, or symbols plus constants. A scalar may have one size, which it
    must equal. Outputs come last. `packed` is the format of packed weights.
  }];
  let arguments = (ins StrAttr:$name, Variadic<Index>:$sizes, TypeAttr:$element,
      DefaultValuedAttr<I64Attr, "0">:$list_length, UnitAttr:$updated,
      UnitAttr:$output, OptionalAttr<TypeAttr>:$packed);
  let results = (outs AnyTypeOf<[Command_Buffer, I32, I64, F32]>:$result);
  let assemblyFormat = [{
    $name ` ` `[` $sizes `]` `of` $element attr-dict `:` type($result)
  }];
}

def Command_ElementOp : Command_Op<"element", [Pure]> {
  let summary = "An element of a list of arguments";
  let arguments = (ins Command_Buffer:$list, Index:$index);
  let results = (outs Command_Buffer:$result);
  let assemblyFormat = "$list `[` $index `]` attr-dict";
}

def Command_StridesOp : Command_Op<"strides", [NoMemoryEffect]> {
  let summary = "An argument's stride along each dimension, in elements";
  let arguments = (ins Command_Buffer:$argument);
  let results = (outs Variadic<Index>:$strides);
  let assemblyFormat = "$argument attr-dict `:` type($strides)";
}

def Command_RequireOp : Command_Op<"require"> {
  let summary = "Fails the call unless a size equals another, or is at most it";
  let description = "In the message, `{0}` and `{1}` stand for the two sizes.";
  let arguments = (ins Index:$left, Index:$right, StrAttr:$message,
                       UnitAttr:$at_most);
  let assemblyFormat =
      "$left (`at_most` $at_most^):(`equals`)? $right `,` $message attr-dict";
}

def Command_AllocOp : Command_Op<"alloc"> {
  let summary = "A temporary, which lives until its last use";
  let arguments = (ins Index:$bytes);
  let results = (outs Res<Command_Buffer, "", [MemAlloc]>:$result);
  let assemblyFormat = "$bytes attr-dict";
}

def Command_ArenaOp : Command_Op<"arena", [HasParent<"ProgramOp">]> {
  let summary = "The memory of all temporaries";
  let arguments = (ins Index:$bytes);
  let results = (outs Command_Buffer:$result);
  let assemblyFormat = "$bytes attr-dict";
}

def Command_SlotOp : Command_Op<"slot", [Pure]> {
  let summary = "The part of the arena from an offset in bytes";
  let arguments = (ins Command_Buffer:$arena, Index:$offset);
  let results = (outs Command_Buffer:$result);
  let assemblyFormat = "$arena `[` $offset `]` attr-dict";
}

def Command_ViewOp : Command_Op<"view", [Pure, SameVariadicOperandSize]> {
  let summary = "A tensor in a buffer, from an offset in bytes";
  let arguments = (ins Command_Buffer:$buffer, Index:$offset,
                       Variadic<Index>:$sizes, Variadic<Index>:$strides);
  let results = (outs Command_View:$result);
  let assemblyFormat = [{
    $buffer `[` $offset `]` `sizes` `[` $sizes `]` `strides` `[` $strides `]`
    attr-dict
  }];
}

def Command_DispatchOp : Command_Op<"dispatch"> {
  let summary = "Runs the variant of a kernel that serves these sizes";
  let description = [{
    The arguments are the kernel's operands, its results and its temporaries.
  }];
  let arguments = (ins StrAttr:$kernel, Index:$count, Index:$drafts,
      Variadic<AnyTypeOf<[Command_View, I32, I64, F32, Index]>>:$arguments);
  let assemblyFormat = [{
    $kernel `count` $count `drafts` $drafts `(` $arguments `)` attr-dict
    `:` type($arguments)
  }];
}

#endif // SPEC_DIALECT_COMMAND_IR_COMMANDOPS_TD
