//===- Cost.cpp - The cost of one pass of a model -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Planner/Cost.h"

#include <algorithm>

using namespace mlir::spec::planner;

/// Recurrent states are in f32.
static constexpr double kStateBytes = 4;
/// A row decays each number of a state, reads it twice and adds to it.
static constexpr double kStateFlops = 7;

static Cost getRoofline(const Deployment &served, double flops, double rate,
                        double bytes) {
  return {std::max(flops / rate, bytes / served.device.bandwidth), flops,
          bytes};
}

static Cost getLinear(const Deployment &served, const Weights &weights,
                      double rows) {
  Cost sum;
  for (auto [format, count] : weights.parts) {
    Cost cost =
        getRoofline(served, 2 * count * rows, served.device.getFlops(format),
                    count * format.bytes);
    if (const std::optional<Profile> &profile = served.device.profile)
      cost.seconds = count * profile->findLinear(format)->at(rows);
    sum += cost;
  }
  return sum;
}

/// Returns the cost of every matrix, for `rows` rows in all.
static Cost getWeights(const Deployment &served, double rows) {
  Cost cost;
  Weights dense = served.model.head;
  for (const Layer &layer : served.model.layers) {
    dense.add(layer.weights);
    if (const std::optional<Experts> &experts = layer.experts) {
      double touched = experts->getTouched(rows);
      cost +=
          getLinear(served, experts->each, rows * experts->active / touched) *
          touched;
    }
  }
  return cost += getLinear(served, dense, rows);
}

/// The drafts before a row are too few to count beside the context.
static double getVisible(const Deployment &served, const Attention &attention) {
  int64_t positions = served.context + 1;
  return std::min(positions, attention.window.value_or(positions));
}

/// A sequence's rows share one read of its cache.
static Cost getAttention(const Deployment &served, const Attention &attention,
                         double rows) {
  double visible = getVisible(served, attention);
  double numbers = visible * (attention.keySize + attention.valueSize);
  Cost cost = getRoofline(served, 2 * numbers * attention.heads * rows,
                          served.device.flops16,
                          visible * attention.cached * served.kv.bytes);
  if (const std::optional<Profile> &profile = served.device.profile)
    cost.seconds = numbers * attention.kvHeads *
                   profile->getNearestAttention(attention.keySize)
                       .at(rows * attention.heads / attention.kvHeads);
  return cost;
}

static Cost getRecurrence(const Deployment &served, const Layer &layer,
                          double rows) {
  double writes = served.hasSnapshots ? rows : 1;
  return getRoofline(served, kStateFlops * layer.state * rows,
                     served.device.getFlops(layer.weights.getMainFormat()),
                     kStateBytes * layer.state * (1 + writes));
}

Cost Deployment::getPass(int64_t batch, int64_t rows) const {
  Cost sequence;
  // The head is one call, and so are all layers of a pass that can be compiled.
  bool isCompiled = model.family.has(model::Imported);
  int64_t calls = 1 + isCompiled;
  for (const Layer &layer : model.layers) {
    calls += isCompiled ? 0 : layer.calls;
    if (layer.attention)
      sequence += getAttention(*this, *layer.attention, rows);
    if (layer.state > 0)
      sequence += getRecurrence(*this, layer, rows);
  }
  Cost cost = getWeights(*this, batch * rows);
  cost += sequence * batch;
  cost.seconds += overheadSeconds;
  if (device.profile)
    cost.seconds += calls * device.profile->callSeconds;
  return cost;
}

int64_t Deployment::getRidge() const {
  double rate = device.getFlops(getMainFormat());
  int64_t low = 1, high = int64_t{1} << 40;
  while (low < high) {
    int64_t rows = (low + high) / 2;
    Cost cost = getWeights(*this, rows);
    if (cost.flops / rate >= cost.bytes / device.bandwidth)
      high = rows;
    else
      low = rows + 1;
  }
  return low;
}

double Deployment::getSequenceBytes(int64_t rows) const {
  double bytes = 0;
  for (const Layer &layer : model.layers) {
    if (const std::optional<Attention> &attention = layer.attention;
        attention && !attention->cacheOwner)
      bytes += (getVisible(*this, *attention) + rows - 1) * attention->cached *
               kv.bytes;
    bytes += kStateBytes * layer.state * (hasSnapshots ? rows : 1);
  }
  return bytes;
}
