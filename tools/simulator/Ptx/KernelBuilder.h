//===- KernelBuilder.h - The names that a kernel declares -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_PTX_KERNELBUILDER_H
#define SPEC_SIMULATOR_PTX_KERNELBUILDER_H

#include "Kernel.h"
#include "Type.h"

#include <map>

namespace spec::sim {

/// A declared variable of any state space but that of registers.
struct Symbol {
  std::string_view name;
  Space space = Space::Global;
  Type type = Type::untyped(8);
  uint64_t size = 0;
  uint64_t alignment = 1;
  /// Whether it is an array that was declared with `[]`.
  bool isUnsized = false;
  /// A shared or local variable has none until the kernel uses it.
  std::optional<uint64_t> address;
};

using SymbolTable = std::map<std::string_view, Symbol>;

/// Resolves names through nested scopes, and gives storage to just those
/// registers and variables that instructions use.
class KernelBuilder {
public:
  KernelBuilder(Kernel &kernel, const SymbolTable &moduleSymbols);

  void enterScope();
  void leaveScope();

  /// Declares `name`, or given a count, the registers `name<count>`.
  void declareRegisters(std::string_view name, Type type,
                        std::optional<uint64_t> count);
  void declareSymbol(const Symbol &symbol);
  /// Puts a label on the next instruction.
  void declareLabel(std::string_view name);

  /// Finds an ordinary or a special register.
  std::optional<Operand> findRegister(std::string_view name);
  bool isSpecial(Operand operand) const;
  /// Finds a variable, and makes sure that it has an address.
  const Symbol *findSymbol(std::string_view name);

  Operand createRegister(unsigned bits);
  Operand getConstant(uint64_t value, unsigned bits);
  /// The flag that `add.cc` sets and `addc` reads.
  Operand getCarry();

  /// Makes the next instruction branch to `label`, which may come later.
  void useLabel(std::string_view label);
  void append(Instruction instruction);
  /// Completes the kernel, whose closing brace is on `line`.
  void finish(unsigned line);

  /// The "used_bytes_mask" that a pragma has given to the next instruction.
  std::optional<uint32_t> usedBytes;
  /// The lists of labels that .branchtargets has declared.
  std::map<std::string_view, std::vector<std::string_view>> jumpTables;

private:
  struct RegisterRange {
    unsigned bits;
    uint64_t count;
  };
  struct LabelUse {
    std::string_view label;
    uint32_t pc;
  };
  struct Scope {
    std::map<std::string_view, RegisterRange> ranges;
    std::map<std::string_view, Operand> registers;
    SymbolTable symbols;
    std::map<std::string_view, uint32_t> labels;
    std::vector<LabelUse> labelUses;
  };

  std::optional<Operand> findInScope(Scope &scope, std::string_view name);
  uint64_t place(const Symbol &symbol);

  Kernel &kernel;
  /// The first is the module's.
  std::vector<Scope> scopes;
  std::map<uint64_t, uint32_t> constantIndices;
  std::optional<Operand> carry;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_PTX_KERNELBUILDER_H
