//===- Block.cpp - Runs the blocks of a launch ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Machine/Block.h"

#include "Error.h"

#include <algorithm>

using namespace spec::sim;

Block::Block(const Launch &launch, std::vector<Lanes> &storage)
    : launch(launch), races(launch), memory(launch, races, counters) {
  size_t warpCount = (launch.block.volume() + warpSize - 1) / warpSize;
  size_t registerCount = launch.kernel.registerCount;
  storage.resize(std::max(storage.size(), warpCount * registerCount));
  warps.reserve(warpCount);
  for (unsigned index = 0; index < warpCount; ++index)
    warps.emplace_back(*this, launch.kernel, index,
                       storage.data() + index * registerCount);
}

void Block::resetWarp(Warp &warp) {
  auto lanes = LaneMask(lowBits(launch.block.volume() - warp.getThread(0)));
  warp.reset(lanes);

  ThreadPosition position = {
      launch.grid, launch.grid.pointAt(blockIndex), launch.block, {},
      0,           launch.dynamicSharedBytes};
  std::array<Dim3, warpSize> threads;
  for (unsigned lane : EachLane(lanes))
    threads[lane] = launch.block.pointAt(warp.getThread(lane));
  for (const SpecialRegister &special : launch.kernel.specialRegisters) {
    Lanes values;
    for (position.lane = 0; position.lane < warpSize; ++position.lane) {
      position.threadIndex = threads[position.lane];
      values[position.lane] = special.getValue(position);
    }
    warp.registers.write(special.operand, lanes, values);
  }
}

void Block::run(uint64_t index) {
  // Warps take turns, so that one can spin on what another will write.
  constexpr uint64_t maxTurn = 4096;

  blockIndex = index;
  races.startBlock(index);
  memory.startBlock();
  for (Warp &warp : warps)
    resetWarp(warp);

  const Settings &settings = launch.settings;
  uint64_t seed = settings.orderSeed;
  uint64_t steps = 0;
  for (bool progressed = true; progressed;) {
    progressed = false;
    seed = seed ? scramble(seed + index) : 0;
    Permutation order(warps.size(), seed);
    for (size_t turn = 0; turn < warps.size(); ++turn) {
      Warp &warp = warps[order[turn]];
      if (!warp.canRun())
        continue;
      if (steps == settings.maxStepsPerBlock)
        failAt(warp,
               Fault(Status::LaunchTimeout, firstLane(warp.getLiveLanes()),
                     concat("the block has not ended after ", steps,
                            " warp instructions; if it should take longer, "
                            "raise SPEC_SIM_MAX_STEPS")));
      uint64_t length = seed ? maxTurn >> scramble(seed + turn) % 10 : maxTurn;
      steps +=
          runWarp(warp, std::min(length, settings.maxStepsPerBlock - steps));
      progressed = true;
    }
  }
  requireBarriersIdle();
  counters.instructions += steps;
  ++counters.blocks;
}

uint64_t Block::runWarp(Warp &warp, uint64_t limit) {
  try {
    return warp.run(limit);
  } catch (const Fault &fault) {
    failAt(warp, fault);
  }
}

void Block::failAt(const Warp &warp, const Fault &fault) const {
  const Instruction &instruction = warp.getInstruction();
  fail(fault.status, "kernel '", launch.kernel.name, "', PTX line ",
       instruction.line, " (", instruction.mnemonic, "), ",
       launch.describeThread(blockIndex, warp.getThread(fault.lane)), ": ",
       fault.what());
}

//===----------------------------------------------------------------------===//
// Barriers
//===----------------------------------------------------------------------===//

void Block::arrive(Warp &warp, Arrival arrival) {
  Barrier &barrier = barriers[arrival.barrier];
  unsigned lane = firstLane(warp.getLiveLanes());
  if (barrier.arrivals.empty())
    barrier.firstInstruction = &warp.getInstruction();
  else if (arrival.threads != barrier.arrivals.front().second.threads ||
           (arrival.isAligned && !arrival.threads &&
            barrier.firstInstruction != &warp.getInstruction()))
    fault(Status::IllegalInstruction, lane,
          "divergent barrier: other warps reached barrier ", arrival.barrier,
          " on line ", barrier.firstInstruction->line);

  // An explicit count is in whole warps.
  barrier.threads +=
      arrival.threads ? warpSize : countOnes(warp.getLiveLanes());
  races.arrive(warp.index, barrier.clock);
  warp.isAtBarrier = arrival.waits;
  unsigned expected = arrival.threads.value_or(launch.block.volume());
  barrier.arrivals.emplace_back(&warp, std::move(arrival));
  if (barrier.threads == expected)
    release(barrier);
}

void Block::release(Barrier &barrier) {
  unsigned votes = 0, voters = 0;
  for (const auto &[warp, arrival] : barrier.arrivals) {
    votes += arrival.votes;
    voters += countOnes(warp->getLiveLanes());
  }
  for (const auto &[warp, arrival] : barrier.arrivals) {
    if (!arrival.waits)
      continue;
    races.depart(warp->index, barrier.clock);
    warp->isAtBarrier = false;
    if (arrival.onRelease)
      arrival.onRelease(votes, voters);
  }
  barrier.arrivals.clear();
  barrier.threads = 0;
  ++counters.barriers;
}

void Block::requireBarriersIdle() const {
  for (const Barrier &barrier : barriers) {
    if (barrier.arrivals.empty())
      continue;
    const auto &[warp, arrival] = barrier.arrivals.front();
    LaneMask live = warp->getLiveLanes();
    failAt(*warp,
           Fault(Status::IllegalInstruction, live ? firstLane(live) : 0,
                 concat("divergent barrier: only ", barrier.threads, " of ",
                        arrival.threads.value_or(launch.block.volume()),
                        " threads reach barrier ", arrival.barrier)));
  }
}
