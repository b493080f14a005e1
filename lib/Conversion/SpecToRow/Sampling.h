//===- Sampling.h - What drafting and accepting share ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOROW_SAMPLING_H
#define SPEC_LIB_CONVERSION_SPECTOROW_SAMPLING_H

#include "ProcessedLogits.h"
#include "spec/Support/Random.h"

namespace mlir::spec {

/// A request's source of noise.
class Noise {
public:
  Noise(Request &request, Value seeds, Value positions);
  Noise(Expr seed, Expr position)
      : seed(seed.toI64()), position(position.toI64()) {}

  /// The noise of `slot` in the step that starts `ahead` tokens later.
  row::NoiseKey getKey(Purpose purpose, kernel::Term slot,
                       kernel::Term ahead = 0);

private:
  Expr seed, position;
};

/// A token, which is meaningful only if `status` is 0.
struct Choice {
  Expr token, status;

  auto tie() { return std::tie(token, status); }
};

Choice chooseGreedily(Expr logits);
/// The same for a row whose processors make it greedy.
Choice chooseGreedily(ProcessedLogits &logits, Expr row);
Choice chooseAtRandom(Expr logits, const row::NoiseKey &key);
/// Draws a token from `residual`, whose weights are those of `p` less
/// something, or from `p` where rounding has left it no mass.
Expr chooseFromResidual(Expr residual, Expr p, const row::NoiseKey &key);

/// The status of a row of logits with this peak.
Expr getRowStatus(Expr peak);

/// Returns the log-softmax of `logit`, given its row's complete summary.
Expr getLogprob(Expr logit, const Summary &summary);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOROW_SAMPLING_H
