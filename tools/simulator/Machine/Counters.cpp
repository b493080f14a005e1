//===- Counters.cpp - The cost of a warp's memory access ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Machine/Counters.h"

#include <algorithm>

using namespace spec::sim;

/// Puts the distinct addresses of `lanes` in order, and returns their number.
static unsigned collectAddresses(const Locations &locations, LaneMask lanes,
                                 Lanes &addresses) {
  auto end = addresses.begin();
  for (unsigned lane : EachLane(lanes))
    *end++ = locations[lane].address;
  if (!std::is_sorted(addresses.begin(), end))
    std::sort(addresses.begin(), end);
  return std::unique(addresses.begin(), end) - addresses.begin();
}

spec_sim_traffic spec::sim::countTraffic(const Locations &locations,
                                         LaneMask lanes, Direction direction) {
  constexpr unsigned sectorSize = 32;
  Lanes addresses;
  uint64_t count = collectAddresses(locations, lanes, addresses);
  uint64_t bytes = count * locations[firstLane(lanes)].size;
  // An aligned access never straddles two sectors.
  uint64_t sectors = 1;
  for (unsigned index = 1; index < count; ++index)
    sectors +=
        addresses[index] / sectorSize != addresses[index - 1] / sectorSize;

  spec_sim_traffic traffic = {};
  if (direction != Direction::Write) {
    traffic.bytes_read = bytes;
    traffic.sectors_read = sectors;
  }
  if (direction != Direction::Read) {
    traffic.bytes_written = bytes;
    traffic.sectors_written = sectors;
  }
  return traffic;
}

unsigned spec::sim::countBankConflicts(const Locations &locations,
                                       LaneMask lanes) {
  constexpr unsigned bankCount = 32, bankWidth = 4;
  // One pass serves 128 bytes, so wide accesses go by half or quarter warps.
  unsigned size = std::max(locations[firstLane(lanes)].size, bankWidth);
  unsigned lanesPerPass = bankCount * bankWidth / size;

  unsigned conflicts = 0;
  for (unsigned first = 0; first < warpSize; first += lanesPerPass) {
    Lanes addresses;
    unsigned count = collectAddresses(
        locations, lanes & lowBits(lanesPerPass) << first, addresses);
    // Aligned accesses that share any bank share their first one.
    std::array<unsigned, bankCount> words = {};
    unsigned passes = 1;
    for (unsigned index = 0; index < count; ++index) {
      uint64_t word = addresses[index] / bankWidth;
      if (!index || word != addresses[index - 1] / bankWidth)
        passes = std::max(passes, ++words[word % bankCount]);
    }
    conflicts += passes - 1;
  }
  return conflicts;
}

void spec::sim::operator+=(spec_sim_traffic &total,
                           const spec_sim_traffic &part) {
  total.bytes_read += part.bytes_read;
  total.bytes_written += part.bytes_written;
  total.sectors_read += part.sectors_read;
  total.sectors_written += part.sectors_written;
}

void spec::sim::operator+=(spec_sim_counters &total,
                           const spec_sim_counters &part) {
  total.launches += part.launches;
  total.blocks += part.blocks;
  total.instructions += part.instructions;
  total.global += part.global;
  total.bank_conflicts += part.bank_conflicts;
  total.barriers += part.barriers;
  total.mma += part.mma;
}
