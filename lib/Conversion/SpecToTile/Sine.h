//===- Sine.h - An accurate sine and cosine -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_SINE_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_SINE_H

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"

namespace mlir::spec {

struct SineAndCosine {
  Expr sine, cosine;
};

/// For f32 angles. Both are within 2^-22 of the truth, with the same bits on
/// every target. They are NaN beyond a magnitude of `kMaxAngle`.
SineAndCosine findSineAndCosine(Expr angle);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_SINE_H
