//===- Records.h - A request's recurrent state and its records ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_RECORDS_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_RECORDS_H

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"

namespace mlir::spec {

struct RecurrenceOptions {
  explicit RecurrenceOptions(Tuner &tuner);

  /// The columns of a state that a thread takes at once.
  int64_t stripColumns;
  /// A thread keeps a strip of up to so many rows in registers.
  int64_t unrolledRows;
  /// The most of a tree's keys and queries that a job keeps near.
  int64_t stagedBytes;
  /// How far a commit prefetches the state; 0 for no prefetches.
  int64_t prefetchRows;
  /// The elements that a thread of a commit takes at once.
  int64_t commitRun;
  bool alignedRows;
};

/// The rows of a state that a thread takes at once.
inline constexpr int64_t kStep = kHeadStep;

/// Finds a request's state, and reads and writes one layer's records of it.
/// Records, heads and columns are i32s.
class Records {
public:
  Records(Request &request, const StateOperands &operands,
          const RecurrenceOptions &options);

  /// The same request's records in another layer.
  Records inLayer(Expr layer) const;

  /// Whether the state's id is in range. Nothing may be read otherwise.
  Expr hasState() const { return stateExists; }
  /// Whether the pending records and `count` more are in range.
  Expr hasRoomFor(Expr count) const;

  Expr getStateId() const { return stateId; }
  Expr getPending() const { return pending.toI32(); }

  /// Whether the records before `end` are valid.
  Expr areValid(Expr end) const;
  Expr isChild(Expr record, Expr parent) const;
  /// Makes the records before `end` the valid ones, in uniform code.
  void setValid(Expr end) const;
  /// Leaves only pending records valid, in uniform code.
  void dropTree() const;

  /// Returns `length` elements of a key, from a multiple of `length`.
  Exprs readKey(Expr record, Expr keyHead, Expr first, int64_t length) const;
  Expr readDecay(Expr record, Expr head) const;
  Expr readDeltas(Expr record, Expr head, Expr column, int64_t length) const;
  Expr readInputs(Expr record, Expr channel, int64_t length) const;

  // These are for code that is not uniform.
  void writeParent(Expr record, Expr parent) const;
  void writeKey(Expr record, Expr keyHead, Expr first, Expr run) const;
  void writeDecay(Expr record, Expr head, Expr decay) const;
  void writeDeltas(Expr record, Expr head, Expr column, Expr run) const;
  void writeInputs(Expr record, Expr channel, Expr run) const;

private:
  Expr readField(Expr record, Expr field) const;
  Exprs locateCount() const;
  Expr locateDeltas(Expr head, Expr column) const;

  kernel::Builder &b;
  const RecurrenceOptions &options;
  DeltaShape shape;
  Expr buffer, stateId, stateExists;
  /// These are indices, so that no value is cut short before it is checked.
  Expr pending, capacity;
};

/// Returns the alignment of a run of f32s that starts at a multiple of its
/// length.
llvm::MaybeAlign getRunAlignment(int64_t length,
                                 const RecurrenceOptions &options);

/// Reads `length` f32s from such a place, each to be broadcast.
Exprs loadFactors(Expr buffer, ArrayRef<Expr> indices, int64_t length,
                  const RecurrenceOptions &options);

/// Takes a run of a state's row through one token. Verifying and committing
/// share this, so that they round alike.
inline Expr updateState(Expr state, Expr decay, Expr key, Expr deltas) {
  return kernel::fma(key, deltas, state * decay);
}

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_RECORDS_H
