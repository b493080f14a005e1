//===- Counters.h - The cost of a warp's memory access ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_MACHINE_COUNTERS_H
#define SPEC_SIMULATOR_MACHINE_COUNTERS_H

#include "Machine/Memory.h"

namespace spec::sim {

/// The distinct bytes and sectors that `lanes` touch in global memory.
spec_sim_traffic countTraffic(const Locations &locations, LaneMask lanes,
                              Direction direction);

/// The extra passes that `lanes` need to get through shared memory's banks.
unsigned countBankConflicts(const Locations &locations, LaneMask lanes);

void operator+=(spec_sim_traffic &total, const spec_sim_traffic &part);
void operator+=(spec_sim_counters &total, const spec_sim_counters &part);

} // namespace spec::sim

#endif // SPEC_SIMULATOR_MACHINE_COUNTERS_H
