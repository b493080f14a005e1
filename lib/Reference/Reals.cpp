//===- Reals.cpp - Rounding to the float types ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Reference/Interpreter.h"

using namespace mlir;
using namespace mlir::spec;

uint64_t reference::encodeReal(double value, Type type) {
  APFloat rounded(value);
  bool losesInfo = false;
  rounded.convert(cast<FloatType>(type).getFloatSemantics(),
                  APFloat::rmNearestTiesToEven, &losesInfo);
  return rounded.bitcastToAPInt().getZExtValue();
}

double reference::decodeReal(uint64_t bits, Type type) {
  auto real = cast<FloatType>(type);
  return APFloat(real.getFloatSemantics(), APInt(real.getWidth(), bits))
      .convertToDouble();
}

double reference::roundTo(double value, Type type) {
  return decodeReal(encodeReal(value, type), type);
}

bool reference::isClose(double actual, double right, double tolerance) {
  if (std::isnan(right))
    return std::isnan(actual);
  if (std::isinf(right))
    return actual == right;
  return std::abs(actual - right) <= tolerance * (1 + std::abs(right));
}
