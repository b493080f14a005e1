//===- Processors.h - A request's rows, through its processors ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_REFERENCE_PROCESSORS_H
#define SPEC_LIB_REFERENCE_PROCESSORS_H

#include "Evaluation.h"

namespace mlir::spec::reference {

/// One request's rows of an operand that may come from logit processors.
class ProcessedRows {
public:
  /// `absent` fills the columns that a vocabulary processor leaves empty.
  ProcessedRows(const Request &request, Value processed, Lean lean,
                Approx absent = kBanned)
      : request(request), chain(processed),
        vocabulary(getVocabulary(processed)), lean(lean), absent(absent) {}

  /// All three must hold before a row is read.
  bool hasValidParameters() const;
  bool hasValidHistories() const;
  bool hasValidMaps() const;

  bool isGreedy() const;

  /// `path` holds the draft tokens that lead from the root to `row`.
  Row getRow(int64_t row = 0, ArrayRef<int64_t> path = {}) const;
  /// Returns a row under only those processors that keep it raw.
  Row getRawRow(int64_t row) const;

private:
  void apply(Operation *processor, Row &logits, int64_t row,
             ArrayRef<int64_t> path) const;

  const Request &request;
  ProcessorChain chain;
  int64_t vocabulary;
  Lean lean;
  Approx absent;
};

/// Whether `id` is in the vocabulary, or is the -1 that stands for no token.
inline bool isTokenOrNone(int64_t id, int64_t vocabulary) {
  return id >= -1 && id < vocabulary;
}

} // namespace mlir::spec::reference

#endif // SPEC_LIB_REFERENCE_PROCESSORS_H
