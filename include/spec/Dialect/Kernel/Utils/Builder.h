//===- Builder.h - Writes kernels as C++ expressions ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Lets an algorithm read as its formula: `u * q < p` builds two arith ops. The
// same text serves scalars, rows and vectors, since a scalar or a C++ number
// beside a shaped operand is broadcast. Integers are signed.

#ifndef SPEC_DIALECT_KERNEL_UTILS_BUILDER_H
#define SPEC_DIALECT_KERNEL_UTILS_BUILDER_H

#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "spec/Dialect/Kernel/IR/Kernel.h"

#include <limits>
#include <variant>

namespace mlir::kernel {

class Builder;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A value that knows where to build the ops that use it.
class Expr : public Value {
public:
  Expr() = default;
  Expr(Builder &builder, Value value) : Value(value), builder(&builder) {}

  Builder &getBuilder() const { return *builder; }
  Type getElementType() const { return getElementTypeOrSelf(getType()); }

  /// Rounds or widens a float, or converts an integer or index, keeping its
  /// sign.
  Expr to(Type element) const;
  Expr toI32() const;
  Expr toI64() const;
  Expr toIndex() const;
  Expr toF32() const;
  Expr bitcast(Type element) const;

private:
  Builder *builder = nullptr;
};

using Exprs = SmallVector<Expr>;

/// An operand: an Expr, or a number that takes its partner's type.
class Term {
public:
  Term(Expr expr) : storage(expr) {}
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T> ||
                                                    std::is_enum_v<T>>>
  Term(T number) {
    if constexpr (std::is_floating_point_v<T>)
      storage = static_cast<double>(number);
    else
      storage = static_cast<int64_t>(number);
  }

  const Expr *asExpr() const { return std::get_if<Expr>(&storage); }
  /// Returns the operand as a value of `type`.
  Expr materialize(Builder &builder, Type type) const;

private:
  std::variant<Expr, int64_t, double> storage;
};

Expr operator+(Term lhs, Term rhs);
Expr operator-(Term lhs, Term rhs);
Expr operator*(Term lhs, Term rhs);
Expr operator/(Term lhs, Term rhs);
Expr operator&(Term lhs, Term rhs);
Expr operator|(Term lhs, Term rhs);
Expr operator^(Term lhs, Term rhs);
Expr operator<<(Term lhs, Term rhs);
/// Shifts zeros in.
Expr operator>>(Term lhs, Term rhs);

// Every comparison with a NaN is false.
Expr operator<(Term lhs, Term rhs);
Expr operator<=(Term lhs, Term rhs);
Expr operator>(Term lhs, Term rhs);
Expr operator>=(Term lhs, Term rhs);
Expr equal(Term lhs, Term rhs);
Expr logicalNot(Expr condition);
Expr isWithin(Expr value, Term low, Term high);

/// One of `onTrue` and `onFalse` must be an Expr, to give the type.
Expr select(Expr condition, Term onTrue, Term onFalse);
/// For floats, `floor` must not be NaN.
Expr max(Term value, Term floor);
Expr minUnsigned(Term lhs, Term rhs);
/// For integers.
Expr clamp(Expr value, Term low, Term high);
Expr shiftRightSigned(Term lhs, Term rhs);
/// For a positive number.
Expr log(Expr value);
struct Division {
  Expr quotient, remainder;
};
/// For integers that are not negative.
Division divide(Expr dividend, Term divisor);
/// `a * b + c`, fused on each target that can.
Expr fma(Term a, Term b, Term c);
/// `exp(logit - peak)`, as `kernel.mass` defines it.
Expr mass(Expr logit, Expr peak);

// Vectors.
Expr getElement(Expr vector, int64_t index);
Expr fromElements(ArrayRef<Expr> elements);
/// Combines the halves of a vector, and of the result, down to one element.
Expr fold(Expr vector, function_ref<Expr(Expr high, Expr low)> combine);
Expr anyOf(Expr mask);
/// Returns an i32 with a bit for each of under 32 elements.
Expr toBits(Expr mask);
/// Runs `body` on the index of each true element of a vector.
void forEachSet(Expr mask, function_ref<void(Expr index)> body);

/// Builds constants and structured control flow, with lambdas for regions.
class Builder : public ImplicitLocOpBuilder {
public:
  /// Builds in front of `op`, with its location.
  explicit Builder(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}
  /// Builds where `builder` does, and tells its listener.
  Builder(Location loc, const OpBuilder &builder)
      : ImplicitLocOpBuilder(loc, builder) {}

  Expr wrap(Value value) { return {*this, value}; }
  Exprs wrap(ValueRange values);

  /// Creates an op and returns its one result.
  template <typename OpTy, typename... Args>
  Expr make(Args &&...args) {
    return wrap(OpTy::create(*this, std::forward<Args>(args)...)->getResult(0));
  }

  Expr constant(Type type, Term number) {
    return number.materialize(*this, type);
  }
  Expr index(int64_t value) { return constant(getIndexType(), value); }
  Expr i32(int64_t value) { return constant(getI32Type(), value); }
  Expr f32(double value) { return constant(getF32Type(), value); }
  Expr boolean(bool value) { return constant(getI1Type(), value ? -1 : 0); }

  /// Reads or writes one element of a buffer.
  Expr load(Value buffer, ArrayRef<Expr> indices);
  void store(Expr value, Value buffer, ArrayRef<Expr> indices);
  /// Returns a 1-D buffer that is private to the lane.
  Expr allocate(int64_t length, Type element);
  void barrier() { BarrierOp::create(*this); }

  using Step = function_ref<Exprs(Expr index, Exprs state)>;

  void when(Expr condition, function_ref<void()> body);
  Exprs ifElse(Expr condition, function_ref<Exprs()> onTrue,
               function_ref<Exprs()> onFalse);
  /// Returns what `body` does if `condition` holds, and else `otherwise`.
  Exprs ifElse(Expr condition, function_ref<Exprs()> body,
               const Exprs &otherwise) {
    return ifElse(condition, body, [&] { return otherwise; });
  }
  /// Runs `body` on 0 up to `count`, threading `state` through it. The index
  /// has the type of `count`.
  Exprs repeat(Term count, const Exprs &state, Step body);
  void forEach(Term count, function_ref<void(Expr index)> body);
  /// Threads `state` through `body` for as long as it passes `test`.
  Exprs loop(const Exprs &state, function_ref<Expr(Exprs)> test,
             function_ref<Exprs(Exprs)> body);

  /// Fills `region` with a block that yields what `body` makes of its
  /// arguments, and returns those values' types.
  template <typename Yield>
  SmallVector<Type> buildBody(Region &region, TypeRange arguments,
                              function_ref<Exprs(Exprs)> body) {
    return buildBody(region, arguments, body, Yield::getOperationName());
  }

private:
  SmallVector<Type> buildBody(Region &region, TypeRange arguments,
                              function_ref<Exprs(Exprs)> body, StringRef yield);
};

inline Exprs toIndices(ArrayRef<Expr> integers) {
  return llvm::map_to_vector(integers,
                             [](Expr value) { return value.toIndex(); });
}

inline SmallVector<Value> toValues(ArrayRef<Expr> exprs) {
  return {exprs.begin(), exprs.end()};
}

} // namespace mlir::kernel

#endif // SPEC_DIALECT_KERNEL_UTILS_BUILDER_H
