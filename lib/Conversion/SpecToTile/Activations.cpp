//===- Activations.cpp - Elementwise functions of f32s --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Activations.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

/// Returns `exp(-|z|)`, which cannot overflow.
static Expr getDecay(Expr z) {
  return kernel::mass(select(z < 0.0, z, 0.0 - z), z.getBuilder().f32(0));
}

Expr spec::exponential(Expr z) {
  Expr decay = getDecay(z);
  return select(z < 0.0, decay, 1.0 / decay);
}

Expr spec::sigmoid(Expr z) {
  Expr decay = getDecay(z);
  return select(z < 0.0, decay, 1.0) / (decay + 1.0);
}

Expr spec::softplus(Expr z) {
  Expr rest = z.getBuilder().make<math::Log1pOp>(getDecay(z));
  return select(z < 0.0, 0.0, z) + rest;
}

Expr spec::activate(Activation activation, Expr z) {
  using namespace llvm::numbers;
  switch (activation) {
  case Activation::Gelu: {
    Expr erf = z.getBuilder().make<math::ErfOp>(z * inv_sqrt2);
    return z * kernel::fma(erf, 0.5, 0.5);
  }
  case Activation::GeluTanh: {
    // (1 + tanh(u)) / 2 is the sigmoid of 2u.
    constexpr double kSlope = 2 * sqrt2 * inv_sqrtpi;
    return z * sigmoid(z * kernel::fma(z * z, 0.044715 * kSlope, kSlope));
  }
  case Activation::Silu:
    return z * sigmoid(z);
  case Activation::Relu:
    return select(z < 0.0, 0.0, z);
  }
  llvm_unreachable("unknown activation");
}
