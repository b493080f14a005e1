//===- Estimator.cpp - The chance that each draft is accepted -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Scheduler/Estimator.h"

#include <cmath>

using namespace spec::engine;

namespace {
/// Goes by each sequence's own record.
class RecordEstimator : public Estimator {
public:
  using Record = std::array<float, 2>;

  RecordEstimator(Parts &parts, int32_t depth, Record start)
      : update(parts.get("host.record_confidence")), depth(depth),
        start(start) {}

  std::vector<float> estimate(const Batch &batch) override {
    std::vector<int32_t> nothing(batch.size());
    return run(batch, nothing, nothing, /*decay=*/1);
  }

  void observe(const Batch &batch, std::vector<int32_t> counts) override {
    run(batch, collect(batch, [](Sequence *own) { return own->depth; }),
        std::move(counts), /*decay=*/0.98F);
  }

private:
  std::vector<float> run(const Batch &batch, std::vector<int32_t> depths,
                         std::vector<int32_t> counts, float decay) {
    constexpr float kPrior = 0.8F;
    int64_t size = batch.size();
    auto records = collect(
        batch, [&](Sequence *own) { return own->record.value_or(start); });
    std::vector<float> confidences(size * depth);
    std::vector<int32_t> status(size);
    update.runOnHost(
        {{"record",
          Tensor::view(reinterpret_cast<float *>(records.data()), {size, 2})},
         {"depths", Tensor::view(depths.data(), {size})},
         {"counts", Tensor::view(counts.data(), {size})},
         {"depth", Tensor::scalar(depth)},
         {"decay", Tensor::scalar(decay)},
         {"prior", Tensor::scalar(kPrior)},
         {"confidences", Tensor::view(confidences.data(), {size, depth})},
         {"status", Tensor::view(status.data(), {size})}});
    for (int64_t b = 0; b < size; ++b)
      batch[b]->record = records[b];
    return confidences;
  }

  const Part &update;
  int32_t depth;
  Record start;
};

/// Goes by how many tokens in a row the lookup has foreseen, and learns what
/// that is worth. A lookup can be compared with the output whether or not it
/// was verified, so this learns at depth 0 too.
class StreakEstimator : public Estimator {
public:
  StreakEstimator(Parts &parts, int32_t depth)
      : lookUp(parts.get("host.top_confidence")),
        calibrate(parts.get("host.calibrate")), depth(depth) {}

  std::vector<float> estimate(const Batch &batch) override {
    Sizes sizes{static_cast<int64_t>(batch.size()), depth};
    std::vector<float> logprobs = guess(batch), confidences(logprobs.size());
    lookUp.runOnHost(
        {{"logprobs", Tensor::view(logprobs.data(), sizes)},
         {"table", viewTable()},
         {"confidences", Tensor::view(confidences.data(), sizes)}});
    return confidences;
  }

  void observe(const Batch &batch, std::vector<int32_t> counts) override {
    constexpr float kDecay = 0.995F;
    int64_t size = batch.size();
    std::vector<float> logprobs = guess(batch);
    std::vector<int32_t> known(size), status(size);
    for (int64_t b = 0; b < size; ++b) {
      Sequence &own = *batch[b];
      known[b] = std::min<int32_t>(counts[b], own.found.size());
      auto first = own.found.begin(), last = first + known[b];
      auto wrong =
          std::mismatch(first, last, own.tokens.end() - counts[b]).first;
      own.streak = known[b] && wrong == last ? own.streak + counts[b] : 0;
      counts[b] = wrong - first + 1;
    }
    calibrate.runOnHost(
        {{"table", viewTable()},
         {"logprobs", Tensor::view(logprobs.data(), {size, depth})},
         {"depths", Tensor::view(known.data(), {size})},
         {"counts", Tensor::view(counts.data(), {size})},
         {"decay", Tensor::scalar(kDecay)},
         {"status", Tensor::view(status.data(), {size})}});
  }

private:
  static constexpr int64_t kBins = 16;

  Tensor viewTable() { return Tensor::view(table.data(), {kBins, 2}); }

  /// The rule of succession, after one miss, stands in for a drafter's top
  /// probability.
  std::vector<float> guess(const Batch &batch) const {
    std::vector<float> logprobs;
    for (const Sequence *own : batch)
      for (int32_t right = own->streak; right < own->streak + depth; ++right)
        logprobs.push_back(std::log((right + 1.0) / (right + 3.0)));
    return logprobs;
  }

  const Part &lookUp, &calibrate;
  int32_t depth;
  std::array<float, 2 * kBins> table = {};
};
} // namespace

std::unique_ptr<Estimator> Estimator::make(DrafterKind drafter, Parts &parts,
                                           int32_t depth) {
  if (drafter == DrafterKind::Ngram)
    return std::make_unique<StreakEstimator>(parts, depth);
  // A model's int4 copy agrees with it on about five tokens in six. Without
  // this start, two early misses would stop the drafts for most of an answer.
  using Record = RecordEstimator::Record;
  return std::make_unique<RecordEstimator>(
      parts, depth, drafter == DrafterKind::Copy ? Record{5, 6} : Record{});
}
