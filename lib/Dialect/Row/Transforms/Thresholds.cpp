//===- Thresholds.cpp - What the searches for a cutoff share --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Thresholds.h"

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

/// Masses are summed in fixed point, so that their order has no effect. The
/// largest vocabulary still fits in 63 bits.
static constexpr double kMassUnit = 0x1p40;

/// Turns sign and magnitude into two's complement, and back.
static Expr flipNegative(Expr bits) {
  return select(bits < 0, INT32_MIN - bits, bits);
}

Expr row::toKey(Expr value) {
  return flipNegative(value.bitcast(value.getBuilder().getI32Type()));
}

Expr row::fromKey(Expr key) {
  return flipNegative(key).bitcast(key.getBuilder().getF32Type());
}

int32_t row::countUnusedBits(ThresholdOp op) {
  if (!op.getKeys())
    return 0;
  auto narrow = cast<FloatType>(getElementTypeOrSelf(op.getKeys()));
  return 24 - narrow.getFPMantissaWidth();
}

Normalizer row::survey(ThresholdOp op, Expr logits, int64_t chunk) {
  if (op.getMeasure() == Measure::Mass)
    return sweepNormalizer(logits, chunk);
  kernel::Builder &b = logits.getBuilder();
  Expr peaks = row::sweepChunks(
      b, getLength(logits), chunk, [&](Expr start, int64_t length) {
        return Exprs{getCheckedPeak(slice(logits, start, length))};
      })[0];
  return {reduce(Combiner::Max, peaks), b.f32(1), peaks};
}

Goal::Goal(ThresholdOp op, Expr peak, Expr sum,
           function_ref<Expr(Expr)> findCountFloor)
    : isByMass(op.getMeasure() == Measure::Mass), peak(peak) {
  Expr wanted = peak.getBuilder().wrap(op.getGoal());
  if (!isByMass) {
    weight = wanted;
    floor = findCountFloor(wanted);
    return;
  }
  weight = wanted * sum * kMassUnit;
  // Those under the floor have less than 1 - P of the mass between them.
  floor = peak + log((1.0 - wanted) * sum * (0.99 / getLength(op.getLogits())));
  floor = max(floor, kLowest);
}

Expr Goal::weigh(Expr logit) const {
  return isByMass ? mass(logit, peak) * kMassUnit
                  : logit.getBuilder().constant(logit.getType(), 1.0);
}

Expr Goal::toKept(Expr total) const {
  return isByMass ? total * (1 / kMassUnit) : total;
}

Expr row::findLeastPeak(const Normalizer &row) {
  return max(reduce(Combiner::Max, row.chunkPeaks * -1.0) * -1.0, kLowest);
}
