//===- Processors.h - What the processors' lowerings share ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOROW_PROCESSORS_H
#define SPEC_LIB_CONVERSION_SPECTOROW_PROCESSORS_H

#include "spec/Conversion/SpecToRow/ProcessorInterface.h"
#include "spec/Dialect/Spec/IR/Attachment.h"

namespace mlir::spec {

/// The base of the lowering of an op with one number for each request.
template <typename Derived, typename OpTy>
struct ParameterLowering
    : ProcessorLoweringInterface::ExternalModel<Derived, OpTy> {
  static Expr read(Operation *op, Request &request) {
    return request.read(cast<OpTy>(op).getParameter()).toF32();
  }

  Expr buildIsValid(Operation *op, Request &request) const {
    ParameterRange range = OpTy::getRange();
    return kernel::isWithin(read(op, request), range.lowest, range.highest);
  }

  Expr buildIsNeutral(Operation *op, Request &request) const {
    return kernel::equal(read(op, request), OpTy::getRange().neutral);
  }
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOROW_PROCESSORS_H
