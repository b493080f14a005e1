//===- Candidates.cpp - Expanding and reranking a tree --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A score is a single f32 sum, which every target rounds alike. So these ops
// have no near-ties.

#include "Evaluation.h"
using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

/// The score of a candidate that is absent.
static constexpr double kAbsent = -INFINITY;

/// Returns up to `count` candidates that are not absent, the best first.
static std::vector<int64_t> takeBest(const Row &scores, size_t count) {
  std::vector<int64_t> best = sortIds(scores);
  llvm::erase_if(best, [&](int64_t i) { return scores[i].value == kAbsent; });
  best.resize(std::min(best.size(), count));
  return best;
}

static spec_request_status evaluateExpand(ExpandOp op, Request &request) {
  ArrayRef<int64_t> tokens = request.getIntegers(op.getTokens());
  ArrayRef<double> logprobs = request.getReals(op.getLogprobs());
  ArrayRef<int64_t> rows = request.getIntegers(op.getRows());
  ArrayRef<double> rowScores = request.getReals(op.getRowScores());
  size_t numChildren = tokens.size() / rows.size();
  request.padWith(op.getScores(), kAbsent);
  request.padWith(op.getNextTokens(), -1);
  request.padWith(op.getNextRows(), -1);
  request.padWith(op.getNextScores(), kAbsent);

  Row scores;
  bool isValid = true;
  for (size_t i = 0; i < tokens.size(); ++i) {
    size_t source = i / numChildren;
    request.append(op.getParents(), rows[source]);
    double score = static_cast<float>(rowScores[source] + logprobs[i]);
    if (tokens[i] < 0 || rows[source] < 0)
      score = kAbsent;
    if (score != kAbsent && (std::isnan(score) || logprobs[i] > 0))
      isValid = false;
    scores.push_back({score});
  }
  if (!isValid)
    return SPEC_REQUEST_INVALID_PARAMETER;

  for (Approx score : scores)
    request.append(op.getScores(), score.value);
  for (int64_t i : takeBest(scores, op.getWidth())) {
    size_t source = i / numChildren;
    request.append(op.getNextTokens(), tokens[i]);
    request.append(op.getNextRows(), request.getInteger(op.getFirstRow()) + i);
    request.append(op.getNextScores(), scores[i].value);
    request.append(op.getNextSources(), source);
  }
  return SPEC_REQUEST_OK;
}

static const DefinedByDecision<ExpandOp, evaluateExpand> kExpandReference;

namespace {
/// A draft token of the reranked tree. By default it is an unused slot.
struct Slot {
  int64_t token = -1;
  int64_t parent = 0;
};
} // namespace

static spec_request_status fillSlots(RerankOp op, const Request &request,
                                     MutableArrayRef<Slot> slots) {
  ArrayRef<int64_t> tokens = request.getIntegers(op.getCandidateTokens());
  ArrayRef<int64_t> parents = request.getIntegers(op.getCandidateParents());
  Row scores;
  for (auto [token, score] :
       llvm::zip_equal(tokens, request.getReals(op.getCandidateScores()))) {
    if (token >= 0 && std::isnan(score))
      return SPEC_REQUEST_INVALID_PARAMETER;
    scores.push_back({token < 0 ? kAbsent : score});
  }
  std::vector<int64_t> kept = takeBest(scores, slots.size());
  llvm::sort(kept);

  // Each row of the new tree so far, as a row among the candidates.
  SmallVector<int64_t> oldRows = {0};
  for (auto [slot, candidate] : llvm::zip(slots, kept)) {
    const int64_t *parent = llvm::find(oldRows, parents[candidate]);
    if (parent == oldRows.end())
      return SPEC_REQUEST_BAD_TREE;
    slot = {tokens[candidate], parent - oldRows.begin()};
    oldRows.push_back(candidate + 1);
  }
  return SPEC_REQUEST_OK;
}

/// Writes the position and the attention mask of one row.
static void describeRow(RerankOp op, Request &request, ArrayRef<Slot> slots,
                        int64_t row) {
  int64_t position = request.getInteger(op.getRootPositions());
  std::vector<uint32_t> mask(llvm::divideCeil(slots.size() + 1, 32));
  mask[0] = 1;
  for (; row != 0; row = slots[row - 1].parent, ++position)
    mask[row / 32] |= 1U << row % 32;
  request.append(op.getPositions(), position);
  for (uint32_t word : mask)
    request.append(op.getMask(), static_cast<int32_t>(word));
}

static spec_request_status evaluateRerank(RerankOp op, Request &request) {
  std::vector<Slot> slots(op.getCount());
  spec_request_status status = fillSlots(op, request, slots);
  if (status != SPEC_REQUEST_OK)
    llvm::fill(slots, Slot{});
  for (Slot slot : slots) {
    request.append(op.getTokens(), slot.token);
    request.append(op.getParents(), slot.parent);
  }
  for (size_t row = 0; row <= slots.size(); ++row)
    describeRow(op, request, slots, row);
  return status;
}

static const DefinedByDecision<RerankOp, evaluateRerank> kRerankReference;
