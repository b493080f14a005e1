//===- Block.h - Runs the blocks of a launch --------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_MACHINE_BLOCK_H
#define SPEC_SIMULATOR_MACHINE_BLOCK_H

#include "Machine/Memory.h"
#include "Machine/Warp.h"

namespace spec::sim {

/// A warp's arrival at a barrier of its block.
struct Arrival {
  unsigned barrier = 0;
  /// The threads that take part, if not all do.
  std::optional<unsigned> threads;
  /// Whether all warps must arrive by the same instruction.
  bool isAligned = true;
  bool waits = true;
  /// The number of lanes whose predicate holds, for `bar.red`.
  unsigned votes = 0;
  /// Called on release with the sums of all arrivals' votes and threads.
  std::function<void(unsigned votes, unsigned threads)> onRelease;
};

/// Holds the state of the one block that is running.
class Block {
public:
  static constexpr unsigned barrierCount = 16;

  /// `storage` is kept between launches, to spare them the page faults.
  Block(const Launch &launch, std::vector<Lanes> &storage);

  /// Runs the block with the given index in the grid to its end.
  void run(uint64_t index);

  void arrive(Warp &warp, Arrival arrival);

  const Launch &launch;
  spec_sim_counters counters = {};
  RaceDetector races;
  Memory memory;

private:
  struct Barrier {
    std::vector<std::pair<Warp *, Arrival>> arrivals;
    const Instruction *firstInstruction = nullptr;
    unsigned threads = 0;
    RaceDetector::Clock clock = {};
  };

  void resetWarp(Warp &warp);
  uint64_t runWarp(Warp &warp, uint64_t limit);
  void release(Barrier &barrier);
  void requireBarriersIdle() const;
  [[noreturn]] void failAt(const Warp &warp, const Fault &fault) const;

  std::vector<Warp> warps;
  std::array<Barrier, barrierCount> barriers;
  uint64_t blockIndex = 0;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_MACHINE_BLOCK_H
