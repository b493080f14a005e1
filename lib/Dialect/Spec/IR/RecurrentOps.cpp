//===- RecurrentOps.cpp - The ops on a recurrent layer's state ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "mlir/IR/TypeUtilities.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::detail;

//===----------------------------------------------------------------------===//
// States
//===----------------------------------------------------------------------===//

DeltaShape StateOperands::getShape() const {
  ArrayRef<int64_t> ofState = cast<ShapedType>(state.getType()).getShape();
  ArrayRef<int64_t> ofConv = cast<ShapedType>(convState.getType()).getShape();
  int64_t valueHeads = ofState[1], keySize = ofState[2], valueSize = ofState[3];
  int64_t keyHeads = (ofConv[2] - valueHeads * valueSize) / (2 * keySize);
  return {keyHeads, valueHeads, keySize, valueSize, /*lag=*/ofConv[1]};
}

static LogicalResult verifyState(Operation *op, const StateOperands &operands) {
  for (Value buffer : {operands.state, operands.convState, operands.records})
    if (failed(verifyPlainLayout(op, buffer)))
      return failure();
  DeltaShape shape = operands.getShape();
  // R1
  for (int64_t size : {shape.keySize, shape.valueSize})
    if (size > kMaxStateSize || size % kHeadStep != 0)
      return op->emitOpError("needs head sizes that are multiples of ")
             << kHeadStep << ", up to " << kMaxStateSize << ", but has "
             << operands.state.getType();
  if (shape.lag >= kMaxTaps)
    return op->emitOpError("needs a convolution of width 2 to ")
           << kMaxTaps << ", not " << shape.lag + 1;
  // R2
  int64_t channels = getSizeOrDynamic(operands.convState, 2);
  if (shape.keyHeads < 1 || shape.valueHeads % shape.keyHeads != 0 ||
      shape.getNumChannels() != channels)
    return op->emitOpError("needs 2*Hk*")
           << shape.keySize << " + " << shape.valueHeads * shape.valueSize
           << " channels, for an Hk that divides " << shape.valueHeads
           << ", but has " << channels;
  // R3
  if (int64_t size = getSizeOrDynamic(operands.records, 2);
      size != shape.getRecordSize())
    return op->emitOpError("needs records of ")
           << shape.getRecordSize() << " elements, not " << size;
  return success();
}

//===----------------------------------------------------------------------===//
// TreeDeltaRuleOp
//===----------------------------------------------------------------------===//

StateOperands TreeDeltaRuleOp::getStateOperands() {
  return {getState(), getConvState(), getRecords(), getStateIds(),
          getPending()};
}

SlotOperands TreeDeltaRuleOp::getSlotOperands() {
  SlotOperands operands{};
  operands.rows = getQkv();
  operands.rowOffsets = getRowOffsets();
  operands.maxDrafts = getMaxDrafts();
  return operands;
}

LogicalResult TreeDeltaRuleOp::inferReturnTypes(MLIRContext *context,
                                                std::optional<Location> loc,
                                                Adaptor adaptor,
                                                SmallVectorImpl<Type> &types) {
  auto qkv = dyn_cast<RankedTensorType>(adaptor.getQkv().getType());
  if (!qkv || qkv.getRank() == 0)
    return emitOptionalError(loc, "qkv must be [B, N+1, C]");
  SmallVector<int64_t> shape(qkv.getShape().drop_back());
  shape.append({getSizeOrDynamic(adaptor.getState(), 1),
                getSizeOrDynamic(adaptor.getState(), 3)});
  int64_t batch = adaptor.getRowOffsets() ? ShapedType::kDynamic : shape[0];
  types.assign({qkv.clone(shape), getI32Tensor(context, batch)});
  return success();
}

LogicalResult TreeDeltaRuleOp::verify() {
  if (failed(verifyState(*this, getStateOperands())) ||
      failed(verifyPackedRows(*this, getRowOffsets(), getMaxDrafts())))
    return failure();
  // R4
  return verifyTree(*this, getTreeAttr(), getParents(), getDepth());
}

//===----------------------------------------------------------------------===//
// CommitStateOp
//===----------------------------------------------------------------------===//

StateOperands CommitStateOp::getStateOperands() {
  return {getStates()[0], getConvStates()[0], getRecords()[0], getStateIds(),
          getPending()};
}

LogicalResult CommitStateOp::inferReturnTypes(MLIRContext *context,
                                              std::optional<Location> loc,
                                              Adaptor adaptor,
                                              SmallVectorImpl<Type> &types) {
  types.assign({getI32Tensor(context, getSizeOrDynamic(adaptor.getPath(), 0))});
  return success();
}

LogicalResult CommitStateOp::verify() {
  // R5
  size_t layers = getStates().size();
  if (layers < 1 || layers > kMaxRecurrentLayers)
    return emitOpError("takes 1 to ")
           << kMaxRecurrentLayers << " layers, not " << layers;
  for (ValueRange list : {getStates(), getConvStates(), getRecords()})
    if (list.size() != layers || !areDistinctAndAlike(list))
      return emitOpError("needs ")
             << layers << " distinct values of one type in each list";
  return success(succeeded(verifyState(*this, getStateOperands())) &&
                 succeeded(verifyDepth(*this, kMaxDrafts)));
}
