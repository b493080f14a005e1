//===- Recurrence.h - The ops on a recurrent layer's state ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_REFERENCE_RECURRENCE_H
#define SPEC_LIB_REFERENCE_RECURRENCE_H

#include "Evaluation.h"

namespace mlir::spec::reference {

/// Where one request's numbers are in the arrays of a layer.
struct StatePlace {
  StatePlace(const StateOperands &operands, const Request &request);

  bool hasRoomFor(int64_t count) const {
    return pending >= 0 && pending <= capacity - count;
  }

  int64_t locateRecord(int64_t record) const {
    return (id * capacity + record) * shape.getRecordSize();
  }
  int64_t locateHead(int64_t head) const {
    return (id * shape.valueHeads + head) * shape.keySize * shape.valueSize;
  }
  int64_t locateConvRow(int64_t row) const {
    return (id * shape.lag + row) * shape.getNumChannels();
  }

  DeltaShape shape;
  int64_t id, pending, capacity;
  bool exists;
};

/// One head's state, with a bound on the length of each column's error in a
/// kernel. No token lengthens an error, so theirs only add up.
struct HeadState {
  HeadState(const DeltaShape &shape, int64_t head, const double *first);

  double getColumnLength(int64_t column) const;
  /// Returns one element of `S^T vector`.
  double multiply(const double *vector, int64_t column) const;
  /// Goes through the token of a record.
  void update(const double *record);

  DeltaShape shape;
  int64_t head;
  std::vector<double> elements, errors;
};

/// The relative error of one token's arithmetic in f32.
inline constexpr double kStepError = 0x1p-18;

} // namespace mlir::spec::reference

#endif // SPEC_LIB_REFERENCE_RECURRENCE_H
