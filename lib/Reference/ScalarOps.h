//===- ScalarOps.h - The ops of a formula ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_REFERENCE_SCALAROPS_H
#define SPEC_LIB_REFERENCE_SCALAROPS_H

#include "Approx.h"

namespace mlir::spec::reference {

/// A value of a formula. Its type says which of the two numbers is in use.
struct Scalar {
  Scalar(Approx real = {}) : real(real) {}
  Scalar(APInt integer, bool isUnsure = false)
      : integer(std::move(integer)), isUnsure(isUnsure) {}

  bool isExact() const { return real.error == 0 && !isUnsure; }

  Approx real;
  APInt integer;
  /// Whether a kernel's rounding could give another integer.
  bool isUnsure = false;
};

/// Returns the result of an `arith` or `math` op, rounded to its type.
Scalar evaluateScalarOp(Operation *op, ArrayRef<Scalar> operands);

} // namespace mlir::spec::reference

#endif // SPEC_LIB_REFERENCE_SCALAROPS_H
