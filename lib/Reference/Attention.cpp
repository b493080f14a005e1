//===- Attention.cpp - Attention for the rows of a tree -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Evaluation.h"
#include "Slots.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

/// A kernel's score may be off by this much of the sum of its terms' sizes.
static constexpr double kScoreError = 0x1p-20;

namespace {
/// One request's attention.
class Attention {
public:
  Attention(TreeAttentionOp op, const Request &request, Batch &batch)
      : op(op), request(request), batch(batch), operands(op.getSlotOperands()),
        slots(operands, request), heads(op.getNumQueryHeads()),
        headSize(operands.getHeadSize()),
        element(cast<FloatType>(getElementTypeOrSelf(op.getQuery()))),
        output(batch.written.at(op.getOutput())),
        lse(batch.written.at(op.getLse())) {}

  spec_request_status run();

private:
  spec_request_status check();
  bool hasValidParameters();
  int64_t getWindow();
  SmallVector<int64_t> getVisibleSlots(int64_t node);
  int64_t getKVHead(int64_t query) const;

  // `query` counts heads across the rows of the batch.
  Approx getScore(int64_t query, int64_t slot);
  void attend(int64_t query, ArrayRef<int64_t> visible);
  void writeOutput(int64_t query, ArrayRef<int64_t> visible,
                   ArrayRef<Approx> weights, double total);

  TreeAttentionOp op;
  const Request &request;
  Batch &batch;
  SlotOperands operands;
  Slots slots;
  int64_t heads, headSize;
  FloatType element;
  Array &output, &lse;
  /// The rows of the whole tree, of which the query holds the last.
  int64_t nodes = 0;
  SmallVector<int64_t> parents;
};
} // namespace

//===----------------------------------------------------------------------===//
// What a row sees
//===----------------------------------------------------------------------===//

int64_t Attention::getWindow() {
  return op.getWindow() ? request.getInteger(op.getWindow()) : INT32_MAX;
}

SmallVector<int64_t> Attention::getVisibleSlots(int64_t node) {
  SmallVector<int64_t> visible;
  for (; node != 0; node = parents[node - 1])
    visible.push_back(slots.contextLen + node);
  for (int64_t slot = slots.contextLen; slot >= 0; --slot)
    visible.push_back(slot);
  visible.truncate(std::min<size_t>(visible.size(), getWindow()));
  return visible;
}

bool Attention::hasValidParameters() {
  if (op.getScale() && !std::isfinite(request.getNumber(op.getScale())))
    return false;
  double softcap = op.getSoftcap() ? request.getNumber(op.getSoftcap()) : 1;
  return softcap > 0 && std::isfinite(softcap) && getWindow() >= 1 &&
         isValidCacheScale(request, op.getKScale()) &&
         isValidCacheScale(request, op.getVScale());
}

spec_request_status Attention::check() {
  auto found = slots.findParents(op.getTreeAttr(), op.getParents());
  if (!found)
    return SPEC_REQUEST_BAD_TREE;
  parents = *found;
  nodes = static_cast<int64_t>(parents.size()) + 1;

  if (!hasValidParameters())
    return SPEC_REQUEST_INVALID_PARAMETER;
  if (failed(slots.findContext(nodes)) ||
      !slots.hasRoomFor(slots.contextLen + nodes))
    return SPEC_REQUEST_BAD_LENGTH;
  if (!isTree(parents))
    return SPEC_REQUEST_BAD_TREE;
  int64_t first = std::max<int64_t>(0, slots.contextLen - getWindow() + 1);
  if (!slots.hasPages(first, slots.contextLen + nodes))
    return SPEC_REQUEST_BAD_PAGE;
  return SPEC_REQUEST_OK;
}

//===----------------------------------------------------------------------===//
// One head of one row
//===----------------------------------------------------------------------===//

int64_t Attention::getKVHead(int64_t query) const {
  return query % heads / (heads / operands.getNumHeads());
}

Approx Attention::getScore(int64_t query, int64_t slot) {
  int64_t head = getKVHead(query);
  const double *q = &request.get(op.getQuery()).reals[query * headSize];
  const double *k =
      &request.get(op.getKCache()).reals[slots.locate(slot, head)];
  Approx score;
  for (int64_t d = 0; d < headSize; ++d)
    score = score + Approx{q[d] * k[d], std::abs(q[d] * k[d]) * kScoreError};
  double scale = op.getScale() ? request.getNumber(op.getScale())
                               : 1 / std::sqrt(headSize);
  score = score * Approx{scale * getCacheScale(request, op.getKScale(), head)};
  // An infinite score is exact.
  if (!std::isfinite(score.error))
    score.error = 0;
  if (!op.getSoftcap())
    return score;
  double cap = request.getNumber(op.getSoftcap());
  return {cap * std::tanh(score.value / cap), score.error + cap * kScoreError};
}

void Attention::attend(int64_t query, ArrayRef<int64_t> visible) {
  SmallVector<Approx> scores;
  for (int64_t slot : visible)
    scores.push_back(getScore(query, slot));
  if (op.getSinks()) {
    double sink = request.get(op.getSinks()).reals[query % heads];
    scores.push_back(
        {sink, std::isfinite(sink) ? std::abs(sink) * kScoreError : 0});
  }
  if (llvm::all_of(scores, [](Approx s) { return s.value == -INFINITY; })) {
    lse.reals[query] = -INFINITY;
    return;
  }

  double peak = -INFINITY;
  for (Approx score : scores)
    peak = std::fmax(peak, score.value);
  SmallVector<Approx> weights;
  Approx total;
  for (Approx score : scores) {
    double weight = std::exp(score.value - peak);
    weights.push_back({weight, weight * score.error});
    total = total + weights.back();
  }
  for (Approx &weight : weights)
    weight = weight / total;
  lse.reals[query] =
      roundTo(peak + std::log(total.value), Float32Type::get(op.getContext()));
  lse.tolerances[query] =
      kTolerance * (1 + std::abs(lse.reals[query])) + total.error / total.value;
  writeOutput(query, visible, weights, total.value);
}

/// `total` is the softmax's denominator, where the greatest weight is 1.
void Attention::writeOutput(int64_t query, ArrayRef<int64_t> visible,
                            ArrayRef<Approx> weights, double total) {
  // Kernels round each weight to the query's type, and may flush denormals.
  double rounding = getRoundingError(element);
  double underflow = getUnderflowError(element);

  int64_t head = getKVHead(query);
  double scale = getCacheScale(request, op.getVScale(), head);
  std::vector<Approx> sums(headSize);
  for (auto [slot, weight] : llvm::zip_first(visible, weights)) {
    Approx rounded{weight.value, weight.error + underflow / total +
                                     weight.value * (rounding + kTolerance)};
    const double *v =
        &request.get(op.getVCache()).reals[slots.locate(slot, head)];
    for (int64_t d = 0; d < headSize; ++d)
      sums[d] = sums[d] + rounded * Approx{v[d] * scale};
  }
  for (auto [d, sum] : llvm::enumerate(sums)) {
    output.reals[query * headSize + d] = roundTo(sum.value, element);
    // Both we and the kernel round the output.
    output.tolerances[query * headSize + d] =
        sum.error + 2 * rounding * std::abs(sum.value) + underflow;
  }
}

spec_request_status Attention::run() {
  output.tolerances.resize(output.reals.size());
  lse.tolerances.resize(lse.reals.size());
  if (failed(slots.findRows(batch.drafts)))
    return SPEC_REQUEST_BAD_ROW_OFFSETS;
  if (slots.numRows == 0)
    return SPEC_REQUEST_OK;

  if (spec_request_status status = check()) {
    int64_t first = slots.firstRow * heads, count = slots.numRows * heads;
    std::fill_n(&lse.reals[first], count, NAN);
    std::fill_n(&output.reals[first * headSize], count * headSize, NAN);
    return status;
  }
  for (int64_t row = 0; row < slots.numRows; ++row) {
    SmallVector<int64_t> visible = getVisibleSlots(nodes - slots.numRows + row);
    for (int64_t head = 0; head < heads; ++head)
      attend((slots.firstRow + row) * heads + head, visible);
  }
  return SPEC_REQUEST_OK;
}

static spec_request_status evaluateTreeAttention(TreeAttentionOp op,
                                                 const Request &request,
                                                 Batch &batch) {
  return Attention(op, request, batch).run();
}

static const DefinedPerRequest<TreeAttentionOp, evaluateTreeAttention>
    kTreeAttentionReference;
