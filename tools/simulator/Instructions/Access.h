//===- Access.h - What all memory instructions share ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_INSTRUCTIONS_ACCESS_H
#define SPEC_SIMULATOR_INSTRUCTIONS_ACCESS_H

#include "Machine/Block.h"
#include "Ptx/Decoder.h"

namespace spec::sim {

using Payloads = std::array<Payload, warpSize>;

/// The part of an instruction that says which bytes it touches.
struct Access {
  /// Each lane's address, which must not be poison.
  Lanes getAddresses(Warp &warp, LaneMask lanes) const;

  /// Checks and counts the access.
  Locations locate(Warp &warp, LaneMask lanes) const;

  Payloads load(Warp &warp, LaneMask lanes, Touch touch) const;

  /// Loads, into each lane's payload, just the bytes whose bits are set in its
  /// `usedBytes`. Only those need be valid, though all count as traffic.
  void loadPart(Warp &warp, LaneMask lanes, Touch touch, const Lanes &usedBytes,
                Payloads &payloads) const;

  Space space;
  Address address;
  unsigned size;
  Direction direction;
};

/// Lays `sources`, of `bytes` each, side by side in each lane's payload.
Payloads gatherPayloads(const Warp &warp, LaneMask lanes,
                        const std::vector<Operand> &sources, unsigned bytes);

/// Splits each lane's payload into `results`, which are elements of `type`.
void scatterPayloads(Warp &warp, LaneMask lanes, const Payloads &payloads,
                     const std::vector<Operand> &results, Type type);

} // namespace spec::sim

#endif // SPEC_SIMULATOR_INSTRUCTIONS_ACCESS_H
