//===- Costs.h - Learns what steps cost from those that run ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_SCHEDULER_COSTS_H
#define SPEC_ENGINE_SCHEDULER_COSTS_H

#include "Recipe.h"

#include <deque>
#include <map>

namespace spec::engine {

/// What `spec.schedule` takes.
struct CostCurve {
  /// For each number of drafts from 0.
  std::vector<float> steps;
  /// For one pass of the drafter.
  float level;
};

/// The times of recent steps, for batches of about one size. A step's rows are
/// its roots and its drafts, and each level of a tree counts as one draft.
class StepCosts {
public:
  /// `seconds` leaves out the drafter's time, in which it made `levels` levels.
  void record(int32_t rows, int32_t levels, double seconds, double drafting);

  /// Gives nothing until a plain step has been timed. A step may have twice the
  /// rows of the largest that has been, so a wrong hope costs little.
  /// `draftShare` is what a level is taken to cost until it has been timed, as
  /// a share of a plain step.
  std::optional<CostCurve> estimate(int32_t batch, int32_t drafts,
                                    const PassCost &target,
                                    double draftShare) const;

  /// Returns costs that no clock has decided.
  static CostCurve assume(int32_t batch, int32_t drafts, const PassCost &target,
                          double draftShare);

private:
  struct Run {
    int32_t size, rows;
    double seconds;
  };

  std::map<int32_t, Run> findKnown() const;

  std::deque<Run> runs;
  /// The best recent run of each size.
  std::map<int32_t, Run> known;
  /// When the drafter last ran, and its seconds for a level.
  std::deque<std::pair<int64_t, double>> levelTimes;
  int64_t now = 0;
};

/// All that has been learnt of one model with one drafter.
struct Costs {
  StepCosts &getFor(int32_t batch);

  std::map<int64_t, StepCosts> byBatch;
  /// What a token of a long prompt takes the target, or 0.
  double promptRowSeconds = 0;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_SCHEDULER_COSTS_H
