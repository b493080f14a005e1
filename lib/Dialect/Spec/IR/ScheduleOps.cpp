//===- ScheduleOps.cpp - Choosing each sequence's depth -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::detail;

static constexpr Dim kSequences{Extent::Sequences};
static constexpr Dim kBins{Extent::Bins}, kNumbers{Extent::Numbers};
static constexpr int64_t kDynamic = ShapedType::kDynamic;

//===----------------------------------------------------------------------===//
// ScheduleOp
//===----------------------------------------------------------------------===//

LogicalResult ScheduleOp::inferReturnTypes(MLIRContext *context,
                                           std::optional<Location> loc,
                                           Adaptor adaptor,
                                           SmallVectorImpl<Type> &types) {
  int64_t batch = getSizeOrDynamic(adaptor.getConfidences(), 0);
  types.assign({getI32Tensor(context, batch),
                getI32Tensor(context, getOneMore(batch)),
                getI32Tensor(context, 1), getI32Tensor(context, batch)});
  return success();
}

SmallVector<Port> ScheduleOp::getPorts() {
  bool isOnDevice = getBudget() && isa<TensorType>(getBudget().getType());
  return getGiven(
      {{getConfidences(), "confidences", {kSequences, kN}},
       {getStepCost(), "step_cost", {{Extent::Budgets, 1}}},
       {getBudget(), "budget", isOnDevice ? Dims{kNumbers} : Dims{}},
       {getLimits(), "limits", {kSequences}},
       {getDraftCost(), "draft_cost"},
       {getDepths(), "depths", {kSequences}},
       {getRowOffsets(), "row_offsets", {{Extent::Sequences, 1}}},
       {getBest(), "best", {kNumbers}},
       {getStatus(), "status", {kSequences}}});
}

//===----------------------------------------------------------------------===//
// PackRowsOp
//===----------------------------------------------------------------------===//

LogicalResult PackRowsOp::inferReturnTypes(MLIRContext *context,
                                           std::optional<Location> loc,
                                           Adaptor adaptor,
                                           SmallVectorImpl<Type> &types) {
  types.assign(2, getI32Tensor(context, kDynamic));
  types.push_back(
      getI32Tensor(context, getSizeOrDynamic(adaptor.getDrafts(), 0)));
  return success();
}

SmallVector<Port> PackRowsOp::getPorts() {
  return getGiven({{getCapacity(), "capacity", {}, Extent::Rows},
                   {getRowOffsets(), "row_offsets", {kBPlusOne}},
                   {getDrafts(), "draft_tokens", {kB, kN}},
                   {getHistory(), "history", {kB, kH}},
                   {getContextLens(), "context_lens", {kB}},
                   {getParents(), "parents", {kB, kN}},
                   {getTokens(), "tokens", {kT}},
                   {getPositions(), "positions", {kT}},
                   {getStatus(), "status", {kB}}});
}

//===----------------------------------------------------------------------===//
// RecordConfidenceOp
//===----------------------------------------------------------------------===//

LogicalResult RecordConfidenceOp::inferReturnTypes(
    MLIRContext *context, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<Type> &types) {
  int64_t batch = getSizeOrDynamic(adaptor.getRecord(), 0);
  types.assign(
      {getF32Tensor(context, {batch, kDynamic}), getI32Tensor(context, batch)});
  return success();
}

SmallVector<Port> RecordConfidenceOp::getPorts() {
  return {{getRecord(), "record", {kB, kNumbers}},
          {getDepths(), "depths", {kB}},
          {getCounts(), "counts", {kB}},
          {getDepth(), "depth", {}, Extent::Drafts},
          {getDecay(), "decay"},
          {getPrior(), "prior"},
          {getConfidences(), "confidences", {kB, kN}},
          {getStatus(), "status", {kB}}};
}

LogicalResult RecordConfidenceOp::verify() {
  // S2
  if (getRecord().getType().getDimSize(1) != 2)
    return emitOpError("needs a record of [B, 2], but has ")
           << getRecord().getType();
  return success();
}

//===----------------------------------------------------------------------===//
// TopConfidenceOp and CalibrateOp
//===----------------------------------------------------------------------===//

// S3
static LogicalResult verifyTable(Operation *op, ShapedType table) {
  if (table.getDimSize(0) != kConfidenceBins || table.getDimSize(1) != 2)
    return op->emitOpError("needs a table of [")
           << kConfidenceBins << ", 2], but has " << table;
  return success();
}

LogicalResult TopConfidenceOp::inferReturnTypes(MLIRContext *context,
                                                std::optional<Location> loc,
                                                Adaptor adaptor,
                                                SmallVectorImpl<Type> &types) {
  types.assign({adaptor.getLogprobs().getType()});
  return success();
}

SmallVector<Port> TopConfidenceOp::getPorts() {
  return {{getLogprobs(), "logprobs", {kB, kN}},
          {getTable(), "table", {kBins, kNumbers}},
          {getConfidences(), "confidences", {kB, kN}}};
}

LogicalResult TopConfidenceOp::verify() {
  return verifyTable(*this, getTable().getType());
}

LogicalResult CalibrateOp::inferReturnTypes(MLIRContext *context,
                                            std::optional<Location> loc,
                                            Adaptor adaptor,
                                            SmallVectorImpl<Type> &types) {
  types.assign(
      {getI32Tensor(context, getSizeOrDynamic(adaptor.getLogprobs(), 0))});
  return success();
}

SmallVector<Port> CalibrateOp::getPorts() {
  return {{getTable(), "table", {kBins, kNumbers}},
          {getLogprobs(), "logprobs", {kSequences, kN}},
          {getDepths(), "depths", {kSequences}},
          {getCounts(), "counts", {kSequences}},
          {getDecay(), "decay"},
          {getStatus(), "status", {kSequences}}};
}

LogicalResult CalibrateOp::verify() {
  return verifyTable(*this, getTable().getType());
}
