//===- InverseCDF.h - A draw from a given uniform -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOROW_INVERSECDF_H
#define SPEC_LIB_CONVERSION_SPECTOROW_INVERSECDF_H

#include "spec/Dialect/Row/Utils/Builder.h"

namespace mlir::spec {

/// Returns the first index at which the running sum of `weights` passes `u`
/// times their total, or -1 if that is 0. No weight is negative or NaN, and the
/// one that is chosen is never 0.
kernel::Expr invertCDF(kernel::Expr weights, kernel::Expr u);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOROW_INVERSECDF_H
