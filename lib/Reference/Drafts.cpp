//===- Drafts.cpp - Drafts from logits and from n-grams -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Evaluation.h"
#include "Processors.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

//===----------------------------------------------------------------------===//
// Logits
//===----------------------------------------------------------------------===//

/// Sets `logits` to the request's one row, or returns what is wrong.
static spec_request_status readLogits(const ProcessedRows &rows, Row &logits) {
  if (!rows.hasValidParameters())
    return SPEC_REQUEST_INVALID_PARAMETER;
  if (!rows.hasValidHistories())
    return SPEC_REQUEST_TOKEN_OUT_OF_RANGE;
  if (!rows.hasValidMaps())
    return SPEC_REQUEST_BAD_VOCABULARY_MAP;
  logits = rows.getRow();
  return checkLogits(logits);
}

static bool hasTokenLeft(const Row &logits) {
  return getPeak(logits).value > -INFINITY;
}

template <typename OpTy>
static spec_request_status drawSiblings(OpTy op, Request &request,
                                        int64_t count,
                                        bool withoutReplacement) {
  request.padWith(op.getTokens(), -1);
  int64_t slot = request.getInteger(op.getSlot());
  if (slot < 0 || slot + count > kMaxDrafts)
    return SPEC_REQUEST_INVALID_PARAMETER;
  ProcessedRows rows(request, op.getLogits(), request.lean);
  Row logits;
  if (spec_request_status status = readLogits(rows, logits))
    return status;

  for (int64_t j = 0; j < count && hasTokenLeft(logits); ++j) {
    NoiseKey key = request.getKey(op, kDraft, slot + j);
    int64_t token = rows.isGreedy()
                        ? argmax(logits, request.referee)
                        : draw(softmax(logits), key, request.referee);
    request.append(op.getTokens(), token);
    if (withoutReplacement)
      logits[token] = kBanned;
  }
  return SPEC_REQUEST_OK;
}

static spec_request_status evaluateDraft(DraftOp op, Request &request) {
  return drawSiblings(op, request, /*count=*/1, /*withoutReplacement=*/false);
}

static const DefinedByDecision<DraftOp, evaluateDraft> kDraftReference;

static spec_request_status evaluateDraftSiblings(DraftSiblingsOp op,
                                                 Request &request) {
  return drawSiblings(op, request, op.getCount(), op.getWithoutReplacement());
}

static const DefinedByDecision<DraftSiblingsOp, evaluateDraftSiblings>
    kDraftSiblingsReference;

static spec_request_status evaluateDraftTopK(DraftTopKOp op, Request &request) {
  request.padWith(op.getTokens(), -1);
  request.padWith(op.getLogprobs(), -INFINITY);
  Row logits;
  if (spec_request_status status = readLogits(
          ProcessedRows(request, op.getLogits(), request.lean), logits))
    return status;

  Row unchosen = logits;
  for (uint64_t k = 0; k < op.getCount() && hasTokenLeft(unchosen); ++k) {
    int64_t token = argmax(unchosen, request.referee);
    unchosen[token] = kBanned;
    request.append(op.getTokens(), token);
    request.append(op.getLogprobs(),
                   logSoftmaxAt(logits, token, request.referee));
  }
  return SPEC_REQUEST_OK;
}

static const DefinedByDecision<DraftTopKOp, evaluateDraftTopK>
    kDraftTopKReference;

//===----------------------------------------------------------------------===//
// N-grams
//===----------------------------------------------------------------------===//

static bool isToken(int64_t id) { return id >= 0 && id <= INT32_MAX; }

/// Returns what follows the earliest occurrence of the last `n` tokens.
static ArrayRef<int64_t> findContinuation(ArrayRef<int64_t> history, size_t n) {
  ArrayRef<int64_t> suffix = history.take_back(n);
  if (!llvm::all_of(suffix, isToken))
    return {};
  for (size_t start = 0; start + n < history.size(); ++start)
    if (history.slice(start, n) == suffix)
      return history.drop_front(start + n);
  return {};
}

static spec_request_status evaluateDraftNgram(DraftNgramOp op,
                                              Request &request) {
  request.padWith(op.getTokens(), -1);
  ArrayRef<int64_t> history = request.getIntegers(op.getHistory());
  int64_t length = request.getInteger(op.getLengths());
  int64_t minN = request.getInteger(op.getMinN());
  int64_t maxN = request.getInteger(op.getMaxN());
  if (length < 0 || length > static_cast<int64_t>(history.size()) || minN < 1 ||
      minN > maxN || maxN > kMaxNgram)
    return SPEC_REQUEST_INVALID_PARAMETER;

  ArrayRef<int64_t> proposal;
  for (int64_t n = maxN; n >= minN && proposal.empty(); --n)
    proposal = findContinuation(history.take_front(length), n);
  for (int64_t id : proposal.take_front(request.getInteger(op.getDepth())))
    request.append(op.getTokens(), isToken(id) ? id : -1);
  return SPEC_REQUEST_OK;
}

static const DefinedByDecision<DraftNgramOp, evaluateDraftNgram>
    kDraftNgramReference;
