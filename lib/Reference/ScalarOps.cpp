//===- ScalarOps.cpp - The ops of a formula -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "ScalarOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "spec/Reference/Interpreter.h"
#include "spec/Support/Limits.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

/// The bounds that `spec.elementwise` promises.
static constexpr double kFunctionError = 0x1p-20, kSineBound = 0x1p-22;

/// Returns an op on floats in f64. It ignores the operands that it lacks.
static double computeReal(Operation *op, double x, double y, double z) {
  APFloat first(x), second(y);
  double angle = std::abs(x) <= kMaxAngle ? x : NAN;
  return TypeSwitch<Operation *, double>(op)
      .Case<arith::ExtFOp, arith::TruncFOp>([&](auto) { return x; })
      .Case([&](arith::AddFOp) { return x + y; })
      .Case([&](arith::SubFOp) { return x - y; })
      .Case([&](arith::MulFOp) { return x * y; })
      .Case([&](arith::DivFOp) { return x / y; })
      .Case([&](arith::NegFOp) { return -x; })
      .Case([&](arith::MaximumFOp) {
        return llvm::maximum(first, second).convertToDouble();
      })
      .Case([&](arith::MinimumFOp) {
        return llvm::minimum(first, second).convertToDouble();
      })
      .Case([&](arith::MaxNumFOp) {
        return llvm::maximumnum(first, second).convertToDouble();
      })
      .Case([&](arith::MinNumFOp) {
        return llvm::minimumnum(first, second).convertToDouble();
      })
      .Case([&](math::AbsFOp) { return std::abs(x); })
      .Case([&](math::CeilOp) { return std::ceil(x); })
      .Case([&](math::CopySignOp) { return std::copysign(x, y); })
      .Case([&](math::CosOp) { return std::cos(angle); })
      .Case([&](math::ErfOp) { return std::erf(x); })
      .Case([&](math::ExpOp) { return std::exp(x); })
      .Case([&](math::Exp2Op) { return std::exp2(x); })
      .Case([&](math::ExpM1Op) { return std::expm1(x); })
      .Case([&](math::FloorOp) { return std::floor(x); })
      .Case([&](math::FmaOp) { return std::fma(x, y, z); })
      .Case([&](math::LogOp) { return std::log(x); })
      .Case([&](math::Log10Op) { return std::log10(x); })
      .Case([&](math::Log1pOp) { return std::log1p(x); })
      .Case([&](math::Log2Op) { return std::log2(x); })
      .Case([&](math::PowFOp) { return std::pow(x, y); })
      .Case([&](math::RoundOp) { return std::round(x); })
      .Case([&](math::RoundEvenOp) { return std::nearbyint(x); })
      .Case([&](math::RsqrtOp) { return 1 / std::sqrt(x); })
      .Case([&](math::SinOp) { return std::sin(angle); })
      .Case([&](math::SqrtOp) { return std::sqrt(x); })
      .Case([&](math::TanhOp) { return std::tanh(x); })
      .Case([&](math::TruncOp) { return std::trunc(x); })
      .DefaultUnreachable("unknown op on floats");
}

/// Returns how far a kernel may be from `result` on exact operands, before it
/// rounds.
static double getOwnError(Operation *op, double x, double y, double result) {
  double relative = kFunctionError * std::abs(result) + FLT_TRUE_MIN;
  return TypeSwitch<Operation *, double>(op)
      .Case<math::ErfOp, math::ExpOp, math::Exp2Op, math::ExpM1Op, math::LogOp,
            math::Log10Op, math::Log1pOp, math::Log2Op, math::PowFOp,
            math::RsqrtOp, math::TanhOp>([&](auto) { return relative; })
      .Case<math::SinOp, math::CosOp>([&](auto) { return kSineBound; })
      .Case([&](math::FmaOp) {
        return FLT_EPSILON * (std::abs(x * y) + std::abs(result)) +
               FLT_TRUE_MIN;
      })
      .Default([](Operation *) { return 0.0; });
}

/// Returns how far the operands' errors may move `result`. Most ops move it
/// furthest where each operand is at an end of its range.
static double getInheritedError(Operation *op, Approx x, Approx y, Approx z,
                                double result) {
  if (isa<math::SinOp, math::CosOp>(op))
    return std::min(x.error, 2.0);
  if (isa<arith::DivFOp>(op) && overlap(y, {}))
    return INFINITY;
  auto getEnds = [](Approx a) {
    return a.error == 0
               ? SmallVector<double, 2>{a.value}
               : SmallVector<double, 2>{a.value - a.error, a.value + a.error};
  };
  double error = 0;
  for (double a : getEnds(x)) {
    for (double b : getEnds(y)) {
      for (double c : getEnds(z)) {
        double moved = std::abs(computeReal(op, a, b, c) - result);
        error = std::isnan(moved) ? INFINITY : std::max(error, moved);
      }
    }
  }
  return error;
}

static Approx evaluateOnReals(Operation *op, SmallVector<Scalar> operands) {
  operands.resize(3);
  Approx x = operands[0].real, y = operands[1].real, z = operands[2].real;
  double result = computeReal(op, x.value, y.value, z.value);
  if (!std::isfinite(result))
    return {result};
  double error = getOwnError(op, x.value, y.value, result) +
                 getInheritedError(op, x, y, z, result);
  return roundWithError({result, error}, op->getResult(0).getType());
}

static APInt computeInteger(Operation *op, const APInt &x, const APInt &y) {
  unsigned width = op->getResult(0).getType().getIntOrFloatBitWidth();
  APInt zero(width, 0);
  return TypeSwitch<Operation *, APInt>(op)
      .Case([&](arith::AddIOp) { return x + y; })
      .Case([&](arith::SubIOp) { return x - y; })
      .Case([&](arith::MulIOp) { return x * y; })
      .Case([&](arith::DivSIOp) { return y.isZero() ? zero : x.sdiv(y); })
      .Case([&](arith::DivUIOp) { return y.isZero() ? zero : x.udiv(y); })
      .Case([&](arith::RemSIOp) { return y.isZero() ? zero : x.srem(y); })
      .Case([&](arith::RemUIOp) { return y.isZero() ? zero : x.urem(y); })
      .Case([&](arith::AndIOp) { return x & y; })
      .Case([&](arith::OrIOp) { return x | y; })
      .Case([&](arith::XOrIOp) { return x ^ y; })
      .Case([&](arith::ShLIOp) { return x.shl(y); })
      .Case([&](arith::ShRSIOp) { return x.ashr(y); })
      .Case([&](arith::ShRUIOp) { return x.lshr(y); })
      .Case([&](arith::MaxSIOp) { return llvm::APIntOps::smax(x, y); })
      .Case([&](arith::MinSIOp) { return llvm::APIntOps::smin(x, y); })
      .Case([&](arith::MaxUIOp) { return llvm::APIntOps::umax(x, y); })
      .Case([&](arith::MinUIOp) { return llvm::APIntOps::umin(x, y); })
      .Case([&](arith::ExtSIOp) { return x.sext(width); })
      .Case([&](arith::ExtUIOp) { return x.zext(width); })
      .Case([&](arith::TruncIOp) { return x.trunc(width); })
      .Case([&](arith::CmpIOp test) {
        return APInt(1, arith::applyCmpPredicate(test.getPredicate(), x, y));
      })
      .Case([&](math::AbsIOp) { return x.abs(); })
      .DefaultUnreachable("unknown op on integers");
}

static Scalar toInteger(Approx x, Type type, bool isUnsigned) {
  auto convert = [&](double real) {
    llvm::APSInt result(type.getIntOrFloatBitWidth(), isUnsigned);
    bool isExact = false;
    APFloat(real).convertToInteger(result, APFloat::rmTowardZero, &isExact);
    return result;
  };
  return {convert(x.value),
          convert(x.value - x.error) != convert(x.value + x.error)};
}

static Scalar toReal(const Scalar &x, Type type, bool isSigned) {
  APFloat real(APFloat::IEEEsingle());
  real.convertFromAPInt(x.integer, isSigned, APFloat::rmNearestTiesToEven);
  return Approx{roundTo(real.convertToDouble(), type),
                x.isUnsure ? INFINITY : 0};
}

static Scalar reinterpret(const Scalar &x, Type from, Type to) {
  uint64_t bits = isa<FloatType>(from) ? encodeReal(x.real.value, from)
                                       : x.integer.getZExtValue();
  if (isa<FloatType>(to))
    return Approx{decodeReal(bits, to), x.isExact() ? 0 : INFINITY};
  // A NaN's bits differ between targets.
  return {APInt(to.getIntOrFloatBitWidth(), bits),
          !x.isExact() || std::isnan(x.real.value)};
}

static Scalar choose(const Scalar &condition, const Scalar &onTrue,
                     const Scalar &onFalse, Type type) {
  Scalar result = condition.integer.isOne() ? onTrue : onFalse;
  if (!condition.isUnsure)
    return result;
  Approx gap = onTrue.real - onFalse.real;
  result.real.error =
      std::isnan(gap.value) ? INFINITY : std::abs(gap.value) + gap.error;
  result.isUnsure = isa<IntegerType>(type);
  return result;
}

Scalar reference::evaluateScalarOp(Operation *op, ArrayRef<Scalar> operands) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    if (auto real = dyn_cast<FloatAttr>(constant.getValue()))
      return Approx{real.getValueAsDouble()};
    return cast<IntegerAttr>(constant.getValue()).getValue();
  }
  Type type = op->getResult(0).getType();
  const Scalar &x = operands.front(), &y = operands.back();
  double real = x.real.value;
  return TypeSwitch<Operation *, Scalar>(op)
      .Case([&](arith::SelectOp) { return choose(x, operands[1], y, type); })
      .Case([&](arith::BitcastOp cast) {
        return reinterpret(x, cast.getIn().getType(), type);
      })
      .Case<arith::FPToSIOp, arith::FPToUIOp>([&](auto) {
        return toInteger(x.real, type, isa<arith::FPToUIOp>(op));
      })
      .Case<arith::SIToFPOp, arith::UIToFPOp>(
          [&](auto) { return toReal(x, type, isa<arith::SIToFPOp>(op)); })
      .Case([&](arith::CmpFOp test) -> Scalar {
        bool holds = arith::applyCmpPredicate(
            test.getPredicate(), APFloat(real), APFloat(y.real.value));
        // Unlike `overlap`, this includes the ends, which are often reached.
        Approx gap = x.real - y.real;
        return {APInt(1, holds), test.getLhs() != test.getRhs() &&
                                     gap.error > 0 &&
                                     std::abs(gap.value) <= gap.error};
      })
      .Case([&](math::IsNaNOp) { return APInt(1, std::isnan(real)); })
      .Case([&](math::IsInfOp) { return APInt(1, std::isinf(real)); })
      .Case([&](math::IsFiniteOp) { return APInt(1, std::isfinite(real)); })
      .Default([&](Operation *) -> Scalar {
        if (isa<FloatType>(type))
          return evaluateOnReals(op, llvm::to_vector(operands));
        return {computeInteger(op, x.integer, y.integer),
                x.isUnsure || y.isUnsure};
      });
}
