//===- Thresholds.h - What the searches for a cutoff share ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_DIALECT_ROW_TRANSFORMS_THRESHOLDS_H
#define SPEC_LIB_DIALECT_ROW_TRANSFORMS_THRESHOLDS_H

#include "Sweeps.h"

namespace mlir::row {

inline constexpr double kLowest = std::numeric_limits<float>::lowest();

/// Keys are integers in the order of their floats. Both zeros have the key 0.
Expr toKey(Expr value);
Expr fromKey(Expr key);

/// Returns how many low bits are clear in every key of `op`.
int32_t countUnusedBits(ThresholdOp op);

/// Sweeps `logits` for what the goal of `op` needs. A count needs no sum, and
/// gets 1 for it.
Normalizer survey(ThresholdOp op, Expr logits, int64_t chunk);

/// What a `row.threshold` looks for, in the units of a histogram.
class Goal {
public:
  /// `findCountFloor` gives a logit that the wanted number of others reach.
  Goal(ThresholdOp op, Expr peak, Expr sum,
       function_ref<Expr(Expr wanted)> findCountFloor);

  Expr weigh(Expr logit) const;
  /// Turns a weight into the result `kept`.
  Expr toKept(Expr total) const;

  Expr weight;
  /// Logits under this are not kept, and need not enter a histogram.
  Expr floor;

private:
  bool isByMass;
  Expr peak;
};

/// Each chunk has a logit at or above this, the least of their peaks.
Expr findLeastPeak(const Normalizer &row);

} // namespace mlir::row

#endif // SPEC_LIB_DIALECT_ROW_TRANSFORMS_THRESHOLDS_H
