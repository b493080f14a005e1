//===- Bits.h - Bit manipulation and sets of lanes --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SIMULATOR_BITS_H
#define SPEC_SIMULATOR_BITS_H

#include <array>
#include <cstdint>
#include <cstring>

namespace spec::sim {

constexpr unsigned warpSize = 32;
constexpr unsigned maxWarpsPerBlock = 32;

/// One bit per lane of a warp.
using LaneMask = uint32_t;
constexpr LaneMask allLanes = ~LaneMask(0);

/// One value per lane. Bits above the width of the value's type mean nothing.
using Lanes = std::array<uint64_t, warpSize>;

constexpr uint64_t lowBits(unsigned count) {
  return count >= 64 ? ~uint64_t(0) : (uint64_t(1) << count) - 1;
}

constexpr LaneMask laneBit(unsigned lane) { return LaneMask(1) << lane; }
constexpr bool hasLane(LaneMask lanes, unsigned lane) {
  return lanes >> lane & 1;
}
inline unsigned firstLane(LaneMask lanes) { return __builtin_ctz(lanes); }
inline unsigned countOnes(uint64_t bits) { return __builtin_popcountll(bits); }

/// The number of bits up to and including the highest one that is set.
inline unsigned bitWidth(uint64_t bits) {
  return bits ? 64 - __builtin_clzll(bits) : 0;
}

/// Iterates over the lanes of a mask in ascending order.
class EachLane {
public:
  explicit EachLane(LaneMask lanes) : rest(lanes) {}

  EachLane begin() const { return *this; }
  static EachLane end() { return EachLane(0); }
  unsigned operator*() const { return firstLane(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator!=(EachLane other) const { return rest != other.rest; }

private:
  LaneMask rest;
};

/// The members of `lanes` that satisfy `predicate`.
template <typename Predicate>
LaneMask lanesWhere(LaneMask lanes, Predicate predicate) {
  LaneMask found = 0;
  for (unsigned lane : EachLane(lanes))
    found |= LaneMask(bool(predicate(lane))) << lane;
  return found;
}

inline Lanes broadcast(uint64_t value) {
  Lanes lanes;
  lanes.fill(value);
  return lanes;
}

template <typename To, typename From>
To bitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof(To));
  return to;
}

/// Scrambles a word, identically on every host.
constexpr uint64_t scramble(uint64_t bits) {
  for (int round = 0; round < 3; ++round) {
    bits = (bits + 1) * 0x9e3779b97f4a7c15;
    bits ^= bits >> 31;
  }
  return bits;
}

} // namespace spec::sim

#endif // SPEC_SIMULATOR_BITS_H
