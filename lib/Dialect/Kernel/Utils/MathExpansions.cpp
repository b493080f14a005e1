//===- MathExpansions.cpp - Functions without a math library --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// MLIR's approximations serve for logarithms, tanh and erf. Its others call
// `floorf` on a baseline x86-64, lose accuracy as their argument grows, or take
// no negative base.

#include "spec/Dialect/Kernel/Utils/MathExpansions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "spec/Dialect/Kernel/Utils/Sine.h"

#include <cmath>

using namespace mlir;
using namespace mlir::kernel;
namespace numbers = llvm::numbers;

static Expr getMagnitude(Expr x) {
  return x.getBuilder().make<math::AbsFOp>(x);
}

static Expr withSignOf(Expr sign, Expr x) {
  return x.getBuilder().make<math::CopySignOp>(x, sign);
}

static Expr toF64(Expr x) { return x.to(x.getBuilder().getF64Type()); }

/// The coefficients start with that of the highest power.
static Expr evaluatePolynomial(Expr x, ArrayRef<double> coefficients) {
  Expr sum = x.getBuilder().constant(x.getType(), coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = kernel::fma(sum, x, coefficient);
  return sum;
}

//===----------------------------------------------------------------------===//
// Rounding to integers
//===----------------------------------------------------------------------===//

/// From 2^23 on, an f32 has no bits for a fraction.
static Expr expandRoundEven(Expr x) {
  Expr size = getMagnitude(x), rounded = (size + 0x1p23) - 0x1p23;
  return withSignOf(x, select(size < 0x1p23, rounded, size));
}

static Expr expandFloor(Expr x) {
  Expr nearest = expandRoundEven(x), isAbove = nearest > x;
  return select(isAbove, nearest - 1.0, nearest);
}

static Expr expandCeil(Expr x) {
  Expr nearest = expandRoundEven(x), isBelow = nearest < x;
  return withSignOf(x, select(isBelow, nearest + 1.0, nearest));
}

static Expr expandTrunc(Expr x) {
  return withSignOf(x, expandFloor(getMagnitude(x)));
}

static Expr expandRound(Expr x) {
  Expr size = getMagnitude(x), whole = expandFloor(size);
  Expr goesUp = size - whole >= 0.5;
  return withSignOf(x, select(goesUp, whole + 1.0, whole));
}

/// Whether a whole number is odd.
static Expr isOdd(Expr whole) {
  Expr half = whole * 0.5;
  return getMagnitude(half - expandRoundEven(half)) > 0.0;
}

//===----------------------------------------------------------------------===//
// Powers and sines
//===----------------------------------------------------------------------===//

/// Returns `e^r - 1` for an r within ln(2) / 2 of 0, by Taylor's series.
static Expr getGrowth(Expr r) {
  Expr rest = evaluatePolynomial(
      r, {1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2});
  return kernel::fma(r * r, rest, r);
}

/// Returns the f32 of `b^x`, where `b^unit` is 2. `reduce(x, n)` returns the
/// f32 of `(x - n * unit) * ln(b)`.
static Expr raise(Expr x, double unit, function_ref<Expr(Expr, Expr)> reduce) {
  kernel::Builder &b = x.getBuilder();
  // Many logits are -inf, and some CPUs are slow to underflow.
  Expr vanishes = x < -151 * unit, overflows = x > 129 * unit;
  x = select(vanishes, 0.0, select(overflows, 129 * unit, x));
  // Adding this rounds to an integer, and leaves it in the low bits.
  double rounder = x.getElementType().isF64() ? 0x1.8p52 : 0x1.8p23;
  Expr sum = kernel::fma(x, 1 / unit, rounder);
  Expr bits =
      sum.bitcast(b.getIntegerType(x.getElementType().getIntOrFloatBitWidth()));
  Expr n = shiftRightSigned(bits.toI32() << 16, 16);

  // Two factors reach the denormals, and infinity.
  Expr result = getGrowth(reduce(x, sum - rounder)) + 1.0;
  Expr half = shiftRightSigned(n, 1);
  for (Expr exponent : {half, n - half})
    result = result * ((exponent + 127) << 23).bitcast(b.getF32Type());
  return select(vanishes, 0.0, result);
}

/// `x` may be an f64.
static Expr expandExp2(Expr x) {
  return raise(x, 1,
               [](Expr x, Expr n) { return ((x - n) * numbers::ln2).toF32(); });
}

static Expr expandExp(Expr x) {
  return raise(x, numbers::ln2, [](Expr x, Expr n) {
    // This has so few bits that its product with n is exact.
    constexpr double kHigh = 0x1.62e4p-1;
    return kernel::fma(n, kHigh - numbers::ln2, kernel::fma(n, -kHigh, x));
  });
}

static Expr expandExpM1(Expr x) {
  Expr isSmall = getMagnitude(x) < numbers::ln2 / 2, small = getGrowth(x);
  return withSignOf(x, select(isSmall, small, expandExp(x) - 1.0));
}

/// Returns the f64 logarithm of an f32 that is not negative.
static Expr getWideLog2(Expr narrow) {
  kernel::Builder &b = narrow.getBuilder();
  Expr x = toF64(narrow), bits = x.bitcast(b.getI64Type());
  // x is m * 2^exponent, for an m from sqrt(1/2) to sqrt(2).
  Expr exponent =
      shiftRightSigned(bits - llvm::bit_cast<int64_t>(numbers::inv_sqrt2), 52);
  Expr m = (bits - (exponent << 52)).bitcast(b.getF64Type());
  // ln(m) is 2 atanh(s).
  Expr s = m - 1.0;
  s = s / (m + 1.0);
  Expr atanh = s * evaluatePolynomial(s * s, {1.0 / 13, 1.0 / 11, 1.0 / 9,
                                              1.0 / 7, 1.0 / 5, 1.0 / 3, 1.0});
  Expr result = kernel::fma(atanh, 2 * numbers::log2e, toF64(exponent.toI32()));
  result = select(x < kInfinity, result, x);
  return select(equal(x, 0.0), -kInfinity, result);
}

/// The product is in f64, since the power magnifies its error.
static Expr expandPower(Expr x, Expr y) {
  Expr size = getMagnitude(x), log2 = getWideLog2(size);
  Expr result = expandExp2(toF64(y) * log2), isOne = equal(size, 1.0);
  result = select(isOne | equal(y, 0.0), 1.0, result);

  Expr isWhole = equal(expandRoundEven(y), y),
       signedResult = withSignOf(x, result);
  result = select(isWhole & isOdd(y), signedResult, result);
  Expr isNegative = x < 0.0, isFinite = size < kInfinity;
  return select(isNegative & isFinite & logicalNot(isWhole), NAN, result);
}

static Expr expandSin(Expr x) { return findSineAndCosine(x).sine; }
static Expr expandCos(Expr x) { return findSineAndCosine(x).cosine; }

//===----------------------------------------------------------------------===//
// Patterns
//===----------------------------------------------------------------------===//

template <typename OpTy, auto expand>
static LogicalResult expandMathOp(OpTy op, PatternRewriter &rewriter) {
  if (isa<TensorType>(op.getType()) ||
      !getElementTypeOrSelf(op.getType()).isF32())
    return rewriter.notifyMatchFailure(op, "not on scalars or vectors of f32");
  kernel::Builder b(op.getLoc(), rewriter);
  Exprs operands = b.wrap(op->getOperands());
  if constexpr (std::is_invocable_v<decltype(expand), Expr>)
    rewriter.replaceOp(op, Value(expand(operands[0])));
  else
    rewriter.replaceOp(op, Value(expand(operands[0], operands[1])));
  return success();
}

/// Canonicalisation makes these of a conversion to f32 and a rounding.
template <typename OpTy>
static LogicalResult convertThroughF32(OpTy op, PatternRewriter &rewriter) {
  Type element = getElementTypeOrSelf(op.getType());
  if (element.getIntOrFloatBitWidth() >= 32)
    return rewriter.notifyMatchFailure(op, "not to a narrow float");
  kernel::Builder b(op.getLoc(), rewriter);
  Expr wide = b.make<OpTy>(withF32Elements(op.getType()), op.getIn());
  rewriter.replaceOp(op, Value(wide.to(element)));
  return success();
}

void kernel::populateMathExpansionPatterns(RewritePatternSet &patterns) {
  patterns.add(expandMathOp<math::RoundEvenOp, expandRoundEven>);
  patterns.add(expandMathOp<math::FloorOp, expandFloor>);
  patterns.add(expandMathOp<math::CeilOp, expandCeil>);
  patterns.add(expandMathOp<math::TruncOp, expandTrunc>);
  patterns.add(expandMathOp<math::RoundOp, expandRound>);
  patterns.add(expandMathOp<math::ExpOp, expandExp>);
  patterns.add(expandMathOp<math::Exp2Op, expandExp2>);
  patterns.add(expandMathOp<math::ExpM1Op, expandExpM1>);
  patterns.add(expandMathOp<math::PowFOp, expandPower>);
  patterns.add(expandMathOp<math::SinOp, expandSin>);
  patterns.add(expandMathOp<math::CosOp, expandCos>);
  patterns.add(convertThroughF32<arith::SIToFPOp>);
  patterns.add(convertThroughF32<arith::UIToFPOp>);
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return llvm::is_contained(
        {math::LogOp::getOperationName(), math::Log2Op::getOperationName(),
         math::Log1pOp::getOperationName(), math::TanhOp::getOperationName(),
         math::ErfOp::getOperationName()},
        name);
  });
}
