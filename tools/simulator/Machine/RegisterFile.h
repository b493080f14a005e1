//===- RegisterFile.h - The registers of a warp -----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_MACHINE_REGISTERFILE_H
#define SPEC_SIMULATOR_MACHINE_REGISTERFILE_H

#include "Kernel.h"

#include <unordered_map>

namespace spec::sim {

/// Which bits of a value are undefined, in each lane.
class Poison {
public:
  // Not defaulted, so that `Poison()` does not spend time on zeroing `bits`.
  Poison() {}

  uint64_t operator[](unsigned lane) const {
    return hasLane(lanes, lane) ? bits[lane] : 0;
  }

  LaneMask getLanes() const { return lanes; }

  void set(unsigned lane, uint64_t undefined) {
    bits[lane] = undefined;
    lanes = undefined ? lanes | laneBit(lane) : lanes & ~laneBit(lane);
  }

  /// Makes the whole value undefined in `where`.
  void fill(LaneMask where) {
    for (unsigned lane : EachLane(where))
      set(lane, ~uint64_t(0));
  }

  /// The PTX line that first read the poison, or 0 for the running one.
  unsigned origin = 0;

private:
  LaneMask lanes = 0;
  Lanes bits;
};

class RegisterFile {
public:
  /// `values` has room for the kernel's registers.
  RegisterFile(const Kernel &kernel, Lanes *values)
      : constants(kernel.constants.data()), values(values),
        states(kernel.registerCount) {}

  void poisonAll();

  /// Tells which line is running, for tracing poison to its origin.
  void setLine(unsigned number) { line = number; }

  const Lanes &read(Operand operand) const {
    return (operand.isConstant ? constants : values)[operand.index];
  }

  /// The lanes in which a predicate holds.
  LaneMask readCondition(Operand predicate) const;

  /// A quick test that covers the whole register, however much of it is read.
  LaneMask mayBePoisoned(Operand operand) const {
    return operand.isConstant ? 0 : states[operand.index].poisoned;
  }

  Poison getPoison(Operand operand) const;

  /// Faults if `operand`, which serves as `use`, is poison in any of `lanes`.
  void requireDefined(Operand operand, LaneMask lanes, const char *use) const {
    if (mayBePoisoned(operand) & lanes)
      checkPoison(getPoison(operand), lanes, use);
  }

  const Lanes &readDefined(Operand operand, LaneMask lanes,
                           const char *use) const {
    requireDefined(operand, lanes, use);
    return read(operand);
  }

  void write(Operand result, LaneMask lanes, const Lanes &value);
  void write(Operand result, LaneMask lanes, const Lanes &value,
             const Poison &poison);

private:
  struct State {
    LaneMask poisoned = allLanes;
    /// The poisoned lanes in which only the bits in `partialPoison` are.
    LaneMask partlyPoisoned = 0;
    unsigned origin = 0;
  };

  void checkPoison(const Poison &poison, LaneMask lanes, const char *use) const;

  const Lanes *constants;
  Lanes *values;
  std::vector<State> states;
  std::unordered_map<uint32_t, Lanes> partialPoison;
  unsigned line = 0;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_MACHINE_REGISTERFILE_H
