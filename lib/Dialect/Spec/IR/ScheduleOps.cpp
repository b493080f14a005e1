//===- ScheduleOps.cpp - Choosing each sequence's depth -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::detail;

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

void ScheduleOp::adjustDispatch(const ExtentSizes &extents,
                                Dispatch &dispatch) {
  // Keeps a sum of survivals, in units of 2^-32, well within an i64.
  constexpr int64_t kMaxRows = int64_t{1} << 26;
  Size sequences = extents.lookup(Extent::Sequences);
  dispatch.requirements.push_back({sequences * (dispatch.drafts + 1),
                                   Requirement::AtMost, kMaxRows,
                                   "at most {1} rows, but B * (N+1) is {0}"});
  // The two lists of keys between which it sorts.
  dispatch.temporaries.push_back(
      {RankedTensorType::get({2, kDynamic}, IntegerType::get(getContext(), 64)),
       {2, sequences * dispatch.drafts}});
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

LogicalResult CalibrateOp::verify() {
  return verifyTable(*this, getTable().getType());
}
