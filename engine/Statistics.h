//===- Statistics.h - What an engine has done -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_STATISTICS_H
#define SPEC_ENGINE_STATISTICS_H

#include "Recipe.h"
#include "Support/Stopwatch.h"

namespace spec::engine {

/// Python's `Statistics` describes the fields that it has too.
struct Statistics {
  /// Counts `count` rows of one sequence, after `context` tokens.
  void countRows(const PassCost &cost, int32_t context, int32_t count) {
    flops += countFlops(cost, context, count);
    bytesRead += cost.kvBytesPerToken * context;
  }

  /// Counts a step of one sequence, whose drafts went `depth` deep.
  void countStep(int32_t depth, int32_t numDrafts, int32_t numAccepted,
                 int32_t numTokens) {
    ++steps;
    tokens += numTokens;
    drafted += numDrafts;
    accepted += numAccepted;
    size_t size = std::max<size_t>(depth, draftedByPosition.size());
    draftedByPosition.resize(size);
    acceptedByPosition.resize(size);
    for (int32_t position = 0; position < depth; ++position) {
      ++draftedByPosition[position];
      acceptedByPosition[position] += position < numAccepted;
    }
  }

  static double countFlops(const PassCost &cost, double context, double count) {
    return cost.flopsPerRow * count +
           cost.attentionFlopsPerToken * count * (context + (count + 1) / 2);
  }

  int64_t steps = 0, tokens = 0, drafted = 0, accepted = 0, passes = 0;
  std::vector<int64_t> draftedByPosition, acceptedByPosition;
  int64_t promptPassTokens = 0;
  double flops = 0, plainFlops = 0, bytesRead = 0;
  Seconds seconds = {};

  /// The tokens of the prompts that have started, and those of them that were
  /// found in the cache.
  int64_t promptTokens = 0, cachedTokens = 0;
  int64_t preemptions = 0;

  // As of the latest step.
  int64_t running = 0, waiting = 0;
  /// The share of the target's pages that running sequences hold.
  double cacheUsage = 0;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_STATISTICS_H
