//===- SimdDot.cpp - A CPU's instructions that multiply and add -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "SimdDot.h"

using namespace mlir;
using namespace mlir::spec;

VectorType SimdDot::getWordsType() const {
  return VectorType::get(width, operand.isInteger() ? Type(b.getI32Type())
                                                    : b.getF32Type());
}

Expr SimdDot::call(const Twine &name, Type result,
                   ArrayRef<Expr> operands) const {
  return b.make<LLVM::CallIntrinsicOp>(
      result, b.getStringAttr("llvm.x86." + name), kernel::toValues(operands));
}

/// Multiplies i16s, and adds neighbours into i32s.
Expr SimdDot::addPairs(Expr lhs, Expr rhs) const {
  return call(width == 16 ? "avx512.pmaddw.d.512" : "avx2.pmadd.wd",
              getWordsType(), {lhs, rhs});
}

Expr SimdDot::add(Expr sums, Expr lhs, Expr rhs) const {
  if (operand.isF32())
    return kernel::fma(lhs, rhs, sums);
  lhs = reinterpret(lhs, operand);
  rhs = reinterpret(rhs, operand);
  Type type = sums.getType();
  if (operand.isBF16())
    return call("avx512bf16.dpbf16ps." + Twine(32 * width), type,
                {sums, lhs, rhs});
  if (operand.isInteger(16))
    return sums + addPairs(lhs, rhs);
  if (hasVNNI)
    return call("avx512.vpdpbusd." + Twine(32 * width), type, {sums, rhs, lhs});
  return sums + call(width == 16 ? "avx512.pmaddubs.w.512" : "avx2.pmadd.ub.sw",
                     type, {rhs, lhs});
}

Expr SimdDot::start(Expr offset) const {
  if (hasShortSums())
    return b.constant(VectorType::get(2 * width, b.getI16Type()), 0);
  return b.constant(getWordsType(), offset.to(getWordsType().getElementType()));
}

Expr SimdDot::finish(Expr sums, Expr offset) const {
  if (hasShortSums())
    sums = addPairs(sums, b.constant(sums.getType(), 1)) + offset;
  return sums.toF32();
}
