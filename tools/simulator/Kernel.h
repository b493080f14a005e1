//===- Kernel.h - A decoded kernel ------------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_KERNEL_H
#define SPEC_SIMULATOR_KERNEL_H

#include "Bits.h"
#include "Device.h"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace spec::sim {

class Warp;

enum class Space { Generic, Global, Constant, Shared, Local, Parameter };

/// A register, or an entry of the kernel's constant pool.
struct Operand {
  /// The same operand, of which only the low `count` bits are read.
  Operand truncated(unsigned count) const {
    Operand narrow = *this;
    narrow.bits = count;
    return narrow;
  }

  uint32_t index = 0;
  uint8_t bits = 0;
  bool isConstant = false;
  /// A predicate that is written `!p`.
  bool isNegated = false;
};

/// Applies an instruction to some lanes of a warp.
using Action = std::function<void(Warp &, LaneMask)>;

/// How an instruction bears on which lanes run next.
enum class Flow : uint8_t {
  /// Continues with the next instruction, having only written registers.
  Pure,
  /// Continues with the next instruction.
  Effect,
  Branch,
  Exit,
  // The rest wait until all their `members` have arrived or exited.
  Collective,
  /// Unlike a Collective, it also meets lanes at other warp barriers.
  WarpBarrier,
  BlockBarrier,
};

struct Instruction {
  static constexpr uint32_t noJoin = ~uint32_t(0);

  bool waitsForMembers() const { return flow >= Flow::Collective; }

  std::vector<Action> actions;
  Flow flow = Flow::Pure;
  /// Whether a branch can lead here, so that diverged lanes may meet.
  bool isBranchTarget = false;
  std::optional<Operand> guard;
  Operand members;
  uint32_t target = 0;
  /// Where lanes that this branch separates are certain to meet again.
  uint32_t join = noJoin;
  unsigned line = 0;
  std::vector<Operand> results;
  std::string mnemonic;
};

/// The variables of the shared, local or parameter space. Their addresses lie
/// far apart, so an overrun of one does not land in the next, and are aligned
/// no better than was declared.
struct Layout {
  static constexpr uint64_t spacing = 1 << 20;

  struct Variable {
    std::string name;
    uint64_t address;
    /// Its place in the space's densely packed storage.
    uint64_t offset;
    uint64_t size;
  };

  /// Returns the address of the new variable.
  uint64_t add(std::string name, uint64_t bytes, uint64_t alignment);

  /// The variable that `address` points into or near, if any.
  const Variable *findNear(uint64_t address) const {
    uint64_t index = (address + spacing / 4) / spacing - 1;
    return index < variables.size() ? &variables[index] : nullptr;
  }

  std::vector<Variable> variables;
  uint64_t size = 0;
};

/// Where a thread is in a launch, as the special registers tell it.
struct ThreadPosition {
  Dim3 grid, blockIndex, block, threadIndex;
  unsigned lane;
  unsigned dynamicSharedBytes;
};

struct SpecialRegister {
  Operand operand;
  uint32_t (*getValue)(const ThreadPosition &);
};

struct Kernel {
  /// Sets `join` and `isBranchTarget` throughout `code`.
  void findJoins();

  std::string name;
  /// Ends with an unconditional Exit.
  std::vector<Instruction> code;
  std::vector<Lanes> constants;
  uint32_t registerCount = 0;
  std::vector<SpecialRegister> specialRegisters;

  Layout parameters, shared, local;
  /// The index in `shared` of the variable whose size the launch gives.
  std::optional<size_t> dynamicShared;

  std::optional<Dim3> maxThreads, requiredThreads;
  /// The limit that cuFuncSetAttribute has set, if it has.
  std::optional<unsigned> maxDynamicSharedBytes;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_KERNEL_H
