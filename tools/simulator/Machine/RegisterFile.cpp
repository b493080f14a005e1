//===- RegisterFile.cpp - The registers of a warp -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Machine/RegisterFile.h"

#include "Error.h"

#include <algorithm>

using namespace spec::sim;

void RegisterFile::poisonAll() {
  std::fill(states.begin(), states.end(), State());
}

LaneMask RegisterFile::readCondition(Operand predicate) const {
  const Lanes &value = read(predicate);
  LaneMask holds = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    holds |= LaneMask(value[lane] & 1) << lane;
  return predicate.isNegated ? ~holds : holds;
}

Poison RegisterFile::getPoison(Operand operand) const {
  Poison poison;
  if (!mayBePoisoned(operand))
    return poison;
  const State &state = states[operand.index];
  poison.origin = state.origin;
  uint64_t readBits = lowBits(operand.bits);
  for (unsigned lane : EachLane(state.poisoned & ~state.partlyPoisoned))
    poison.set(lane, readBits);
  for (unsigned lane : EachLane(state.poisoned & state.partlyPoisoned))
    poison.set(lane, partialPoison.at(operand.index)[lane] & readBits);
  return poison;
}

void RegisterFile::checkPoison(const Poison &poison, LaneMask lanes,
                               const char *use) const {
  if (LaneMask found = poison.getLanes() & lanes)
    fault(Status::LaunchFailed, firstLane(found), "poison reaches ", use,
          "; it stems from an undefined value that line ",
          poison.origin ? poison.origin : line, " read");
}

void RegisterFile::write(Operand result, LaneMask lanes, const Lanes &value) {
  Lanes &stored = values[result.index];
  if (lanes == allLanes)
    stored = value;
  else
    for (unsigned lane : EachLane(lanes))
      stored[lane] = value[lane];
  states[result.index].poisoned &= ~lanes;
}

void RegisterFile::write(Operand result, LaneMask lanes, const Lanes &value,
                         const Poison &poison) {
  write(result, lanes, value);
  State &state = states[result.index];
  uint64_t allBits = lowBits(result.bits);
  for (unsigned lane : EachLane(poison.getLanes() & lanes)) {
    uint64_t bits = poison[lane] & allBits;
    if (!bits)
      continue;
    state.origin = poison.origin ? poison.origin : line;
    state.poisoned |= laneBit(lane);
    state.partlyPoisoned &= ~laneBit(lane);
    if (bits != allBits) {
      state.partlyPoisoned |= laneBit(lane);
      partialPoison[result.index][lane] = bits;
    }
  }
}
