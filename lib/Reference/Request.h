//===- Request.h - One request's operands and results ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_REFERENCE_REQUEST_H
#define SPEC_LIB_REFERENCE_REQUEST_H

#include "Distribution.h"
#include "spec/Reference/Interpreter.h"

namespace mlir::spec::reference {

/// The value of each tensor and scalar that has been computed.
using Environment = DenseMap<Value, const Array *>;

inline bool isProbability(double value) { return value >= 0 && value <= 1; }

/// Where a filter puts the tokens that f32 could put on either side of its
/// edge. They seldom matter, so instead of calling each a near-tie, the
/// reference leans both ways and sees whether the result changes.
enum Lean { kKeepFewer = -1, kExact = 0, kKeepMore = 1 };

/// What one request writes to a result. f64 holds every i32 and f32.
struct Result {
  std::vector<double> values;
  /// Fills the elements after `values`.
  double padding = 0;
};

struct Span {
  int64_t first, size;
};

/// What the requests of a call share, for ops that write to whole arrays.
struct Batch {
  /// N.
  int64_t drafts = 0;
  /// Each result, which starts as zeros, and a copy of each memref.
  DenseMap<Value, Array> written;
};

/// Hides the batch, and whether its rows are packed, from the ops.
class Request {
public:
  Request(const Environment &values, int64_t index)
      : values(values), index(index) {}

  int64_t getIndex() const { return index; }
  ArrayRef<int64_t> getShape(Value operand) const { return get(operand).shape; }

  /// Each returns this request's part of a `[B, ...]` operand, or a scalar.
  ArrayRef<int64_t> getIntegers(Value operand) const;
  ArrayRef<double> getReals(Value operand) const;
  int64_t getInteger(Value operand) const { return getIntegers(operand)[0]; }
  double getNumber(Value operand) const;

  /// Returns an operand that all requests share.
  const Array &get(Value operand) const { return *values.lookup(operand); }

  /// Returns this request's part of `total` packed items, unless its offsets
  /// decrease, leave those items, or span more than `maxSize`.
  std::optional<Span> findSpan(Value offsets, int64_t total,
                               int64_t maxSize = INT64_MAX) const;
  void setFirstPackedRow(int64_t row) { firstPackedRow = row; }

  /// Returns all indices but the last of a row in an operand of this rank.
  SmallVector<int64_t> getRowIndices(int64_t rank, int64_t row) const;
  /// Each reads an operand that has a vector for each row.
  Row getRealRow(Value operand, int64_t row) const;
  ArrayRef<int64_t> getIntegerRow(Value operand, int64_t row) const;

  /// Returns the index of draft token `draft` in a `[B, N]` or `[T]` operand.
  int64_t locateDraft(Value operand, int64_t draft) const;

  template <typename OpTy>
  NoiseKey getKey(OpTy op, Purpose purpose, int64_t slot) const {
    return {static_cast<uint64_t>(getInteger(op.getSeeds())),
            static_cast<uint64_t>(getInteger(op.getPositions())),
            static_cast<uint32_t>(slot * kSlotStride + purpose)};
  }

  void append(Value result, double value) {
    results[result].values.push_back(value);
  }
  void padWith(Value result, double padding) {
    results[result].padding = padding;
  }
  /// Returns the `size` elements of a result.
  std::vector<double> getResult(Value result, int64_t size) const;

  Referee referee;
  /// The filters of q may lean otherwise than those of other logits.
  Lean lean = kExact, draftLawLean = kExact;

private:
  int64_t locateRow(Value operand, int64_t row) const;

  const Environment &values;
  int64_t index;
  std::optional<int64_t> firstPackedRow;
  DenseMap<Value, Result> results;
};

/// What a logit processor may know of the row that it is given.
struct RowPlace {
  const Request &request;
  int64_t row;
  /// The draft tokens that lead from the root to the row.
  ArrayRef<int64_t> path;
  Lean lean;
  /// Fills the columns that a vocabulary processor leaves empty.
  Approx absent;
};

} // namespace mlir::spec::reference

#endif // SPEC_LIB_REFERENCE_REQUEST_H
