//===- Scheduler.h - Chooses each sequence's depth ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_SCHEDULER_SCHEDULER_H
#define SPEC_ENGINE_SCHEDULER_SCHEDULER_H

#include "Drafter/Drafter.h"
#include "Scheduler/Costs.h"
#include "Scheduler/Estimator.h"

namespace spec::engine {

/// Runs `spec.schedule` on the host, since the depths decide the shapes of the
/// step's calls.
class Scheduler {
public:
  /// With no `costs` to learn, it chooses the same steps in every run.
  Scheduler(const Recipe &recipe, Parts &parts, const Drafter &drafter,
            int32_t depth, std::shared_ptr<Costs> costs);

  bool learns() const { return costs != nullptr; }

  /// Lowers the depths to those that pay.
  void choose(const Batch &batch);
  /// Hears what a step has added to each sequence.
  void observe(const Batch &batch, std::vector<int32_t> counts) {
    estimator->observe(batch, std::move(counts));
  }
  /// Hears what a step took that read no prompt.
  void time(const Batch &batch, const Seconds &seconds);
  /// Hears what a step took whose pass read prompts.
  void timePrompts(int32_t rows, double seconds);

private:
  std::vector<int32_t> schedule(std::vector<float> &confidences,
                                CostCurve &curve, std::vector<int32_t> limits);
  bool dropLaggards(const Batch &batch, const std::vector<float> &confidences,
                    const CostCurve &curve, const std::vector<int32_t> &depths);

  const Recipe &recipe;
  const Part &part;
  const Drafter &drafter;
  int32_t depth;
  std::unique_ptr<Estimator> estimator;
  std::shared_ptr<Costs> costs;
  /// What the drafter reads in a pass, as a share of what the target does.
  double draftShare = 0;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_SCHEDULER_SCHEDULER_H
