//===- RowOps.cpp - Ops of the row dialect --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Builders.h"
#include "spec/Dialect/Row/IR/Row.h"
#include "spec/Support/Random.h"

using namespace mlir;
using namespace mlir::row;

static ParseResult parseSameTypes(OpAsmParser &, ArrayRef<Type> given,
                                  SmallVectorImpl<Type> &types) {
  llvm::append_range(types, given);
  return success();
}

static void printSameTypes(OpAsmPrinter &, Operation *, TypeRange, TypeRange) {}

#define GET_OP_CLASSES
#include "spec/Dialect/Row/IR/RowOps.cpp.inc"

static LogicalResult verifyStaticLength(Operation *op, MemRefType buffer) {
  if (buffer.getRank() == 0 || buffer.getShape().back() < 1)
    return op->emitOpError("needs a static last dimension in ") << buffer;
  return success();
}

LogicalResult LoadBitsOp::verify() {
  MemRefType buffer = getBuffer().getType();
  if (getIndices().size() != buffer.getShape().size())
    return emitOpError("needs one index for each dimension of ") << buffer;
  return verifyStaticLength(*this, buffer);
}

LogicalResult ScatterOp::verify() {
  if (!(*this)->getParentOfType<SweepOp>())
    return emitOpError("belongs in a sweep, or each worker would repeat it");
  return success();
}

LogicalResult ThresholdOp::verify() {
  if (getKeys() && getLength(getKeys()) != getLength(getLogits()))
    return emitOpError("needs one key for each logit");
  return success();
}

LogicalResult LoadOp::verify() {
  if (getClamped() && failed(verifyStaticLength(*this, getBuffer().getType())))
    return failure();
  return kernel::verifyAccess(*this, getBuffer().getType(), getIndices());
}

LogicalResult StoreOp::verify() {
  return kernel::verifyAccess(*this, getBuffer().getType(), getIndices());
}

LogicalResult BlockSumOp::inferReturnTypes(MLIRContext *,
                                           std::optional<Location> loc,
                                           Adaptor adaptor,
                                           SmallVectorImpl<Type> &types) {
  auto type = dyn_cast<RankedTensorType>(adaptor.getRow().getType());
  if (!type || type.getRank() != 1 || !type.hasStaticShape())
    return emitOptionalError(loc, "the operand must be a row");
  types.push_back(type.clone(
      llvm::divideCeilSigned(type.getDimSize(0), spec::kRaceBlockSize)));
  return success();
}

/// Checks the types that the one block of `op` takes and yields.
static LogicalResult verifyBody(Operation *op, ArrayRef<Type> arguments,
                                ArrayRef<Type> yielded) {
  Block &body = op->getRegion(0).front();
  if (!llvm::equal(body.getArgumentTypes(), arguments))
    return op->emitOpError("needs a body that takes (") << arguments << ")";
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), yielded))
    return op->emitOpError("needs a body that yields (") << yielded << ")";
  return success();
}

LogicalResult MapOp::verifyRegions() {
  return verifyBody(*this, getElementTypeOrSelf(getInput()),
                    getElementTypeOrSelf(getResult()));
}

LogicalResult CountOp::verifyRegions() {
  Type node = IndexType::get(getContext());
  return verifyBody(*this, node, {IntegerType::get(getContext(), 32), node});
}

LogicalResult TaskOp::verifyRegions() {
  if ((*this)->getParentOfType<SweepOp>() || (*this)->getParentOfType<TaskOp>())
    return emitOpError("cannot be part of a sweep or of another task");
  return verifyBody(*this, {}, llvm::to_vector(getResultTypes()));
}

LogicalResult ShardOp::verify() {
  if (getOffsetAttr().getInt() > getLength(getResult()) - getLength(getPart()))
    return emitOpError("has a part that passes the end of ") << getType();
  return success();
}

LogicalResult ExchangeOp::verifyRegions() {
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  auto isGathered = [](Value sent, Value result) {
    return getElementTypeOrSelf(sent) == getElementTypeOrSelf(result) &&
           countWords(sent) > 0 && getLength(result) % countWords(sent) == 0;
  };
  if (!yield || getBody()->getNumArguments() != 0 ||
      !llvm::all_of_zip(yield.getValues(), getResults(), isGathered))
    return emitOpError("needs a body that yields one rank's share of each "
                       "result");
  return success();
}

LogicalResult WalkOp::verifyRegions() {
  if (!llvm::equal(getState().getTypes(), getResultTypes()))
    return emitOpError("needs results of the types of its state");
  SmallVector<Type> types{IndexType::get(getContext())};
  llvm::append_range(types, getResultTypes());
  return verifyBody(*this, types, types);
}

std::optional<int64_t> SweepOp::getStaticNumChunks() {
  std::optional<int64_t> begin = getConstantIntValue(getBegin());
  std::optional<int64_t> end = getConstantIntValue(getEnd());
  if (!begin || !end)
    return std::nullopt;
  return *end - *begin;
}

LogicalResult SweepOp::verifyRegions() {
  if ((*this)->getParentOfType<SweepOp>())
    return emitOpError("cannot be nested: one worker runs a sweep's body");
  SmallVector<Type> elements;
  for (Value result : getResults()) {
    if (getConstantIntValue(getBegin()) != 0 ||
        getStaticNumChunks() != getLength(result))
      return emitOpError("must cover chunks 0 to ")
             << getLength(result) << " to give " << result.getType();
    elements.push_back(getElementTypeOrSelf(result));
  }
  return verifyBody(*this, IndexType::get(getContext()), elements);
}
