//===- SmallFloats.cpp - Float conversions from integer ops ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Kernel/Utils/SmallFloats.h"

#include <cmath>

using namespace mlir;
using namespace mlir::kernel;

static constexpr int64_t kF32Fraction = 23, kF32Bias = 127;
static constexpr int64_t kF32Sign = 0x80000000, kF32Infinity = 0x7F800000;

namespace {
struct Format {
  explicit Format(FloatType type)
      : width(type.getWidth()), fraction(type.getFPMantissaWidth() - 1),
        bias(1 - APFloat::semanticsMinExponent(type.getFloatSemantics())),
        largest(APFloat::getLargest(type.getFloatSemantics())
                    .bitcastToAPInt()
                    .getSExtValue()) {}

  int64_t getMagnitudeMask() const { return (int64_t{1} << (width - 1)) - 1; }

  int64_t width, fraction, bias;
  /// The bits of the largest finite number. Infinity or NaN follows it.
  int64_t largest;
};
} // namespace

Expr kernel::widenFloat8(Expr fp8) {
  kernel::Builder &b = fp8.getBuilder();
  // Under an exponent whose top bit is 0, these are an f16 that is 2^8 too
  // small.
  Expr bits = (fp8.bitcast(b.getI8Type()).to(b.getI16Type()) << 7) & 0xBF80;
  // Only NaN has every other bit set, and carries into that one.
  Expr nan = ((bits & 0x3F80) + 0x80) & 0x4000;
  return (bits | nan).bitcast(b.getF16Type()).toF32() * 0x1p8;
}

Expr kernel::widenInSoftware(Expr small) {
  kernel::Builder &b = small.getBuilder();
  Format format(cast<FloatType>(small.getElementType()));
  Expr bits = small.bitcast(b.getIntegerType(format.width)).toI32();
  Expr magnitude = bits & format.getMagnitudeMask();
  Expr shifted = magnitude << (kF32Fraction - format.fraction);
  // No f32 denormal takes part, as the host may have told the CPU to flush
  // them.
  Expr denormal =
      magnitude.toF32() *
      std::ldexp(1.0, static_cast<int>(1 - format.bias - format.fraction));
  Expr widened = select(magnitude < (1 << format.fraction),
                        denormal.bitcast(b.getI32Type()),
                        shifted + ((kF32Bias - format.bias) << kF32Fraction));
  widened =
      select(magnitude <= format.largest, widened, shifted | kF32Infinity);
  return (widened | (bits & kF32Sign)).bitcast(b.getF32Type());
}

Expr kernel::narrowToBF16(Expr value) {
  constexpr int64_t kQuietNaN = 0x7FC00000;
  kernel::Builder &b = value.getBuilder();
  // This comes first, since LLVM would move a last select among the bf16s,
  // where x86 takes one element at a time.
  Expr bits =
      select(equal(value, value), value.bitcast(b.getI32Type()), kQuietNaN);
  Expr lastKept = (bits >> 16) & 1;
  return ((bits + 0x7FFF + lastKept) >> 16)
      .to(b.getI16Type())
      .bitcast(b.getBF16Type());
}

Expr kernel::narrowInSoftware(Expr value, FloatType small) {
  kernel::Builder &b = value.getBuilder();
  Format format(small);
  Expr bits = value.bitcast(b.getI32Type()), magnitude = bits & ~kF32Sign;
  int64_t dropped = kF32Fraction - format.fraction,
          rebias = kF32Bias - format.bias;

  Expr lastKept = (magnitude >> dropped) & 1;
  Expr normal = (magnitude - (rebias << kF32Fraction) +
                 ((1 << (dropped - 1)) - 1) + lastKept) >>
                dropped;
  // The last place of this f32 is the least denormal, so a sum with it rounds.
  int64_t rounder = (rebias + dropped + 1) << kF32Fraction;
  Expr sum = magnitude.bitcast(b.getF32Type()) +
             llvm::bit_cast<float>(static_cast<int32_t>(rounder));
  Expr denormal = sum.bitcast(b.getI32Type()) - rounder;

  Expr narrowed = select(magnitude < ((rebias + 1) << kF32Fraction), denormal,
                         minUnsigned(normal, format.largest + 1));
  narrowed =
      select(magnitude > kF32Infinity, format.getMagnitudeMask(), narrowed);
  narrowed = narrowed | ((bits & kF32Sign) >> (32 - format.width));
  return narrowed.to(b.getIntegerType(format.width)).bitcast(small);
}
