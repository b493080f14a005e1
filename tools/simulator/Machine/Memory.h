//===- Memory.h - Checked access to every state space -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_MACHINE_MEMORY_H
#define SPEC_SIMULATOR_MACHINE_MEMORY_H

#include "Machine/RaceDetector.h"

namespace spec::sim {

/// Where a space begins among generic addresses. No host pointer lies there.
constexpr uint64_t getWindow(Space space) {
  if (space == Space::Shared)
    return uint64_t(0xfffe) << 48;
  return space == Space::Local ? uint64_t(0xfffd) << 48 : 0;
}

constexpr Space getSpaceOf(uint64_t generic) {
  for (Space space : {Space::Shared, Space::Local})
    if (generic >> 48 == getWindow(space) >> 48)
      return space;
  return Space::Global;
}

/// The bytes that one lane moves, and which of their bits are poison.
struct Payload {
  static constexpr unsigned maxSize = 32;

  /// Starts as zeros. Its elements are aligned, so none straddles two words.
  struct Bytes {
    /// The element at `offset`, with whatever follows it in the high bits.
    uint64_t extract(unsigned offset) const {
      return words[offset / 8] >> offset % 8 * 8;
    }

    void insert(unsigned offset, unsigned size, uint64_t value) {
      uint64_t mask = lowBits(size * 8) << offset % 8 * 8;
      uint64_t &word = words[offset / 8];
      word = (word & ~mask) | (value << offset % 8 * 8 & mask);
    }

    uint64_t words[maxSize / 8] = {};
  };

  Bytes data, poison;
};

/// The valid and aligned target of one lane's access.
struct Location {
  Space space;
  /// Within `space`.
  uint64_t address;
  unsigned size;
  uint8_t *data;
  /// Null where poison is not kept bit by bit: for parameters and regions.
  uint8_t *poison;
  const Region *region;
  bool canRace;
};

using Locations = std::array<Location, warpSize>;

enum class Direction { Read, Write, ReadAndWrite };

class Memory {
public:
  Memory(const Launch &launch, RaceDetector &races,
         spec_sim_counters &counters);

  void startBlock();

  /// Checks the bounds and alignment of an access by `thread`.
  Location locate(unsigned thread, Space space, uint64_t address, unsigned size,
                  Direction direction);

  /// Counts the traffic and bank conflicts of one warp instruction.
  void count(const Locations &locations, LaneMask lanes, Direction direction);

  Payload load(unsigned thread, const Location &location, Touch touch);
  /// Global memory takes no poison; the caller must have ruled that out.
  void store(unsigned thread, const Location &location, const Payload &payload,
             Touch touch);

private:
  /// The storage of a space that has a Layout.
  struct Arena {
    Layout layout;
    std::vector<uint8_t> data, poison;
  };

  Arena &getArena(Space space);
  bool locateInRegion(Location &location, bool writes);
  bool locateInArena(Location &location, unsigned thread);
  void checkRaces(unsigned thread, const Location &location, Touch touch);
  std::string describe(const Location &location, bool writes);

  const Launch &launch;
  RaceDetector &races;
  spec_sim_counters &counters;
  Arena parameters, shared, local;
  /// Neighbouring lanes mostly fall into the same span.
  GlobalMemory::Span lastSpan;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_MACHINE_MEMORY_H
