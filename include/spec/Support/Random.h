//===- Random.h - The definition of the random numbers --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Every random number is one block of Philox4x32-10:
//
//   key     = the request's 64-bit seed, low word first
//   counter = (id, stream, low word of the position, high word)
//   stream  = slot << 8 | purpose << 4 | level
//
// The first two output words, high word first and with the lowest bit set, are
// a 64-bit fraction u. Seeded output depends on all of this, so it must not
// change. It is all that the lowerings and the reference interpreter share.
//
//   Draw                                      Position     Slot
//   Draft token i                             The step's   i
//   Rejection's or traversal's test of it     The step's   i
//   Target-only's test at a node              The step's   The node's row
//   The final token under those three rules   The step's   The path's last row
//   Each token under match                    Its own      0
//
// A draw is a race, in which a contestant's score is its mass over an
// exponential variate. Unlike an inverse CDF, it seldom changes its winner when
// the logits change slightly. Its two levels take a hundredth of the noise that
// a race among all tokens would.

#ifndef SPEC_SUPPORT_RANDOM_H
#define SPEC_SUPPORT_RANDOM_H

#include <cstdint>

namespace mlir::spec {

inline constexpr int kPhiloxRounds = 10;
inline constexpr uint32_t kPhiloxMultipliers[2] = {0xD2511F53, 0xCD9E8D57};
inline constexpr uint32_t kPhiloxKeySteps[2] = {0x9E3779B9, 0xBB67AE85};

/// u is cut off here, at the largest f32 under 1.
inline constexpr double kMaxUniform = 1.0 - 0x1p-24;

/// A draw is a race between blocks of this many ids, then within the winner.
inline constexpr int64_t kRaceBlockSize = 128;

/// The fields of a stream. Each is already shifted into place.
inline constexpr int32_t kSlotStride = 1 << 8;
enum Purpose : int32_t { kDraft = 0x00, kAcceptTest = 0x10, kEmit = 0x20 };
enum RaceLevel : int32_t { kBlockRace = 0, kTokenRace = 1 };

} // namespace mlir::spec

#endif // SPEC_SUPPORT_RANDOM_H
