//===- MathExpansions.h - Functions without a math library ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_KERNEL_UTILS_MATHEXPANSIONS_H
#define SPEC_DIALECT_KERNEL_UTILS_MATHEXPANSIONS_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::kernel {

/// Adds the patterns that turn `math` ops on f32 scalars and vectors into
/// arithmetic that every target has.
void populateMathExpansionPatterns(RewritePatternSet &patterns);

} // namespace mlir::kernel

#endif // SPEC_DIALECT_KERNEL_UTILS_MATHEXPANSIONS_H
