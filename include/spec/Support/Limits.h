//===- Limits.h - Limits and constants of the contract --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SUPPORT_LIMITS_H
#define SPEC_SUPPORT_LIMITS_H

#include <cstdint>

namespace mlir::spec {

/// The newest version of the dialect's syntax.
inline constexpr int64_t kSourceVersion = 1;

/// Bounds the partial results of a row, which a CPU kernel keeps on its stack.
inline constexpr int64_t kMaxVocabulary = int64_t{1} << 22;

inline constexpr int64_t kMaxDrafts = 1024;

/// Every rank merges the partial results of all, in turn.
inline constexpr int64_t kMaxRanks = 1024;

/// Ranking takes time in the square of this.
inline constexpr int64_t kMaxCandidates = 4096;

inline constexpr int64_t kMaxNgram = 1024;

/// A GPU's warp keeps its rows' queries and sums in registers.
inline constexpr int64_t kMaxHeadSize = 256;

/// Each cache's address is a kernel parameter, of which a GPU takes 512.
inline constexpr int64_t kMaxCaches = 384;
/// A recurrent layer has three such buffers.
inline constexpr int64_t kMaxRecurrentLayers = kMaxCaches / 3;

/// A convolution's taps are unrolled.
inline constexpr int64_t kMaxTaps = 8;

/// Offsets within a panel of weights, and within a block of rows, are i32s.
inline constexpr int64_t kMaxInputs = int64_t{1} << 20;

/// The rows that one pass over packed weights serves. A GPU's shared memory
/// holds their inputs and their sums.
inline constexpr int64_t kMaxLinearRows = 64;

/// Positions are i32s, with room for a tree and a last tile.
inline constexpr int64_t kMaxContext = int64_t{1} << 30;

/// `spec.top_confidence` keeps a tally for each of so many bins.
inline constexpr int64_t kConfidenceBins = 16;

/// A tally's prior counts as so many drafts.
inline constexpr double kPriorWeight = 2;

/// Siblings drawn without replacement are ignored once less of q than this is
/// left, as f32 masses could no longer give their law.
inline constexpr double kMinRemainingMass = 0x1p-40;

/// Smaller temperatures are greedy, since scaled logits could overflow f32.
inline constexpr float kMinTemperature = 1e-20F;

/// A row of draft probabilities whose sum is this near to 1 is taken as it is:
/// an f32 sum cannot tell it from a normalised one.
inline constexpr double kProbabilitySumSlack = 0x1p-21;

/// The sum of a row of draft probabilities is within this factor of 1.
inline constexpr double kProbabilitySumRange = 0x1p20;

} // namespace mlir::spec

#endif // SPEC_SUPPORT_LIMITS_H
