//===- Approx.h - Numbers that know their f32 error -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// The reference computes each value in f64 and, beside it, a bound on how far a
// kernel's f32 value may be from it. A comparison within those bounds is a
// near-tie, which a kernel may decide either way.

#ifndef SPEC_LIB_REFERENCE_APPROX_H
#define SPEC_LIB_REFERENCE_APPROX_H

#include "mlir/IR/BuiltinTypes.h"
#include "spec/Reference/Interpreter.h"

#include <cfloat>
#include <cmath>

namespace mlir::spec::reference {

struct Approx {
  double value = 0;
  double error = 0;
};

inline Approx operator+(Approx a, Approx b) {
  return {a.value + b.value, a.error + b.error};
}

inline Approx operator-(Approx a, Approx b) {
  return {a.value - b.value, a.error + b.error};
}

inline Approx operator*(Approx a, Approx b) {
  return {a.value * b.value,
          a.error * std::abs(b.value) + b.error * std::abs(a.value)};
}

inline Approx operator/(Approx a, Approx b) {
  double quotient = a.value / b.value;
  return {quotient,
          (a.error + b.error * std::abs(quotient)) / std::abs(b.value)};
}

/// Gives the result of one f32 operation that type's range and rounding error.
inline Approx inF32(Approx x) {
  if (!(std::abs(x.value) <= FLT_MAX))
    return {x.value * INFINITY};
  if (x.error == 0 && static_cast<float>(x.value) == x.value)
    return x;
  return {x.value, x.error + std::abs(x.value) * FLT_EPSILON + FLT_TRUE_MIN};
}

/// The largest relative error of rounding a normal number to `type`.
inline double getRoundingError(FloatType type) {
  return std::ldexp(1, -static_cast<int>(type.getFPMantissaWidth()));
}

/// The absolute error of a number too small for `type`. Kernels may flush the
/// denormals of the types that have f32's range.
inline double getUnderflowError(FloatType type) {
  return type.isF16() ? 0x1p-24 : FLT_MIN;
}

/// Rounding to a narrow type mostly leaves no error, so equal logits tie in a
/// kernel too.
inline Approx roundWithError(Approx y, Type type) {
  double value = roundTo(y.value, type);
  double low = roundTo(y.value - y.error, type);
  double high = roundTo(y.value + y.error, type);
  if (!std::isfinite(value) || low == high)
    return {value};
  // With its old error, a value is the twin of no other that rounds alike.
  return {value, std::max(value - low, high - value) + y.error};
}

inline bool overlap(Approx a, Approx b) {
  return std::abs(a.value - b.value) < a.error + b.error;
}

/// Equal inputs under equal arithmetic tie in a kernel too. Only they come out
/// with both the same value and the same error.
inline bool areTwins(Approx a, Approx b) {
  return a.value == b.value && a.error == b.error;
}

/// Whether a kernel could rank two elements of a row otherwise.
inline bool maySwap(Approx a, Approx b) {
  return overlap(a, b) && !areTwins(a, b);
}

/// Makes a request's comparisons, and remembers whether any was a near-tie.
class Referee {
public:
  bool isLess(Approx a, Approx b) {
    noteNearTieIf(overlap(a, b));
    return a.value < b.value;
  }

  void noteNearTieIf(bool condition) { nearTie |= condition; }
  bool sawNearTie() const { return nearTie; }

private:
  bool nearTie = false;
};

} // namespace mlir::spec::reference

#endif // SPEC_LIB_REFERENCE_APPROX_H
