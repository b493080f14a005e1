//===- Formula.h - The code of a formula ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_SPECTOKERNEL_FORMULA_H
#define SPEC_CONVERSION_SPECTOKERNEL_FORMULA_H

#include "spec/Conversion/SpecToKernel/Request.h"
#include "spec/Dialect/Spec/IR/Spec.h"

namespace mlir::spec {

/// Where a kernel finds the elements that a formula needs. Each callback
/// returns a row or a vector of them, or one scalar for all.
struct FormulaSources {
  function_ref<Expr(unsigned input)> read;
  function_ref<Expr(int64_t dim)> getIndex;
};

/// Builds the body of `op`, and returns its results as a row or a vector of
/// `type`. Every kernel gets a formula from here, so all give the same bits.
Expr buildFormula(kernel::Builder &b, FormulaOpInterface op, Type type,
                  const FormulaSources &sources);

/// Returns the integers that have the bits of `value`.
Expr toIntegerBits(Expr value);

} // namespace mlir::spec

#endif // SPEC_CONVERSION_SPECTOKERNEL_FORMULA_H
