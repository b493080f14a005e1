//===- CacheOps.cpp - The ops that read and update a KV cache -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "mlir/IR/TypeUtilities.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::detail;

//===----------------------------------------------------------------------===//
// Rows and slots
//===----------------------------------------------------------------------===//

template <typename OpTy>
static SlotOperands gatherSlotOperands(OpTy op, Value cache, Value rows) {
  return {cache,
          rows,
          op.getContextLens(),
          op.getLastPageLens(),
          op.getPageTable(),
          op.getPageIndices(),
          op.getPageOffsets(),
          op.getRowOffsets(),
          op.getMaxDrafts(),
          op.getHnd()};
}

/// Type inference runs before verification, so there may be no lengths.
template <typename Adaptor>
static Value getLengths(Adaptor adaptor) {
  return adaptor.getContextLens() ? adaptor.getContextLens()
                                  : adaptor.getLastPageLens();
}

template <typename Adaptor>
static int64_t getBatch(Adaptor adaptor) {
  Value lengths = getLengths(adaptor);
  return lengths ? getSizeOrDynamic(lengths, 0) : ShapedType::kDynamic;
}

static LogicalResult verifyHead(Operation *op, Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  int64_t size = type.getShape().back();
  if (size > kMaxHeadSize || size * type.getElementTypeBitWidth() % 32 != 0)
    return op->emitOpError("needs a head size of at most ")
           << kMaxHeadSize << " that is a multiple of 4 bytes, but has "
           << type;
  return success();
}

static LogicalResult verifySlots(CacheOpInterface op) {
  SlotOperands slots = op.getSlotOperands();
  // K1
  if (!slots.contextLens == !slots.lastPageLens)
    return op->emitOpError("needs either context_lens or last_page_lens");
  if (slots.lastPageLens && !(slots.pageIndices && slots.cache))
    return op->emitOpError("needs a cache and page_indices to find a length "
                           "from last_page_lens");
  // K2
  if (slots.pageTable && slots.pageIndices)
    return op->emitOpError("takes page_table or page_indices, not both");
  if (!slots.pageIndices != !slots.pageOffsets)
    return op->emitOpError("needs page_indices and page_offsets together");
  if (failed(verifyPackedRows(op, slots.rowOffsets, slots.maxDrafts)))
    return failure();
  // K3
  if (!slots.cache)
    return success();
  return success(succeeded(verifyPlainLayout(op, slots.cache)) &&
                 succeeded(verifyHead(op, slots.cache)));
}

//===----------------------------------------------------------------------===//
// TreeAttentionOp
//===----------------------------------------------------------------------===//

SlotOperands TreeAttentionOp::getSlotOperands() {
  return gatherSlotOperands(*this, getKCache(), getQuery());
}

LogicalResult TreeAttentionOp::inferReturnTypes(MLIRContext *context,
                                                std::optional<Location> loc,
                                                Adaptor adaptor,
                                                SmallVectorImpl<Type> &types) {
  auto query = dyn_cast<RankedTensorType>(adaptor.getQuery().getType());
  if (!query || query.getRank() == 0)
    return emitOptionalError(loc, "the query must be [B, N+1, Hq, D]");
  types.assign({query, getF32Tensor(context, query.getShape().drop_back()),
                getI32Tensor(context, getBatch(adaptor))});
  return success();
}

std::optional<StringRef> TreeAttentionOp::refuseProducer(OpOperand &operand) {
  if (&operand == &getQueryMutable() && operand.get().getDefiningOp<RotaryOp>())
    return std::nullopt;
  return "attention computes only a rotation of its query";
}

LogicalResult TreeAttentionOp::verify() {
  if (failed(verifySlots(*this)))
    return failure();
  // K4
  int64_t kvHeads = getSlotOperands().getNumHeads();
  if (getNumQueryHeads() % kvHeads != 0)
    return emitOpError("cannot share ")
           << getNumQueryHeads() << " query heads equally between " << kvHeads
           << " KV heads";
  // K5
  Type query = getElementTypeOrSelf(getQuery());
  Type stored = getElementTypeOrSelf(getKCache());
  if (stored != query &&
      stored.getIntOrFloatBitWidth() >= query.getIntOrFloatBitWidth())
    return emitOpError("would lose precision reading a cache of ")
           << stored << " for a query of " << query;
  // K6
  return verifyTree(*this, getTreeAttr(), getParents(), getDepth());
}

//===----------------------------------------------------------------------===//
// AppendKVOp
//===----------------------------------------------------------------------===//

SlotOperands AppendKVOp::getSlotOperands() {
  return gatherSlotOperands(*this, getKCache(), getKeys());
}

LogicalResult AppendKVOp::inferReturnTypes(MLIRContext *context,
                                           std::optional<Location> loc,
                                           Adaptor adaptor,
                                           SmallVectorImpl<Type> &types) {
  types.assign({getI32Tensor(context, getBatch(adaptor))});
  return success();
}

std::optional<StringRef> AppendKVOp::refuseProducer(OpOperand &operand) {
  Value value = operand.get();
  if ((&operand == &getKeysMutable() || &operand == &getValuesMutable()) &&
      (isNormalized(value) || value.getDefiningOp<RotaryOp>()))
    return std::nullopt;
  return "an append computes only a norm or a rotation of its keys and values";
}

LogicalResult AppendKVOp::verify() {
  return success(
      succeeded(verifySlots(*this)) &&
      succeeded(verifyDepth(*this, getDepth().value_or(kMaxDrafts))));
}

//===----------------------------------------------------------------------===//
// CommitKVOp
//===----------------------------------------------------------------------===//

static Value getFirst(ValueRange values) {
  return values.empty() ? Value() : values.front();
}

SlotOperands CommitKVOp::getSlotOperands() {
  return gatherSlotOperands(*this, getFirst(getCaches()),
                            getFirst(getGather()));
}

LogicalResult CommitKVOp::inferReturnTypes(MLIRContext *context,
                                           std::optional<Location> loc,
                                           Adaptor adaptor,
                                           SmallVectorImpl<Type> &types) {
  int64_t batch = getBatch(adaptor);
  int64_t drafts = getSizeOrDynamic(adaptor.getPath(), 1);
  int64_t rows = getOneMore(drafts);
  Type status = getI32Tensor(context, batch);
  Value lengths = getLengths(adaptor);
  types.assign({lengths ? lengths.getType() : status, status});
  for (Type type : adaptor.getGather().getTypes()) {
    auto source = dyn_cast<RankedTensorType>(type);
    if (!source || source.getRank() == 0)
      return emitOptionalError(loc, "a tensor to gather must be [B, N+1, X]");
    types.push_back(source.clone({batch, rows, source.getShape().back()}));
  }
  return success();
}

LogicalResult CommitKVOp::verify() {
  if (failed(verifySlots(*this)) || failed(verifyDepth(*this, kMaxDrafts)))
    return failure();
  // K7
  if (getCaches().size() > kMaxCaches)
    return emitOpError("takes at most ")
           << kMaxCaches << " caches, not " << getCaches().size();
  if (!areDistinctAndAlike(getCaches()))
    return emitOpError("needs distinct caches of one type");
  // K8
  if (!getHistory() != !getTokens() || (getHistory() && !getCounts()))
    return emitOpError("needs tokens and counts to extend a history");
  return success();
}
