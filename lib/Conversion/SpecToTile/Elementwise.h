//===- Elementwise.h - A formula on one run of its result -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_ELEMENTWISE_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_ELEMENTWISE_H

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"

namespace mlir::spec {

/// Neighbours along the last dimension of a formula's result. The first exists,
/// and the others may pass the end of its row.
struct FormulaRun {
  /// Those of the first. The last is a multiple of `length`.
  Exprs indices;
  int64_t length;
  /// An input that is not in memory, if any, and its elements.
  Value given = {};
  Expr givenElements = {};
};

/// Computes a run of the result of `op`, and writes it.
void writeFormulaRun(Request &request, ElementwiseOp op, const FormulaRun &run,
                     const Target &target);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_ELEMENTWISE_H
