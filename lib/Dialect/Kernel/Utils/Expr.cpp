//===- Expr.cpp - Expressions on scalars, rows and vectors ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Kernel/Utils/Builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::kernel;

//===----------------------------------------------------------------------===//
// Types and broadcasting
//===----------------------------------------------------------------------===//

Expr Expr::to(Type element) const {
  Type source = getElementType();
  Type type = withElements(getType(), element);
  if (source == element)
    return *this;
  if (isa<FloatType>(element) && !isa<FloatType>(source))
    return builder->make<arith::SIToFPOp>(type,
                                          source.isIndex() ? toI64() : *this);
  if (isa<FloatType>(element) &&
      source.getIntOrFloatBitWidth() > element.getIntOrFloatBitWidth())
    return builder->make<arith::TruncFOp>(type, *this);
  if (isa<FloatType>(element))
    return builder->make<arith::ExtFOp>(type, *this);
  if (source.isIndex() || element.isIndex())
    return builder->make<arith::IndexCastOp>(type, *this);
  if (source.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth())
    return builder->make<arith::ExtSIOp>(type, *this);
  return builder->make<arith::TruncIOp>(type, *this);
}

Expr Expr::toI32() const { return to(builder->getI32Type()); }
Expr Expr::toI64() const { return to(builder->getI64Type()); }
Expr Expr::toIndex() const { return to(builder->getIndexType()); }
Expr Expr::toF32() const { return to(builder->getF32Type()); }

Expr Expr::bitcast(Type element) const {
  return builder->make<arith::BitcastOp>(withElements(getType(), element),
                                         *this);
}

Expr Term::materialize(kernel::Builder &builder, Type type) const {
  Type element = getElementTypeOrSelf(type);
  Expr value;
  if (const Expr *expr = asExpr()) {
    value = *expr;
  } else if (isa<FloatType>(element)) {
    const double *real = std::get_if<double>(&storage);
    value = builder.make<arith::ConstantOp>(builder.getFloatAttr(
        element, real ? *real : std::get<int64_t>(storage)));
  } else {
    unsigned bits = element.isIndex() ? IndexType::kInternalStorageBitWidth
                                      : element.getIntOrFloatBitWidth();
    APInt number(bits, std::get<int64_t>(storage), /*isSigned=*/true,
                 /*implicitTrunc=*/true);
    value = builder.make<arith::ConstantOp>(IntegerAttr::get(element, number));
  }

  if (value.getType() == type)
    return value;
  if (isa<VectorType>(type))
    return builder.make<vector::BroadcastOp>(type, value);
  return builder.make<SplatOp>(type, value);
}

static int64_t countElements(Value value) {
  auto shaped = dyn_cast<ShapedType>(value.getType());
  return shaped ? shaped.getNumElements() : 0;
}

/// Brings `terms` to one type, that of the largest.
static Exprs unify(ArrayRef<Term> terms) {
  const Expr *model = nullptr;
  for (const Term &term : terms)
    if (const Expr *expr = term.asExpr())
      if (!model || countElements(*expr) > countElements(*model))
        model = expr;
  if (!model)
    llvm::reportFatalInternalError("an expression needs a typed operand");
  return llvm::map_to_vector(terms, [&](const Term &term) {
    return term.materialize(model->getBuilder(), model->getType());
  });
}

template <typename IntOp, typename FloatOp = IntOp>
static Expr buildBinary(Term lhs, Term rhs) {
  Exprs operands = unify({lhs, rhs});
  kernel::Builder &b = operands[0].getBuilder();
  if (isa<FloatType>(operands[0].getElementType()))
    return b.make<FloatOp>(operands[0], operands[1]);
  return b.make<IntOp>(operands[0], operands[1]);
}

static Expr buildComparison(arith::CmpIPredicate onInts,
                            arith::CmpFPredicate onFloats, Term lhs, Term rhs) {
  Exprs operands = unify({lhs, rhs});
  kernel::Builder &b = operands[0].getBuilder();
  if (isa<FloatType>(operands[0].getElementType()))
    return b.make<arith::CmpFOp>(onFloats, operands[0], operands[1]);
  return b.make<arith::CmpIOp>(onInts, operands[0], operands[1]);
}

//===----------------------------------------------------------------------===//
// Elementwise expressions
//===----------------------------------------------------------------------===//

namespace mlir::kernel {
using IntTest = arith::CmpIPredicate;
using FloatTest = arith::CmpFPredicate;

Expr operator+(Term lhs, Term rhs) {
  return buildBinary<arith::AddIOp, arith::AddFOp>(lhs, rhs);
}
Expr operator-(Term lhs, Term rhs) {
  return buildBinary<arith::SubIOp, arith::SubFOp>(lhs, rhs);
}
Expr operator*(Term lhs, Term rhs) {
  return buildBinary<arith::MulIOp, arith::MulFOp>(lhs, rhs);
}
Expr operator/(Term lhs, Term rhs) {
  return buildBinary<arith::DivSIOp, arith::DivFOp>(lhs, rhs);
}
Expr operator&(Term lhs, Term rhs) {
  return buildBinary<arith::AndIOp>(lhs, rhs);
}
Expr operator|(Term lhs, Term rhs) {
  return buildBinary<arith::OrIOp>(lhs, rhs);
}
Expr operator^(Term lhs, Term rhs) {
  return buildBinary<arith::XOrIOp>(lhs, rhs);
}
Expr operator<<(Term lhs, Term rhs) {
  return buildBinary<arith::ShLIOp>(lhs, rhs);
}
Expr operator>>(Term lhs, Term rhs) {
  return buildBinary<arith::ShRUIOp>(lhs, rhs);
}
Expr operator<(Term lhs, Term rhs) {
  return buildComparison(IntTest::slt, FloatTest::OLT, lhs, rhs);
}
Expr operator<=(Term lhs, Term rhs) {
  return buildComparison(IntTest::sle, FloatTest::OLE, lhs, rhs);
}
Expr operator>(Term lhs, Term rhs) {
  return buildComparison(IntTest::sgt, FloatTest::OGT, lhs, rhs);
}
Expr operator>=(Term lhs, Term rhs) {
  return buildComparison(IntTest::sge, FloatTest::OGE, lhs, rhs);
}
Expr equal(Term lhs, Term rhs) {
  return buildComparison(IntTest::eq, FloatTest::OEQ, lhs, rhs);
}
} // namespace mlir::kernel

Expr kernel::logicalNot(Expr condition) { return condition ^ -1; }

Expr kernel::isWithin(Expr value, Term low, Term high) {
  Expr isHighEnough = value >= low;
  return isHighEnough & (value <= high);
}

Expr kernel::select(Expr condition, Term onTrue, Term onFalse) {
  kernel::Builder &b = condition.getBuilder();
  Exprs arms = unify({onTrue, onFalse});
  if (isa<ShapedType>(condition.getType()))
    for (Expr &arm : arms)
      arm = b.constant(withElements(condition.getType(), arm.getElementType()),
                       arm);
  return b.make<arith::SelectOp>(condition, arms[0], arms[1]);
}

Expr kernel::max(Term value, Term floor) {
  return buildBinary<arith::MaxSIOp, MaxOp>(value, floor);
}

Expr kernel::minUnsigned(Term lhs, Term rhs) {
  return buildBinary<arith::MinUIOp>(lhs, rhs);
}

Expr kernel::clamp(Expr value, Term low, Term high) {
  return buildBinary<arith::MinSIOp>(max(value, low), high);
}

Expr kernel::shiftRightSigned(Term lhs, Term rhs) {
  return buildBinary<arith::ShRSIOp>(lhs, rhs);
}

Division kernel::divide(Expr dividend, Term divisor) {
  return {buildBinary<arith::DivUIOp>(dividend, divisor),
          buildBinary<arith::RemUIOp>(dividend, divisor)};
}

Expr kernel::log(Expr value) {
  return value.getBuilder().make<math::LogOp>(value);
}

Expr kernel::fma(Term a, Term b, Term c) {
  Exprs operands = unify({a, b, c});
  return operands[0].getBuilder().make<math::FmaOp>(operands[0], operands[1],
                                                    operands[2]);
}

Expr kernel::mass(Expr logit, Expr peak) {
  return logit.getBuilder().make<MassOp>(logit.getType(), logit, peak);
}

//===----------------------------------------------------------------------===//
// Vectors
//===----------------------------------------------------------------------===//

Expr kernel::getElement(Expr vector, int64_t index) {
  return vector.getBuilder().make<vector::ExtractOp>(vector, index);
}

Expr kernel::fromElements(ArrayRef<Expr> elements) {
  return elements[0].getBuilder().make<vector::FromElementsOp>(
      VectorType::get(elements.size(), elements[0].getType()),
      toValues(elements));
}

Expr kernel::fold(Expr vector, function_ref<Expr(Expr, Expr)> combine) {
  for (int64_t half = getLength(vector) / 2; half > 0; half /= 2) {
    auto take = [&](int64_t first) {
      return vector.getBuilder().make<vector::ShuffleOp>(
          vector, vector, llvm::to_vector(llvm::seq(first, first + half)));
    };
    Expr low = take(0);
    vector = combine(take(half), low);
  }
  return getElement(vector, 0);
}

Expr kernel::anyOf(Expr mask) {
  return mask.getBuilder().make<vector::ReductionOp>(vector::CombiningKind::OR,
                                                     mask);
}

static Expr toWord(Expr mask) {
  kernel::Builder &b = mask.getBuilder();
  auto word = VectorType::get(1, b.getIntegerType(getLength(mask)));
  return getElement(b.make<vector::BitCastOp>(word, mask), 0);
}

Expr kernel::toBits(Expr mask) {
  kernel::Builder &b = mask.getBuilder();
  return b.wrap(b.createOrFold<arith::ExtUIOp>(b.getI32Type(), toWord(mask)));
}

void kernel::forEachSet(Expr mask, function_ref<void(Expr)> body) {
  kernel::Builder &b = mask.getBuilder();
  auto visit = [&](const Exprs &left) {
    body(b.make<math::CountTrailingZerosOp>(left[0]).toIndex());
    return Exprs{left[0] & (left[0] - 1)};
  };
  b.loop(
      {toWord(mask)},
      [](const Exprs &left) { return logicalNot(equal(left[0], 0)); }, visit);
}
