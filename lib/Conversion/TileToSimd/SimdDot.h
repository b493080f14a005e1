//===- SimdDot.h - A CPU's instructions that multiply and add -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_TILETOSIMD_SIMDDOT_H
#define SPEC_LIB_CONVERSION_TILETOSIMD_SIMDDOT_H

#include "../TileCommon/Pointers.h"

namespace mlir::spec {

/// Multiplies the elements of two vectors of 32-bit words, and adds each word's
/// products to a sum of its own.
class SimdDot {
public:
  /// `operand` is the element of the left words: f32, bf16, i16 or i8. Beside
  /// signed bytes, the right ones are unsigned.
  SimdDot(kernel::Builder &b, Type operand, int64_t width, bool hasVNNI = false)
      : b(b), operand(operand), width(width), hasVNNI(hasVNNI) {}

  int64_t getElementsPerWord() const { return 4 / getBytes(operand); }
  VectorType getWordsType() const;

  Expr add(Expr sums, Expr lhs, Expr rhs) const;

  /// A sum of integers begins with `start` and ends with `finish`, which gives
  /// an f32. Both get the same i32 `offset`, which is added once.
  Expr start(Expr offset) const;
  Expr finish(Expr sums, Expr offset) const;

private:
  /// Without VNNI, bytes add up in 16 bits. That is room for 4-bit codes.
  bool hasShortSums() const { return operand.isInteger(8) && !hasVNNI; }
  Expr addPairs(Expr lhs, Expr rhs) const;
  Expr call(const Twine &name, Type result, ArrayRef<Expr> operands) const;

  kernel::Builder &b;
  Type operand;
  int64_t width;
  bool hasVNNI;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_TILETOSIMD_SIMDDOT_H
