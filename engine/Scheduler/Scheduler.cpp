//===- Scheduler.cpp - Chooses each sequence's depth ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Scheduler/Scheduler.h"

using namespace spec::engine;

/// A text is taken to go on for at least so many tokens, if it has the room.
constexpr int32_t kHorizon = 64;
/// A draft model's usual pass covers about so many tokens that it has not seen.
constexpr int32_t kFreeBacklog = 3;
/// A pass over so many tokens is taken to be bound by arithmetic, and a shorter
/// one by the weights.
constexpr size_t kRowsOfAStep = 8;
/// Fewer rows say little of what a row of a prompt costs.
constexpr int32_t kRowsOfAPrompt = 64;

Scheduler::Scheduler(const Recipe &recipe, Parts &parts, const Drafter &drafter,
                     int32_t depth, std::shared_ptr<Costs> costs)
    : recipe(recipe), part(parts.get("host.schedule")), drafter(drafter),
      depth(depth), estimator(Estimator::make(recipe.drafter, parts, depth)),
      costs(std::move(costs)) {
  if (recipe.draft)
    draftShare = recipe.draft->cost.getWeightBytes() /
                 std::max(1.0, recipe.target.cost.getWeightBytes());
}

std::vector<int32_t> Scheduler::schedule(std::vector<float> &confidences,
                                         CostCurve &curve,
                                         std::vector<int32_t> limits) {
  int64_t size = limits.size();
  std::vector<int32_t> depths(size), offsets(size + 1), status(size);
  int32_t best = 0;
  part.runOnHost(
      {{"confidences", Tensor::view(confidences.data(), {size, depth})},
       {"step_cost", Tensor::view(curve.steps.data(), {size * depth + 1})},
       {"draft_cost", Tensor::scalar(curve.level)},
       {"limits", Tensor::view(limits.data(), {size})},
       {"depths", Tensor::view(depths.data(), {size})},
       {"row_offsets", Tensor::view(offsets.data(), {size + 1})},
       {"best", Tensor::view(&best, {1})},
       {"status", Tensor::view(status.data(), {size})}});
  return depths;
}

/// Returns the tokens within which a draft model must pay for catching up. A
/// text may end at any time, and a long one is likely to go on as long again.
static double findHorizon(const Sequence &sequence) {
  int32_t room = sequence.getRoom(),
          made = sequence.request.maxNewTokens - room;
  return std::min<double>(room / 2.0, std::max(kHorizon, made));
}

/// Gives depth 0 to the sequences that cost a draft model more to read than
/// drafts would save. Returns whether `depths` has drafts for any of those.
bool Scheduler::dropLaggards(const Batch &batch,
                             const std::vector<float> &confidences,
                             const CostCurve &curve,
                             const std::vector<int32_t> &depths) {
  double tokens = batch.size(), plain = curve.steps[0];
  int32_t drafts = 0, deepest = 0;
  for (size_t b = 0; b < batch.size(); ++b) {
    double survival = 1;
    for (int32_t slot = 0; slot < depths[b]; ++slot)
      tokens += survival *= confidences[b * depth + slot];
    drafts += depths[b];
    deepest = std::max(deepest, depths[b]);
  }
  double gain = plain / batch.size() -
                (curve.steps[drafts] + curve.level * deepest) / tokens;
  // Reading a token costs the drafter its share of what that costs the target.
  double rowCost = costs->promptRowSeconds
                       ? costs->promptRowSeconds
                       : plain / std::max(kRowsOfAStep, batch.size());
  rowCost *= recipe.draft->cost.flopsPerRow /
             std::max(1.0, recipe.target.cost.flopsPerRow);

  bool isChanged = false;
  for (size_t b = 0; b < batch.size(); ++b) {
    Sequence &own = *batch[b];
    if ((drafter.getBacklog(own) - kFreeBacklog) * rowCost >
        gain * findHorizon(own)) {
      own.depth = 0;
      isChanged |= depths[b] != 0;
    }
  }
  return isChanged;
}

void Scheduler::choose(const Batch &batch) {
  auto getDepth = [](const Sequence *own) { return own->depth; };
  if (std::none_of(batch.begin(), batch.end(), getDepth))
    return;
  int32_t size = batch.size();
  const PassCost &target = recipe.target.cost;
  std::optional<CostCurve> curve =
      costs
          ? costs->getFor(size).estimate(size, size * depth, target, draftShare)
          : StepCosts::assume(size, size * depth, target, draftShare);
  std::vector<int32_t> depths(size);
  if (curve) {
    std::vector<float> confidences = estimator->estimate(batch);
    depths = schedule(confidences, *curve, collect(batch, getDepth));
    // A backlog depends on what is cached, which must not decide fixed steps.
    if (costs && recipe.draft &&
        dropLaggards(batch, confidences, *curve, depths))
      depths = schedule(confidences, *curve, collect(batch, getDepth));
  }
  for (int32_t b = 0; b < size; ++b)
    batch[b]->depth = depths[b];
}

void Scheduler::time(const Batch &batch, const Seconds &seconds) {
  if (!costs)
    return;
  int32_t rows = 0, levels = 0;
  for (const Sequence *own : batch) {
    rows += 1 + own->depth;
    levels = std::max(levels, own->depth);
  }
  // A GPU runs the whole step at once, so its time is split by the bytes read.
  double share = levels * draftShare / (1 + levels * draftShare);
  double verifying = seconds[Schedule] + seconds[Verify] + seconds[Accept] +
                     seconds[Host] + seconds[Wait] * (1 - share);
  costs->getFor(batch.size())
      .record(rows, levels, verifying, seconds[Draft] + seconds[Wait] * share);
}

void Scheduler::timePrompts(int32_t rows, double seconds) {
  if (costs && rows > kRowsOfAPrompt)
    costs->promptRowSeconds = seconds / rows;
}
