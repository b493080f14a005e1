//===- RowSource.h - Reads rows that are stored or computed ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_ROWSOURCE_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_ROWSOURCE_H

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"

namespace mlir::spec {

struct RowSourceOptions {
  explicit RowSourceOptions(Tuner &tuner);

  /// The elements that a thread takes at once.
  int64_t normRun;
  /// The most threads that share a norm's sum over one row.
  int64_t normShares;
  /// The angles whose sines a thread takes at once.
  int64_t angleRun;
  /// The elements that a job takes, in whole rows.
  int64_t jobElements;
  bool alignedRows;
};

/// The rows of a tensor's last dimension that one job takes. A request's rows
/// are numbered in row-major order, and the job's are consecutive.
struct JobRows {
  /// The number of the first, and how many there are.
  Expr first, count;
  /// The most that `count` can be.
  int64_t capacity;
  /// Returns all indices but the last of the row that has a number.
  function_ref<Exprs(Expr number)> locate;
};

/// Gives runs of a job's rows, in the tensor's element type.
struct RowReader {
  /// `row` counts from the job's first, and `column` is a multiple of `length`.
  /// Elements past the row's end are arbitrary.
  std::function<Expr(Expr row, Expr column, int64_t length)> read;
  /// Unless this is 0, a run's length must divide it.
  int64_t period = 0;
};

} // namespace mlir::spec

#include "spec/Conversion/SpecToTile/RowSourceInterface.h.inc"

namespace mlir::spec {

/// Returns a reader of `tensor`, which is in memory or the result of a
/// `RowSourceInterface`. All of a job's threads must come here.
RowReader openRows(Request &request, Value tensor, const JobRows &rows,
                   const RowSourceOptions &options);

/// Returns the tensor in memory that `tensor` is made from, or is. The two have
/// one shape.
Value findStoredRows(Value tensor);

/// Reads a run of a buffer whose rows are aligned wherever the target's are,
/// with zeros past the row's end. The last index is a multiple of `length`.
Expr loadAlignedRun(Expr buffer, ArrayRef<Expr> indices, int64_t length,
                    const RowSourceOptions &options);

/// Builds the kernel of an op that stands alone, which stores what it reads. A
/// request is one index of the result's first dimension.
void storeRows(Request &request, RowSourceInterface op,
               const RowSourceOptions &options);

/// Makes `Model` the source of an op's rows, and `storeRows` its own kernel.
template <typename OpTy, typename Model>
struct LowersAsRowSource {
  static void lower(Request &request, OpTy op, Tuner &tuner) {
    storeRows(request, cast<RowSourceInterface>(*op), RowSourceOptions(tuner));
  }

  Attachment<OpTy, Model> source;
  LowersToTiles<OpTy, lower> kernel;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_ROWSOURCE_H
