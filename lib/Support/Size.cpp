//===- Size.cpp - A size that depends on symbols --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Support/Size.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::spec;

/// Far over any size that a library can hold, and the sum of two fits an i64.
static constexpr int64_t kGreatestCoefficient = int64_t{1} << 61;

static int64_t saturate(int64_t number) {
  return std::clamp(number, -kGreatestCoefficient, kGreatestCoefficient);
}

Size::Size(int64_t constant) { addTerm({}, constant); }

Size Size::getSymbol(unsigned symbol) {
  Size size;
  size.addTerm({symbol}, 1);
  return size;
}

void Size::addTerm(const Factors &factors, int64_t coefficient) {
  if (coefficient == 0)
    return;
  int64_t &sum = terms[factors];
  sum = saturate(sum + saturate(coefficient));
  if (sum == 0)
    terms.erase(factors);
}

std::optional<int64_t> Size::getConstant() const {
  if (getDegree() != 0)
    return std::nullopt;
  return terms.empty() ? 0 : terms.begin()->second;
}

std::optional<std::pair<unsigned, int64_t>> Size::getShiftedSymbol() const {
  if (getDegree() != 1)
    return std::nullopt;
  unsigned symbol = terms.rbegin()->first.front();
  if (std::optional<int64_t> shift = (*this - getSymbol(symbol)).getConstant())
    return std::pair(symbol, *shift);
  return std::nullopt;
}

size_t Size::getDegree() const {
  size_t degree = 0;
  for (const auto &[factors, coefficient] : terms)
    degree = std::max(degree, factors.size());
  return degree;
}

bool Size::hasSymbol(function_ref<bool(unsigned)> predicate) const {
  return llvm::any_of(terms, [&](const auto &term) {
    return llvm::any_of(term.first, predicate);
  });
}

bool Size::isMultipleOf(int64_t divisor) const {
  return llvm::all_of(
      terms, [&](const auto &term) { return term.second % divisor == 0; });
}

Size Size::substitute(function_ref<Size(unsigned)> getReplacement) const {
  Size sum;
  for (const auto &[factors, coefficient] : terms) {
    Size product = coefficient;
    for (unsigned symbol : factors)
      product = product * getReplacement(symbol);
    sum = std::move(sum) + product;
  }
  return sum;
}

std::string Size::format(function_ref<StringRef(unsigned)> getName) const {
  std::string text;
  for (const auto &[factors, coefficient] : llvm::reverse(terms)) {
    text += coefficient < 0 ? "-" : text.empty() ? "" : "+";
    bool showsNumber = factors.empty() || std::abs(coefficient) != 1;
    if (showsNumber)
      text += std::to_string(std::abs(coefficient));
    for (auto [index, symbol] : llvm::enumerate(factors))
      text += (index != 0 || showsNumber ? "*" : "") + getName(symbol).str();
  }
  return text.empty() ? "0" : text;
}

namespace mlir::spec {

Size operator+(Size a, const Size &b) {
  for (const auto &[factors, coefficient] : b.terms)
    a.addTerm(factors, coefficient);
  return a;
}

Size operator*(const Size &a, const Size &b) {
  Size product;
  for (const auto &[left, x] : a.terms) {
    for (const auto &[right, y] : b.terms) {
      Size::Factors factors(left.size() + right.size());
      std::merge(left.begin(), left.end(), right.begin(), right.end(),
                 factors.begin());
      int64_t coefficient = 0;
      if (llvm::MulOverflow(x, y, coefficient))
        coefficient = (x < 0) == (y < 0) ? INT64_MAX : INT64_MIN;
      product.addTerm(factors, coefficient);
    }
  }
  return product;
}

Size getProduct(ArrayRef<Size> sizes) {
  Size product = 1;
  for (const Size &size : sizes)
    product = product * size;
  return product;
}

} // namespace mlir::spec
