//===- Limits.h - Limits and constants of the contract --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SUPPORT_LIMITS_H
#define SPEC_SUPPORT_LIMITS_H

#include <cstdint>

namespace mlir::spec {

// The integers are in Limits.td, since ops and Python need them too.
#include "spec/Support/Limits.h.inc"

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

/// The greatest angle, in radians, of which kernels find a sine and a cosine.
inline constexpr double kMaxAngle = 0x1p40;

} // namespace mlir::spec

#endif // SPEC_SUPPORT_LIMITS_H
