//===- Sine.h - An accurate sine and cosine -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_KERNEL_UTILS_SINE_H
#define SPEC_DIALECT_KERNEL_UTILS_SINE_H

#include "spec/Dialect/Kernel/Utils/Builder.h"

namespace mlir::kernel {

struct SineAndCosine {
  Expr sine, cosine;
};

/// For f32 angles. Both are within 2^-22 of the truth, with the same bits on
/// every target. They are NaN beyond a magnitude of `kMaxAngle`.
SineAndCosine findSineAndCosine(Expr angle);

} // namespace mlir::kernel

#endif // SPEC_DIALECT_KERNEL_UTILS_SINE_H
