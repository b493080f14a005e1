//===- ProgramOps.cpp - Ops that join others into programs ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;

LogicalResult ListType::verify(function_ref<InFlightDiagnostic()> emitError,
                               int64_t length, Type elementType) {
  if (length < 1 || length > kMaxListLength)
    return emitError() << "a list has 1 to " << kMaxListLength
                       << " elements, not " << length;
  if (!isa<RankedTensorType, MemRefType, PackedType>(elementType))
    return emitError() << "a list holds tensors, memrefs or packed weights, "
                          "not "
                       << elementType;
  return success();
}

Type spec::getStorageType(Type type) {
  if (auto list = dyn_cast<ListType>(type))
    type = list.getElementType();
  auto packed = dyn_cast<PackedType>(type);
  return packed ? packed.getStorageType() : type;
}

LogicalResult FusedOp::verifyRegions() {
  auto results = dyn_cast<FusedResultsOp>(getBody()->getTerminator());
  if (!results || results.getOperandTypes() != getResultTypes())
    return emitOpError("must end in a spec.fused_results of its result types");
  return success();
}

RankedTensorType spec::getMaximaType(RankedTensorType logits) {
  SmallVector<int64_t> shape(logits.getShape());
  shape.back() =
      2 * llvm::divideCeilSigned(shape.back(), Packing::kPanelOutputs);
  return RankedTensorType::get(shape,
                               IntegerType::get(logits.getContext(), 32));
}

static LogicalResult verifyMaxima(Operation *op, RankedTensorType logits,
                                  RankedTensorType maxima) {
  if (logits.getShape().back() < 1 || getMaximaType(logits) != maxima)
    return op->emitOpError("needs two words for each panel of ")
           << logits << ", but has " << maxima;
  return success();
}

LogicalResult ToMaximaOp::verify() {
  return verifyMaxima(*this, getLogits().getType(), getType());
}

LogicalResult FromMaximaOp::verify() {
  return verifyMaxima(*this, getType(), getMaxima().getType());
}
