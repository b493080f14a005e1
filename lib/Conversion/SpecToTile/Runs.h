//===- Runs.h - The part of a row that one thread moves -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_RUNS_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_RUNS_H

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"

namespace mlir::spec {

struct RunOptions {
  explicit RunOptions(Tuner &tuner);

  /// The most that a thread moves at once.
  int64_t runBytes;
  /// The runs that one job moves.
  int64_t jobItems;
  bool alignedRows;
};

/// Cuts rows of one length into equal runs, each of which is one vector.
class Runs {
public:
  /// A run of `widest` elements takes at most `options.runBytes`.
  Runs(int64_t rowLength, Type widest, const RunOptions &options);

  /// Drops the promise that rows are aligned.
  Runs unaligned() const;
  /// Shortens the runs until their length divides `period`, unless that is 0.
  Runs dividing(int64_t period) const;

  int64_t getLength() const { return length; }
  int64_t getCount() const { return count; }
  VectorType getType(Type element) const {
    return VectorType::get(length, element);
  }

  /// `row` holds all indices but the last.
  Expr load(Expr buffer, ArrayRef<Expr> row, Expr run) const;
  void store(Expr elements, Value buffer, ArrayRef<Expr> row, Expr run) const;

private:
  llvm::MaybeAlign getAlignment(Value buffer) const;
  Exprs getIndices(ArrayRef<Expr> row, Expr run) const;

  int64_t length, count;
  bool areAligned;
};

/// Prefetches `length` f32s on a CPU. The indices may be out of bounds.
void prefetchRun(Expr buffer, ArrayRef<Expr> indices, int64_t length,
                 kernel::Cache cache);

/// Returns a buffer that a job's threads share.
Expr makeScratch(kernel::Builder &b, ArrayRef<int64_t> shape, Type element);

/// Writes one element from code that is not uniform.
void storeElement(Expr value, Value buffer, ArrayRef<Expr> indices);

/// The same for an op's result, if it is returned.
void writeElement(Request &request, Value result, Expr value,
                  ArrayRef<Expr> indices);

/// Whether this job is the last of `expected` to come here. See
/// `kernel.arrive`.
Expr arrive(Expr counter, Expr expected);

/// Builds a kernel's only job, for work that is too little to share out.
void runAsOneJob(kernel::Builder &b, function_ref<void()> body);

/// Builds jobs that share `count` items, at most `capacity`. Each job first
/// calls `begin`, and skips its items unless that returns true. There is always
/// a job 0. `body` gets a job's first item, and how many it has.
void shareRanges(Expr count, int64_t capacity, int64_t perJob,
                 function_ref<Expr(Expr job)> begin,
                 function_ref<void(Expr first, Expr count)> body);

/// The same, where a job's threads take one item at a time.
void shareItems(Expr count, int64_t capacity, int64_t perJob,
                function_ref<Expr(Expr job)> begin,
                function_ref<void(Expr item)> body);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_RUNS_H
