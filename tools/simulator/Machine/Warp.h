//===- Warp.h - Steps the lanes of a warp -----------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_MACHINE_WARP_H
#define SPEC_SIMULATOR_MACHINE_WARP_H

#include "Machine/AsyncCopies.h"
#include "Machine/RegisterFile.h"

namespace spec::sim {

class Block;

/// Lanes that a branch separates run one group at a time, and meet again at the
/// branch's post-dominator. As on hardware, that meeting is only a preference:
/// it gives way when the missing lanes are themselves waiting.
class Warp {
public:
  Warp(Block &block, const Kernel &kernel, unsigned index, Lanes *storage)
      : block(block), index(index), registers(kernel, storage), kernel(kernel) {
  }

  /// Returns to the start of the kernel, with the given lanes.
  void reset(LaneMask lanes);

  /// Runs up to `limit` instructions, and returns how many that were.
  uint64_t run(uint64_t limit);

  bool canRun() const { return live && !isAtBarrier; }
  /// The lanes that have not exited.
  LaneMask getLiveLanes() const { return live; }
  /// The running instruction, or else the one that ran last.
  const Instruction &getInstruction() const { return *current; }
  unsigned getThread(unsigned lane) const { return index * warpSize + lane; }

  Block &block;
  const unsigned index;
  RegisterFile registers;
  AsyncCopies asyncCopies;
  bool isAtBarrier = false;

private:
  struct Join {
    uint32_t pc;
    LaneMask lanes;
  };

  void step();
  LaneMask evaluateGuard();
  void execute(LaneMask lanes);
  void branch(LaneMask taken);
  void synchronize(LaneMask arrived);

  void moveTo(uint32_t next);
  /// Takes `lanes` out of the active group, to resume at `next`.
  void park(LaneMask lanes, uint32_t next);
  LaneMask lanesParkedAt(uint32_t where) const;
  void chooseActiveLanes();
  LaneMask findLanesHeldAtJoins();
  bool releaseWarpBarrier();
  [[noreturn]] void reportDeadlock();

  const Kernel &kernel;
  const Instruction *current = nullptr;
  /// Where the active lanes are.
  uint32_t pc = 0;
  LaneMask live = 0;
  LaneMask active = 0;
  /// The parked lanes whose instruction waits for other lanes.
  LaneMask waiting = 0;
  std::array<uint32_t, warpSize> parkedAt = {};
  std::vector<Join> joins;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_MACHINE_WARP_H
