//===- Launch.h - One launch of a kernel ------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_MACHINE_LAUNCH_H
#define SPEC_SIMULATOR_MACHINE_LAUNCH_H

#include "GlobalMemory.h"
#include "Kernel.h"

namespace spec::sim {

/// An order of the numbers below `size`, which takes no memory. With a seed of
/// 0 it is ascending.
class Permutation {
public:
  Permutation(uint64_t size, uint64_t seed);

  uint64_t operator[](uint64_t position) const {
    return (__uint128_t(position) * stride + start) % size;
  }

private:
  uint64_t size, start = 0, stride = 1;
};

struct Launch {
  /// Refuses what the real driver would refuse.
  void validate() const;

  /// Runs every block, and returns the counts of this launch.
  spec_sim_counters run(std::vector<Lanes> &registerStorage) const;

  std::string describeThread(uint64_t blockIndex, unsigned thread) const;

  const Kernel &kernel;
  const Settings &settings;
  GlobalMemory &global;
  Dim3 grid, block;
  unsigned dynamicSharedBytes;
  /// Points to the value of each parameter.
  void *const *arguments;
};

} // namespace spec::sim

#endif // SPEC_SIMULATOR_MACHINE_LAUNCH_H
