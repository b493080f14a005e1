//===- Estimator.h - The chance that each draft is accepted ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_SCHEDULER_ESTIMATOR_H
#define SPEC_ENGINE_SCHEDULER_ESTIMATOR_H

#include "Sequence.h"

namespace spec::engine {

/// Goes by earlier steps alone, so that a schedule on it is lossless for any
/// drafts.
class Estimator {
public:
  /// Returns the one that suits a drafter.
  static std::unique_ptr<Estimator> make(DrafterKind drafter, Parts &parts,
                                         int32_t depth);
  virtual ~Estimator() = default;

  /// Returns [B, depth].
  virtual std::vector<float> estimate(const Batch &batch) = 0;
  /// Follows a step that has added `counts` tokens to the sequences.
  virtual void observe(const Batch &batch, std::vector<int32_t> counts) = 0;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_SCHEDULER_ESTIMATOR_H
