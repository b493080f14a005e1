//===- Sine.cpp - An accurate sine and cosine -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Kernel/Utils/Sine.h"

#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::kernel;
using spec::kMaxAngle;

namespace {
/// An angle as whole quarter turns, of which only the low bits are kept, and a
/// rest of about pi/4 at most.
struct ReducedAngle {
  Expr quarters, rest;
};
} // namespace

static ReducedAngle reduceAngle(Expr angle) {
  // 2/pi in two parts. The first has 29 bits, so that its product with an f32
  // is exact in f64.
  constexpr double kHigh = 0x1.45f306dp-1, kLow = 0x1.9391054a7f09dp-30;
  // Adding this leaves no bits for a fraction.
  constexpr double kRounder = 0x1.8p52;
  kernel::Builder &b = angle.getBuilder();
  Expr wide = angle.to(b.getF64Type());
  Expr high = wide * kHigh, low = wide * kLow;
  Expr rounded = high + low + kRounder;
  Expr fraction = high - (rounded - kRounder) + low;
  return {rounded.bitcast(b.getI64Type()).toI32(),
          (fraction * (llvm::numbers::pi / 2)).toF32()};
}

/// Horner's rule with no FMA, which some targets lack.
static Expr evaluateSeries(Expr x, ArrayRef<double> highestFirst) {
  Expr sum = x.getBuilder().constant(x.getType(), highestFirst.front());
  for (double coefficient : highestFirst.drop_front())
    sum = sum * x + coefficient;
  return sum;
}

SineAndCosine kernel::findSineAndCosine(Expr angle) {
  auto [quarters, rest] = reduceAngle(angle);
  rest = select(isWithin(angle, -kMaxAngle, kMaxAngle), rest, NAN);
  // Taylor's series, whose next terms are under 2e-9.
  Expr square = rest * rest;
  Expr cube = square * rest;
  Expr sine = rest + cube * evaluateSeries(square, {1.0 / 362880, -1.0 / 5040,
                                                    1.0 / 120, -1.0 / 6});
  Expr cosine = evaluateSeries(
      square, {-1.0 / 3628800, 1.0 / 40320, -1.0 / 720, 1.0 / 24, -1.0 / 2, 1});

  auto sineAfter = [&](Expr turned) {
    Expr value = select(equal(turned & 1, 0), sine, cosine);
    return select(equal(turned & 2, 0), value, value * -1);
  };
  return {sineAfter(quarters), sineAfter(quarters + 1)};
}
