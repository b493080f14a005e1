//===- Size.h - A size that depends on symbols ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_SUPPORT_SIZE_H
#define SPEC_SUPPORT_SIZE_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <map>
#include <optional>
#include <string>

namespace mlir::spec {

/// A polynomial in numbered symbols, such as `B * (N + 1)`. Unlike affine
/// expressions, equal products have one form. Coefficients saturate.
class Size {
public:
  /// The symbols of a term, in order.
  using Factors = SmallVector<unsigned, 2>;

  Size(int64_t constant = 0);
  static Size getSymbol(unsigned symbol);

  const std::map<Factors, int64_t> &getTerms() const { return terms; }
  std::optional<int64_t> getConstant() const;
  /// Matches a symbol plus a constant.
  std::optional<std::pair<unsigned, int64_t>> getShiftedSymbol() const;
  size_t getDegree() const;
  bool hasSymbol(function_ref<bool(unsigned)> predicate) const;
  bool isMultipleOf(int64_t divisor) const;

  Size substitute(function_ref<Size(unsigned)> getReplacement) const;
  /// Returns text such as "B*N+B".
  std::string format(function_ref<StringRef(unsigned)> getName) const;

  friend Size operator+(Size a, const Size &b);
  friend Size operator*(const Size &a, const Size &b);
  friend Size operator-(const Size &a, const Size &b) { return a + b * -1; }
  friend bool operator==(const Size &a, const Size &b) {
    return a.terms == b.terms;
  }
  friend bool operator!=(const Size &a, const Size &b) { return !(a == b); }

private:
  void addTerm(const Factors &factors, int64_t coefficient);

  std::map<Factors, int64_t> terms;
};

using Shape = SmallVector<Size, 2>;

Size getProduct(ArrayRef<Size> sizes);

} // namespace mlir::spec

#endif // SPEC_SUPPORT_SIZE_H
