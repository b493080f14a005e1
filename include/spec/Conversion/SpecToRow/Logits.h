//===- Logits.h - A row on its way through the processors -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_SPECTOROW_LOGITS_H
#define SPEC_CONVERSION_SPECTOROW_LOGITS_H

#include "spec/Conversion/SpecToKernel/Request.h"
#include "spec/Dialect/Row/Utils/Builder.h"

namespace mlir::spec {

/// What `row.normalizer` gives, as far as earlier sweeps have found it.
struct Summary {
  static Summary getUnknown(kernel::Builder &b);

  /// NaN if unknown.
  Expr peak;
  /// 0 if unknown.
  Expr sum;

  auto tie() { return std::tie(peak, sum); }
};

/// What a filter has found out about a row.
struct Cutoff {
  Expr value;
  /// Of the filtered row.
  Summary summary;

  auto tie() { return std::tie(value, summary); }
};

/// A row on its way through the processors.
struct Logits {
  /// In f32.
  Expr values;
  /// The raw 16-bit row, for as long as it ranks the values; else null.
  Expr keys;
  /// What an id that is no token gets: -inf, or 0 for probabilities.
  double absent;
  Summary known;

  int64_t getLength() const { return kernel::getLength(values); }

  /// Returns the row with new values that keep the order of those above -inf.
  Logits withSameOrder(Expr newValues) const {
    return {newValues, keys, absent, known};
  }
  Logits withNewOrder(Expr newValues) const {
    return {newValues, {}, absent, known};
  }

  /// These take a sweep only where `known` lacks the answer.
  Expr findPeak() const;
  Summary summarize() const;
};

} // namespace mlir::spec

#endif // SPEC_CONVERSION_SPECTOROW_LOGITS_H
