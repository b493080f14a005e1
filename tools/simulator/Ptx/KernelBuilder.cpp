//===- KernelBuilder.cpp - The names that a kernel declares ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Ptx/KernelBuilder.h"

#include "Error.h"

#include <algorithm>
#include <charconv>

using namespace spec::sim;

using Position = const ThreadPosition &;

static constexpr std::pair<std::string_view, uint32_t (*)(Position)>
    specialRegisters[] = {
        {"%tid.x", [](Position p) { return p.threadIndex.x; }},
        {"%tid.y", [](Position p) { return p.threadIndex.y; }},
        {"%tid.z", [](Position p) { return p.threadIndex.z; }},
        {"%ntid.x", [](Position p) { return p.block.x; }},
        {"%ntid.y", [](Position p) { return p.block.y; }},
        {"%ntid.z", [](Position p) { return p.block.z; }},
        {"%ctaid.x", [](Position p) { return p.blockIndex.x; }},
        {"%ctaid.y", [](Position p) { return p.blockIndex.y; }},
        {"%ctaid.z", [](Position p) { return p.blockIndex.z; }},
        {"%nctaid.x", [](Position p) { return p.grid.x; }},
        {"%nctaid.y", [](Position p) { return p.grid.y; }},
        {"%nctaid.z", [](Position p) { return p.grid.z; }},
        {"%laneid", [](Position p) { return p.lane; }},
        {"%lanemask_eq", [](Position p) { return laneBit(p.lane); }},
        {"%lanemask_lt", [](Position p) { return laneBit(p.lane) - 1; }},
        {"%lanemask_le", [](Position p) { return 2 * laneBit(p.lane) - 1; }},
        {"%lanemask_ge", [](Position p) { return allLanes << p.lane; }},
        {"%lanemask_gt", [](Position p) { return allLanes << p.lane << 1; }},
        {"%dynamic_smem_size", [](Position p) { return p.dynamicSharedBytes; }},
        {"WARP_SZ", [](Position) { return warpSize; }}};

KernelBuilder::KernelBuilder(Kernel &kernel, const SymbolTable &moduleSymbols)
    : kernel(kernel), scopes(1) {
  scopes.front().symbols = moduleSymbols;
}

void KernelBuilder::enterScope() {
  constexpr size_t maxDepth = 256;
  if (scopes.size() > maxDepth)
    reject("braces nest more than ", maxDepth, " deep");
  scopes.emplace_back();
}

void KernelBuilder::leaveScope() {
  Scope scope = std::move(scopes.back());
  scopes.pop_back();
  for (LabelUse use : scope.labelUses) {
    if (auto label = scope.labels.find(use.label); label != scope.labels.end())
      kernel.code[use.pc].target = label->second;
    else
      scopes.back().labelUses.push_back(use);
  }
}

template <typename Table, typename Value>
static void declare(Table &table, std::string_view name, const Value &value) {
  if (!table.emplace(name, value).second)
    reject("'", name, "' is declared twice");
}

void KernelBuilder::declareRegisters(std::string_view name, Type type,
                                     std::optional<uint64_t> count) {
  if (count)
    declare(scopes.back().ranges, name,
            RegisterRange{type.totalBits(), *count});
  else
    declare(scopes.back().registers, name, createRegister(type.totalBits()));
}

void KernelBuilder::declareSymbol(const Symbol &symbol) {
  declare(scopes.back().symbols, symbol.name, symbol);
  // A launch passes every parameter, used or not.
  if (symbol.space == Space::Parameter)
    findSymbol(symbol.name);
}

void KernelBuilder::declareLabel(std::string_view name) {
  declare(scopes.back().labels, name, kernel.code.size());
}

std::optional<Operand> KernelBuilder::findInScope(Scope &scope,
                                                  std::string_view name) {
  if (auto known = scope.registers.find(name); known != scope.registers.end())
    return known->second;

  size_t stem = name.find_last_not_of("0123456789") + 1;
  auto range = scope.ranges.find(name.substr(0, stem));
  uint64_t number = ~uint64_t(0);
  std::from_chars(name.data() + stem, name.data() + name.size(), number);
  if (range == scope.ranges.end() || number >= range->second.count)
    return std::nullopt;
  return scope.registers[name] = createRegister(range->second.bits);
}

std::optional<Operand> KernelBuilder::findRegister(std::string_view name) {
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
    if (std::optional<Operand> found = findInScope(*scope, name))
      return found;
  for (const auto &[spelling, getValue] : specialRegisters) {
    if (spelling != name)
      continue;
    kernel.specialRegisters.push_back({createRegister(32), getValue});
    return scopes.front().registers[name] =
               kernel.specialRegisters.back().operand;
  }
  return std::nullopt;
}

bool KernelBuilder::isSpecial(Operand operand) const {
  return std::any_of(kernel.specialRegisters.begin(),
                     kernel.specialRegisters.end(),
                     [&](const SpecialRegister &special) {
                       return special.operand.index == operand.index;
                     });
}

uint64_t KernelBuilder::place(const Symbol &symbol) {
  std::string name(symbol.name);
  if (symbol.space == Space::Parameter)
    return kernel.parameters.add(name, symbol.size, symbol.alignment);
  if (symbol.space == Space::Local)
    return kernel.local.add(name, symbol.size, symbol.alignment);
  if (!symbol.isUnsized)
    return kernel.shared.add(name, symbol.size, symbol.alignment);

  // All unsized arrays name the same memory, which starts on a 16-byte line.
  if (!kernel.dynamicShared) {
    kernel.dynamicShared = kernel.shared.variables.size();
    kernel.shared.add(name, 0, std::max<uint64_t>(symbol.alignment, 16));
  }
  return kernel.shared.variables[*kernel.dynamicShared].address;
}

const Symbol *KernelBuilder::findSymbol(std::string_view name) {
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    auto found = scope->symbols.find(name);
    if (found == scope->symbols.end())
      continue;
    if (!found->second.address)
      found->second.address = place(found->second);
    return &found->second;
  }
  return nullptr;
}

Operand KernelBuilder::createRegister(unsigned bits) {
  return {kernel.registerCount++, uint8_t(bits)};
}

Operand KernelBuilder::getConstant(uint64_t value, unsigned bits) {
  auto [entry, isNew] = constantIndices.emplace(value, kernel.constants.size());
  if (isNew)
    kernel.constants.push_back(broadcast(value));
  return {entry->second, uint8_t(bits), /*isConstant=*/true};
}

Operand KernelBuilder::getCarry() {
  if (!carry)
    carry = createRegister(2);
  return *carry;
}

void KernelBuilder::useLabel(std::string_view label) {
  scopes.back().labelUses.push_back({label, uint32_t(kernel.code.size())});
}

void KernelBuilder::append(Instruction instruction) {
  kernel.code.push_back(std::move(instruction));
  usedBytes.reset();
}

void KernelBuilder::finish(unsigned line) {
  for (LabelUse use : scopes.front().labelUses)
    reject("the branch on line ", kernel.code[use.pc].line,
           " goes to the undefined label '", use.label, "'");
  if (kernel.shared.size > Device::maxSharedWithoutOptIn)
    reject("the kernel uses ", kernel.shared.size,
           " bytes of static shared memory; the limit is ",
           Device::maxSharedWithoutOptIn);

  Instruction exit;
  exit.flow = Flow::Exit;
  exit.line = line;
  exit.mnemonic = "ret";
  append(std::move(exit));
  kernel.findJoins();
}
