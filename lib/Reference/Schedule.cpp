//===- Schedule.cpp - Depths, and the rows that they give -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Evaluation.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

namespace {
struct DraftSlot {
  float survival;
  int64_t sequence, depth;
};
} // namespace

/// Returns the slots of the best step, over the caps from `drafts` down to
/// `leastCap`.
static std::vector<DraftSlot> findBest(ArrayRef<DraftSlot> ranked,
                                       int64_t sequences,
                                       ArrayRef<double> costs, double draftCost,
                                       int64_t drafts, int64_t leastCap) {
  std::vector<DraftSlot> best;
  double bestRate = static_cast<double>(sequences << 32) / costs[0];
  for (int64_t cap = drafts; cap >= leastCap; --cap) {
    std::vector<DraftSlot> allowed;
    llvm::copy_if(ranked, std::back_inserter(allowed),
                  [&](const DraftSlot &slot) { return slot.depth <= cap; });
    int64_t units = sequences << 32, deepest = 0;
    size_t bestSize = 0;
    for (size_t k = 1; k <= allowed.size() && k < costs.size(); ++k) {
      units += static_cast<int64_t>(std::ldexp(allowed[k - 1].survival, 32));
      deepest = std::max(deepest, allowed[k - 1].depth);
      double rate = static_cast<double>(units) /
                    (costs[k] + draftCost * static_cast<double>(deepest));
      if (rate > bestRate) {
        bestRate = rate;
        bestSize = k;
      }
    }
    if (bestSize > 0)
      best = ArrayRef(allowed).take_front(bestSize);
  }
  return best;
}

static void evaluateSchedule(ScheduleOp op, const Environment &values,
                             Batch &batch) {
  Request shared(values, 0);
  const Array &all = shared.get(op.getConfidences());
  ArrayRef<double> costs = ArrayRef(shared.get(op.getStepCost()).reals)
                               .take_front(all.reals.size() + 1);
  double draftCost =
      op.getDraftCost() ? shared.getNumber(op.getDraftCost()) : 0;
  bool isSound = llvm::all_of(costs, [](double cost) { return cost > 0; }) &&
                 draftCost >= 0 && std::isfinite(draftCost) &&
                 (!op.getBudget() || shared.getInteger(op.getBudget()) >= 0);

  std::vector<DraftSlot> slots;
  std::vector<int64_t> roots(all.shape[0]);
  for (int64_t sequence : llvm::seq(all.shape[0])) {
    Request request(values, sequence);
    int64_t limit =
        op.getLimits() ? request.getInteger(op.getLimits()) : batch.drafts;
    if (limit < 0)
      continue;
    roots[sequence] = 1;
    ArrayRef<double> own =
        request.getReals(op.getConfidences()).take_front(limit);
    if (!isSound || !llvm::all_of(own, isProbability)) {
      batch.written.at(op.getStatus()).integers[sequence] =
          SPEC_REQUEST_INVALID_PARAMETER;
      continue;
    }
    float survival = 1;
    for (auto [index, confidence] : llvm::enumerate(own)) {
      survival *= static_cast<float>(confidence);
      slots.push_back({survival, sequence, static_cast<int64_t>(index) + 1});
    }
  }
  llvm::sort(slots, [](const DraftSlot &a, const DraftSlot &b) {
    return std::tie(b.survival, a.sequence, a.depth) <
           std::tie(a.survival, b.sequence, b.depth);
  });

  std::vector<DraftSlot> best =
      findBest(slots, llvm::sum_of(roots), costs, draftCost, batch.drafts,
               op.getBudget() ? batch.drafts : 1);
  batch.written.at(op.getBest()).integers = {static_cast<int64_t>(best.size())};
  std::vector<int64_t> &depths = batch.written.at(op.getDepths()).integers;
  for (const DraftSlot &slot :
       op.getBudget()
           ? ArrayRef(slots).take_front(shared.getInteger(op.getBudget()))
           : ArrayRef(best))
    ++depths[slot.sequence];
  std::vector<int64_t> &offsets = batch.written.at(op.getRowOffsets()).integers;
  for (auto [sequence, depth] : llvm::enumerate(depths))
    offsets[sequence + 1] = offsets[sequence] + roots[sequence] + depth;
}

static const DefinedWhole<ScheduleOp, evaluateSchedule> kScheduleReference;

static spec_request_status
evaluatePackRows(PackRowsOp op, const Request &request, Batch &batch) {
  std::vector<int64_t> &tokens = batch.written.at(op.getTokens()).integers;
  std::vector<int64_t> &positions =
      batch.written.at(op.getPositions()).integers;
  int64_t capacity = request.getInteger(op.getCapacity());
  std::optional<Span> rows =
      request.findSpan(op.getRowOffsets(), capacity, batch.drafts + 1);
  if (!rows)
    return SPEC_REQUEST_BAD_ROW_OFFSETS;
  bool isLast = request.getIndex() + 1 == request.getShape(op.getDrafts())[0];
  for (int64_t row : llvm::seq(request.getIndex() == 0 ? 0 : rows->first,
                               isLast ? capacity : rows->first + rows->size))
    tokens[row] = -1;
  if (rows->size == 0)
    return SPEC_REQUEST_OK;

  int64_t context = request.getInteger(op.getContextLens());
  if (context < 0 || context >= request.getShape(op.getHistory())[1] ||
      context > kMaxContext)
    return SPEC_REQUEST_BAD_LENGTH;
  std::vector<int64_t> own{context};
  for (int64_t draft : llvm::seq(rows->size - 1)) {
    int64_t parent =
        op.getParents() ? request.getIntegers(op.getParents())[draft] : draft;
    if (parent < 0 || parent > draft)
      return SPEC_REQUEST_BAD_TREE;
    own.push_back(own[parent] + 1);
  }
  for (auto [row, position] : llvm::enumerate(own)) {
    int64_t token = row == 0 ? request.getIntegers(op.getHistory())[context]
                             : request.getIntegers(op.getDrafts())[row - 1];
    tokens[rows->first + row] = llvm::isInt<32>(token) ? token : -2;
    positions[rows->first + row] = position;
  }
  return SPEC_REQUEST_OK;
}

static const DefinedPerRequest<PackRowsOp, evaluatePackRows> kPackRowsReference;
