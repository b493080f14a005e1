//===- Costs.cpp - Learns what steps cost from those that run -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Scheduler/Costs.h"

#include "Support/Math.h"

#include <cmath>
#include <utility>

using namespace spec::engine;

/// A size that has not run within so many steps is unknown again, and so is
/// tried anew.
constexpr size_t kRememberedSteps = 128;
/// A size's time is the least of its latest few, since noise only ever adds
/// time. The first run of a size also binds its calls, so it alone says
/// nothing.
constexpr size_t kLeastRuns = 2, kLatestRuns = 4;
/// If a size's time moves by this factor, the machine or the context is not
/// what it was.
constexpr double kChange = 1.5;
/// What doubling a step's rows is hoped to add to its time, until that is seen.
constexpr double kHopedGrowth = 0.1;
/// What it is taken to add, where no time may be measured.
constexpr double kUsualGrowth = 0.15;

/// Steps count as one size if their rows are within about a fifth.
static int32_t findSize(int32_t rows) {
  return std::lround(4 * std::log2(rows));
}

/// Returns what a step of `rows` reads beyond one of `known`, as a share of
/// that. In a mixture, each draft adds the experts that it newly wakes.
static double findWaking(const PassCost &cost, double rows, double known) {
  double bytes = std::max(1.0, cost.getWeightBytes(known));
  return std::max(0.0, cost.getWeightBytes(rows) / bytes - 1);
}

StepCosts &Costs::getFor(int32_t batch) {
  return byBatch[roundUpToPowerOfTwo(batch)];
}

std::map<int32_t, StepCosts::Run> StepCosts::findKnown() const {
  std::map<int32_t, std::pair<size_t, Run>> latest;
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    auto &[count, best] = latest.try_emplace(run->size, 0, *run).first->second;
    if (count++ < kLatestRuns && run->seconds < best.seconds)
      best = *run;
  }
  std::map<int32_t, Run> enough;
  for (const auto &[size, own] : latest)
    if (own.first >= kLeastRuns)
      enough[size] = own.second;
  return enough;
}

void StepCosts::record(int32_t rows, int32_t levels, double seconds,
                       double drafting) {
  ++now;
  if (levels)
    levelTimes.emplace_back(now, drafting / levels);
  if (levelTimes.size() > kLatestRuns)
    levelTimes.pop_front();
  int32_t size = findSize(rows);
  runs.push_back({size, rows, seconds});
  if (runs.size() > kRememberedSteps)
    runs.pop_front();

  std::map<int32_t, Run> before = std::exchange(known, findKnown());
  if (!before.count(size) || !known.count(size))
    return;
  double ratio = known[size].seconds / before[size].seconds;
  if (ratio <= 1 / kChange || ratio >= kChange) {
    auto isOther = [&](const Run &run) { return run.size != size; };
    runs.erase(std::remove_if(runs.begin(), runs.end(), isOther), runs.end());
    known = findKnown();
    levelTimes.clear();
  }
}

std::optional<CostCurve> StepCosts::estimate(int32_t batch, int32_t drafts,
                                             const PassCost &target,
                                             double draftShare) const {
  if (known.empty() || known.begin()->first > findSize(batch) + 1)
    return std::nullopt;
  std::vector<Run> points;
  points.reserve(known.size());
  for (const auto &own : known)
    points.push_back(own.second);
  // More rows take no less time, and no more than in proportion.
  for (size_t i = points.size() - 1; i > 0; --i)
    points[i - 1].seconds = std::min(points[i - 1].seconds, points[i].seconds);
  for (size_t i = 1; i < points.size(); ++i)
    points[i].seconds =
        std::min(points[i].seconds,
                 points[i - 1].seconds * points[i].rows / points[i - 1].rows);

  auto findSlope = [](const Run &low, const Run &high) {
    return (high.seconds - low.seconds) / std::max(1, high.rows - low.rows);
  };
  const Run &last = points.back();
  double slope = std::max(kHopedGrowth * points[0].seconds / last.rows,
                          findSlope(points[(points.size() - 1) / 2], last));
  CostCurve curve;
  size_t next = 0;
  for (int32_t rows = batch; rows <= batch + drafts; ++rows) {
    while (next < points.size() && points[next].rows <= rows)
      ++next;
    const Run &low = points[next ? next - 1 : 0];
    double seconds = low.seconds;
    if (rows > 2 * std::max(last.rows, batch))
      seconds = INFINITY;
    else if (next == points.size())
      seconds += std::max(slope * (rows - last.rows),
                          last.seconds * findWaking(target, rows, last.rows));
    else
      seconds += findSlope(low, points[next]) * (rows - low.rows);
    curve.steps.push_back(seconds);
  }

  std::vector<double> recent;
  for (auto [when, seconds] : levelTimes)
    if (now - when < static_cast<int64_t>(kRememberedSteps))
      recent.push_back(seconds);
  curve.level = recent.size() < kLeastRuns
                    ? draftShare * curve.steps[0]
                    : *std::min_element(recent.begin(), recent.end());
  return curve;
}

CostCurve StepCosts::assume(int32_t batch, int32_t drafts,
                            const PassCost &target, double draftShare) {
  CostCurve curve{{}, static_cast<float>(draftShare)};
  for (int32_t more = 0; more <= drafts; ++more)
    curve.steps.push_back(1 + kUsualGrowth * more / std::sqrt(batch) +
                          findWaking(target, batch + more, batch));
  return curve;
}
