//===- Selection.cpp - Picks rows of a table, and a row's experts ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Evaluation.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

static void evaluateGather(GatherOp op, const Environment &values,
                           Batch &batch) {
  const Array &table = *values.lookup(op.getTable());
  int64_t width = table.shape[1];
  auto copy = [&](const auto &from, auto &to, auto missing) {
    for (auto [row, id] : llvm::enumerate(values.lookup(op.getIds())->integers))
      for (int64_t column : llvm::seq(width))
        to[row * width + column] = id >= 0 && id < table.shape[0]
                                       ? from[id * width + column]
                                       : missing;
  };
  Array &y = batch.written.at(op.getY());
  if (op.getType().getElementType().isInteger())
    copy(table.integers, y.integers, -1);
  else
    copy(table.reals, y.reals, NAN);
}

static const DefinedWhole<GatherOp, evaluateGather> kGatherReference;

static void evaluateRoute(RouteOp op, const Environment &values, Batch &batch) {
  // That of an exponential and a division, with room for a long sum.
  constexpr double kWeightError = 2e-5;
  const Array &all = *values.lookup(op.getLogits());
  Array &experts = batch.written.at(op.getExperts());
  Array &weights = batch.written.at(op.getWeights());
  weights.tolerances.resize(weights.reals.size());
  int64_t count = all.shape[1], chosen = experts.shape[1];
  for (int64_t row : llvm::seq(all.shape[0])) {
    auto logits = llvm::map_to_vector(
        ArrayRef(all.reals).slice(row * count, count),
        [](double logit) { return std::isnan(logit) ? INFINITY : logit; });
    auto order = llvm::to_vector(llvm::seq(count));
    llvm::sort(order, [&](int64_t a, int64_t b) {
      return std::pair(-logits[a], a) < std::pair(-logits[b], b);
    });
    auto getMass = [&](int64_t rank) {
      return std::exp(logits[order[rank]] - logits[order[0]]);
    };
    double total = 0;
    for (int64_t rank : llvm::seq(op.getRenormalize() ? chosen : count))
      total += getMass(rank);
    for (int64_t rank : llvm::seq(chosen)) {
      double weight = getMass(rank) / total;
      if (op.getScales())
        weight *= values.lookup(op.getScales())->reals[order[rank]];
      experts.integers[row * chosen + rank] = order[rank];
      weights.reals[row * chosen + rank] = weight;
      weights.tolerances[row * chosen + rank] =
          kWeightError * std::abs(weight) + FLT_MIN;
    }
  }
}

static const DefinedWhole<RouteOp, evaluateRoute> kRouteReference;
