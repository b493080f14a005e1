//===- SmallFloats.h - Float conversions from integer ops -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_KERNEL_UTILS_SMALLFLOATS_H
#define SPEC_DIALECT_KERNEL_UTILS_SMALLFLOATS_H

#include "spec/Dialect/Kernel/Utils/Builder.h"

// For f16 and FP8 e4m3, where the hardware has no conversion and LLVM would
// call a library.

namespace mlir::kernel {

/// Returns the f32 of an FP8, by way of f16.
Expr widenFloat8(Expr fp8);

/// Returns the f32 of `small`.
Expr widenInSoftware(Expr small);

/// Rounds an f32 to the nearest bf16, with ties to even.
Expr narrowToBF16(Expr value);

/// Rounds an f32 to the nearest `small` float, with ties to even.
Expr narrowInSoftware(Expr value, FloatType small);

} // namespace mlir::kernel

#endif // SPEC_DIALECT_KERNEL_UTILS_SMALLFLOATS_H
