//===- Formula.cpp - The code of a formula --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Conversion/SpecToKernel/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::equal;
using kernel::kInfinity;
using kernel::logicalNot;
using kernel::select;

Expr spec::toIntegerBits(Expr value) {
  unsigned width = value.getElementType().getIntOrFloatBitWidth();
  return value.bitcast(value.getBuilder().getIntegerType(width));
}

/// Builds an op like `op` on operands of one shape. It gives floats in f32.
static Expr applyTo(Operation *op, ArrayRef<Expr> operands) {
  kernel::Builder &b = operands[0].getBuilder();
  Type element = op->getResult(0).getType();
  Operation *copy = b.clone(*op);
  copy->setOperands(kernel::toValues(operands));
  copy->getResult(0).setType(
      kernel::withElements(operands[0].getType(),
                           isa<FloatType>(element) ? b.getF32Type() : element));
  return b.wrap(copy->getResult(0));
}

static Expr buildDivision(Operation *op, Expr dividend, Expr divisor) {
  Expr isByZero = equal(divisor, 0), isUnsafe = isByZero;
  // Dividing the least integer by 1 gives what a wrapped -1 would.
  if (isa<arith::DivSIOp, arith::RemSIOp>(op)) {
    unsigned width = dividend.getElementType().getIntOrFloatBitWidth();
    Expr isLeast = equal(dividend, llvm::minIntN(width));
    isUnsafe = isUnsafe | (isLeast & equal(divisor, -1));
  }
  return select(isByZero, 0,
                applyTo(op, {dividend, select(isUnsafe, 1, divisor)}));
}

static Expr buildShift(Operation *op, Expr value, Expr amount) {
  unsigned width = value.getElementType().getIntOrFloatBitWidth();
  Expr limited = kernel::minUnsigned(amount, width - 1);
  Expr shifted = applyTo(op, {value, limited});
  return isa<arith::ShRSIOp>(op) ? shifted
                                 : select(equal(limited, amount), shifted, 0);
}

static Expr buildSaturation(Operation *op, Expr x) {
  unsigned width = op->getResult(0).getType().getIntOrFloatBitWidth();
  bool isSigned = isa<arith::FPToSIOp>(op);
  int64_t least = isSigned ? llvm::minIntN(width) : 0;
  int64_t greatest = isSigned ? llvm::maxIntN(width) : -1;
  double end = std::ldexp(1.0, static_cast<int>(width) - isSigned);
  Expr isLow = x <= static_cast<double>(least), isHigh = x >= end;
  Expr fits = x > static_cast<double>(least);
  fits = fits & (x < end);
  Expr inside = applyTo(op, select(fits, x, 0.0));
  return select(isHigh, greatest, select(isLow, least, inside));
}

/// LLVM's own may give either of two zeros.
template <typename PropagatingOp>
static Expr chooseNumber(Expr x, Expr y) {
  Expr both = x.getBuilder().make<PropagatingOp>(x, y);
  Expr unlessFirstIsNaN = select(equal(y, y), both, x);
  return select(equal(x, x), unlessFirstIsNaN, y);
}

/// MLIR's logarithms take a denormal for the least normal number.
template <typename LogOp>
static Expr buildLogarithm(Expr x, double ofTwo) {
  constexpr int kShift = 32;
  Expr isDenormal = x < FLT_MIN;
  Expr scaled = select(isDenormal, x * std::ldexp(1.0, kShift), x);
  Expr result = x.getBuilder().make<LogOp>(scaled);
  return select(isDenormal, result - kShift * ofTwo, result);
}

/// Without FMA, MLIR's approximation stays just short of 1.
static Expr buildTanh(Expr x) {
  constexpr double kSaturation = 9;
  Expr inside = x.getBuilder().make<math::TanhOp>(x);
  inside = select(x > kSaturation, 1.0, inside);
  return select(x < -kSaturation, -1.0, inside);
}

/// Builds `op` on operands of one shape, whose floats are f32s.
static Expr buildInF32(Operation *op, ArrayRef<Expr> operands) {
  using namespace llvm::numbers;
  Expr x = operands.front(), y = operands.back();
  kernel::Builder &b = x.getBuilder();
  return TypeSwitch<Operation *, Expr>(op)
      .Case<arith::ExtFOp, arith::TruncFOp>([&](auto) { return x; })
      .Case<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(
          [&](auto) { return buildDivision(op, x, y); })
      .Case<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(
          [&](auto) { return buildShift(op, x, y); })
      .Case<arith::FPToSIOp, arith::FPToUIOp>(
          [&](auto) { return buildSaturation(op, x); })
      .Case([&](arith::MaxNumFOp) {
        return chooseNumber<arith::MaximumFOp>(x, y);
      })
      .Case([&](arith::MinNumFOp) {
        return chooseNumber<arith::MinimumFOp>(x, y);
      })
      .Case([&](math::LogOp) { return buildLogarithm<math::LogOp>(x, ln2); })
      .Case([&](math::Log2Op) { return buildLogarithm<math::Log2Op>(x, 1); })
      .Case([&](math::Log10Op) {
        return buildLogarithm<math::LogOp>(x, ln2) * log10e;
      })
      .Case([&](math::TanhOp) { return buildTanh(x); })
      .Case([&](math::RsqrtOp) { return 1.0 / b.make<math::SqrtOp>(x); })
      .Case([&](math::IsNaNOp) { return logicalNot(equal(x, x)); })
      .Case([&](math::IsInfOp) {
        return equal(b.make<math::AbsFOp>(x), kInfinity);
      })
      .Case(
          [&](math::IsFiniteOp) { return b.make<math::AbsFOp>(x) < kInfinity; })
      .Default([&](Operation *) { return applyTo(op, operands); });
}

/// Builds `op` on operands of its own types. It stays scalar if they all are.
static Expr buildOnElements(Operation *op, Exprs operands) {
  Type result = op->getResult(0).getType(), shape = result;
  if (isa<arith::BitcastOp>(op))
    return operands[0].bitcast(result);
  for (Expr operand : operands)
    if (isa<ShapedType>(operand.getType()))
      shape = operand.getType();
  for (Expr &operand : operands) {
    if (isa<FloatType>(operand.getElementType()))
      operand = operand.toF32();
    operand = operand.getBuilder().constant(
        kernel::withElements(shape, operand.getElementType()), operand);
  }
  return buildInF32(op, operands).to(result);
}

Expr spec::buildFormula(kernel::Builder &b, FormulaOpInterface op, Type type,
                        const FormulaSources &sources) {
  DenseMap<Value, Expr> values;
  for (BlockArgument argument : op.getBody()->getArguments())
    if (!argument.use_empty())
      values[argument] = sources.read(argument.getArgNumber());
  for (Operation &inner : op.getBody()->without_terminator()) {
    Expr result;
    if (auto index = dyn_cast<IndexOp>(inner))
      result = sources.getIndex(index.getDim()).toI32();
    else if (isa<arith::ConstantOp>(inner))
      result = b.wrap(b.clone(inner)->getResult(0));
    else
      result = buildOnElements(
          &inner, llvm::map_to_vector(inner.getOperands(), [&](Value operand) {
            return values.at(operand);
          }));
    values[inner.getResult(0)] = result;
  }

  Expr result = values.at(op.getBody()->back().getOperand(0));
  if (result.getType() == type)
    return result;
  // Repeated as integers, since x86 moves a lone bf16 through a library call.
  Expr bits = toIntegerBits(result);
  return b.constant(kernel::withElements(type, bits.getType()), bits)
      .bitcast(result.getType());
}
