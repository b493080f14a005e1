//===- CacheUpdates.cpp - Appends to a KV cache, and commits a path -------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Evaluation.h"
#include "Slots.h"
#include "mlir/IR/TypeUtilities.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

//===----------------------------------------------------------------------===//
// AppendKVOp
//===----------------------------------------------------------------------===//

static double quantize(double value, double scale, Type stored) {
  constexpr float kMaxFloat8 = 448;
  float quotient = static_cast<float>(value) / static_cast<float>(scale);
  if (isa<Float8E4M3FNType>(stored) && std::abs(quotient) > kMaxFloat8)
    quotient = std::copysign(kMaxFloat8, quotient);
  return roundTo(quotient, stored);
}

static spec_request_status
evaluateAppendKV(AppendKVOp op, const Request &request, Batch &batch) {
  SlotOperands operands = op.getSlotOperands();
  Slots slots(operands, request);
  if (failed(slots.findRows(batch.drafts)))
    return SPEC_REQUEST_BAD_ROW_OFFSETS;
  if (slots.numRows == 0)
    return SPEC_REQUEST_OK;
  if (!isValidCacheScale(request, op.getKScale()) ||
      !isValidCacheScale(request, op.getVScale()))
    return SPEC_REQUEST_INVALID_PARAMETER;
  if (failed(slots.findContext(slots.numRows)) ||
      !slots.hasRoomFor(slots.contextLen + slots.numRows))
    return SPEC_REQUEST_BAD_LENGTH;
  if (!slots.hasPages(slots.contextLen, slots.contextLen + slots.numRows))
    return SPEC_REQUEST_BAD_PAGE;

  int64_t heads = operands.getNumHeads(), size = operands.getHeadSize();
  auto append = [&](Value rows, Value cache, Value scale) {
    const double *from =
        &request.get(rows).reals[slots.firstRow * heads * size];
    for (int64_t row = 0; row < slots.numRows; ++row) {
      for (int64_t head = 0; head < heads; ++head) {
        int64_t to = slots.locate(slots.contextLen + row, head);
        for (int64_t d = 0; d < size; ++d)
          batch.written.at(cache).reals[to + d] =
              quantize(*from++, getCacheScale(request, scale, head),
                       getElementTypeOrSelf(cache));
      }
    }
  };
  append(op.getKeys(), op.getKCache(), op.getKScale());
  append(op.getValues(), op.getVCache(), op.getVScale());
  return SPEC_REQUEST_OK;
}

static const DefinedPerRequest<AppendKVOp, evaluateAppendKV> kAppendKVReference;

//===----------------------------------------------------------------------===//
// CommitKVOp
//===----------------------------------------------------------------------===//

static void copy(const Array &source, int64_t from, Array &destination,
                 int64_t to, int64_t count) {
  if (source.reals.empty())
    std::copy_n(&source.integers[from], count, &destination.integers[to]);
  else
    std::copy_n(&source.reals[from], count, &destination.reals[to]);
}

static spec_request_status checkSlots(CommitKVOp op, const Request &request,
                                      Slots &slots, ArrayRef<int64_t> kept,
                                      int64_t count) {
  if (failed(slots.findContext(slots.numRows)))
    return SPEC_REQUEST_BAD_LENGTH;
  int64_t root = slots.contextLen;
  if (op.getHistory() && root + count >= request.getShape(op.getHistory())[1])
    return SPEC_REQUEST_BAD_LENGTH;
  if (op.getCaches().empty())
    return SPEC_REQUEST_OK;
  if (!slots.hasRoomFor(root + kept.back() + 1))
    return SPEC_REQUEST_BAD_LENGTH;
  for (int64_t i : llvm::seq<int64_t>(kept.size()))
    if (kept[i] != i && !(slots.hasPages(root + i, root + i + 1) &&
                          slots.hasPages(root + kept[i], root + kept[i] + 1)))
      return SPEC_REQUEST_BAD_PAGE;
  return SPEC_REQUEST_OK;
}

/// Reads the arguments and writes their copies, so no move sees another.
static void moveRows(CommitKVOp op, const Request &request, Batch &batch,
                     const Slots &slots, ArrayRef<int64_t> kept) {
  SlotOperands operands = op.getSlotOperands();
  for (int64_t i : llvm::seq<int64_t>(kept.size())) {
    for (auto [source, result] :
         llvm::zip_equal(op.getGather(), op.getGathered())) {
      int64_t width = request.getShape(source).back();
      copy(request.get(source), (slots.firstRow + kept[i]) * width,
           batch.written.at(result),
           (request.getIndex() * (batch.drafts + 1) + i) * width, width);
    }
    if (kept[i] == i)
      continue;
    for (Value cache : op.getCaches())
      for (int64_t head : llvm::seq(operands.getNumHeads()))
        copy(request.get(cache), slots.locate(slots.contextLen + kept[i], head),
             batch.written.at(cache), slots.locate(slots.contextLen + i, head),
             operands.getHeadSize());
  }
}

static void extendHistory(CommitKVOp op, const Request &request, Batch &batch,
                          int64_t root, int64_t count) {
  Array &history = batch.written.at(op.getHistory());
  unsigned bits = op.getHistory().getType().getElementTypeBitWidth();
  int64_t next = request.getIndex() * history.shape[1] + root + 1;
  for (int64_t token : request.getIntegers(op.getTokens()).take_front(count))
    history.integers[next++] = llvm::SignExtend64(token, bits);
}

static spec_request_status
evaluateCommitKV(CommitKVOp op, const Request &request, Batch &batch) {
  int64_t &newLen =
      batch.written.at(op.getNewLens()).integers[request.getIndex()];
  if (op.getContextLens())
    newLen = request.getInteger(op.getContextLens());
  Slots slots(op.getSlotOperands(), request);
  if (failed(slots.findRows(batch.drafts)))
    return SPEC_REQUEST_BAD_ROW_OFFSETS;
  if (slots.numRows == 0 ||
      (op.getCounts() && request.getInteger(op.getCounts()) == 0))
    return SPEC_REQUEST_OK;

  bool knowsRows =
      !op.getGather().empty() || op.getRowOffsets() || op.getLastPageLens();
  std::optional<int64_t> given;
  if (op.getCounts())
    given = request.getInteger(op.getCounts());
  auto kept = readPath(request.getIntegers(op.getPath()),
                       knowsRows ? slots.numRows - 1 : kMaxDrafts, given);
  if (!kept)
    return SPEC_REQUEST_BAD_PATH;
  int64_t count = given.value_or(kept->size());
  if (spec_request_status status = checkSlots(op, request, slots, *kept, count))
    return status;

  moveRows(op, request, batch, slots, *kept);
  if (op.getHistory())
    extendHistory(op, request, batch, slots.contextLen, count);
  newLen = slots.contextLen + count;
  return SPEC_REQUEST_OK;
}

static const DefinedPerRequest<CommitKVOp, evaluateCommitKV> kCommitKVReference;
