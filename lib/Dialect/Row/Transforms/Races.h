//===- Races.h - The two levels of a draw ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_DIALECT_ROW_TRANSFORMS_RACES_H
#define SPEC_LIB_DIALECT_ROW_TRANSFORMS_RACES_H

#include "Sweeps.h"
#include "spec/Support/Random.h"

namespace mlir::row {

/// Returns the key of a `row.draw` or `row.sample`.
template <typename OpTy>
NoiseKey getKey(kernel::Builder &b, OpTy op) {
  return {b.wrap(op.getSeed()), b.wrap(op.getPosition()),
          b.wrap(op.getStream())};
}

/// Returns the exponential variate E of each contestant.
inline Expr getVariates(Expr ids, NoiseKey key, spec::RaceLevel level) {
  key.stream = key.stream | level;
  return ids.getBuilder().make<math::Log1pOp>(uniform(ids, key) * -1.0) * -1.0;
}

/// Runs one level of a race, and returns the best `weight / E` and its id.
inline std::pair<Expr, Expr> race(Expr weights, Expr ids, const NoiseKey &key,
                                  spec::RaceLevel level) {
  return argMax(weights / getVariates(ids, key, level), ids);
}

} // namespace mlir::row

#endif // SPEC_LIB_DIALECT_ROW_TRANSFORMS_RACES_H
