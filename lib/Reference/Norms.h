//===- Norms.h - Norms and rotary position embedding ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_REFERENCE_NORMS_H
#define SPEC_LIB_REFERENCE_NORMS_H

#include "Request.h"

namespace mlir::spec::reference {

/// Each returns y for all rows, with its tolerances.
Array evaluateOp(RMSNormOp op, const Environment &values);
Array evaluateOp(LayerNormOp op, const Environment &values);
Array evaluateOp(RotaryOp op, const Environment &values);

} // namespace mlir::spec::reference

#endif // SPEC_LIB_REFERENCE_NORMS_H
