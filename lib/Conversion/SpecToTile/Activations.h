//===- Activations.h - Elementwise functions of f32s ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_ACTIVATIONS_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_ACTIVATIONS_H

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"

namespace mlir::spec {

/// Unlike `math.exp`, this needs no library on any target.
Expr exponential(Expr z);
Expr sigmoid(Expr z);
Expr softplus(Expr z);
Expr activate(Activation activation, Expr z);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_ACTIVATIONS_H
