//===- Formulas.h - Arithmetic on each element of a tensor ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_REFERENCE_FORMULAS_H
#define SPEC_LIB_REFERENCE_FORMULAS_H

#include "Request.h"

namespace mlir::spec::reference {

/// Applies `op` to the logits of a request's row number `row`.
void applyFormula(MapLogitsOp op, const Request &request, int64_t row,
                  Row &logits);

} // namespace mlir::spec::reference

#endif // SPEC_LIB_REFERENCE_FORMULAS_H
