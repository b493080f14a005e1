//===- Linear.h - The parts of a linear op's program ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_LINEAR_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_LINEAR_H

#include "Padded.h"
#include "RowSource.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

namespace mlir::spec {

struct LinearOptions {
  explicit LinearOptions(Tuner &tuner);

  /// Returns how many of `count` panels a job takes, where each stands for
  /// `streams` of them.
  int64_t countPanelsPerJob(PackedType weights, int64_t count,
                            int64_t streams) const;

  const Target &target;
  /// Of the ops that fuse into its prologue.
  RowSourceOptions sources;
  /// The bits of an input's code beside i8 and i4 weights; 32 is an f32.
  int64_t i8OperandBits, i4OperandBits;
  /// The outputs of a panel that a thread takes at once.
  int64_t outputRun;
  /// The floats between rows of a panel's sums.
  int64_t sumPadding;
  /// An op with fewer panels is split over its inputs.
  int64_t minJobs;
  /// The weights that a job takes, if those are several panels.
  int64_t jobBytes;
  /// A variant of up to so many rows streams two panels at once.
  int64_t twinRows;
  /// The groups of inputs that a job converts.
  int64_t jobGroups;
};

/// The rows that one pass over the weights serves. They take the place of a
/// request.
class RowBlock {
public:
  RowBlock(Request &request, LinearOp op);

  int64_t getCapacity() const { return capacity; }
  Expr getFirst() const { return first; }
  Expr getCount() const { return count; }
  /// Returns the indices of an element of x or y.
  Exprs locate(Expr row, Expr column) const;

private:
  int64_t capacity;
  Expr first, count;
  /// Null if x has one dimension of rows.
  Expr rowsPerRequest;
};

/// Inputs in the form that `tile.project` takes, in a request's workspace.
class StagedInputs {
public:
  /// One group of one row. Only integer formats have factors.
  struct Group {
    Expr operands, factors;
  };

  StagedInputs(Request &request, PackedType weights, Type input, int64_t rows,
               const LinearOptions &options);

  /// Converts or quantises a group of inputs.
  Group convert(Expr values) const;
  void store(const Group &converted, Expr row, Expr group) const;
  tile::Inputs getRows(Expr first, Expr count) const {
    return {operands, factors, first, count};
  }

private:
  Packing packing;
  Expr operands, factors;
};

/// Returns `[layer, row, output]` sums, which a job's threads share.
Expr makeSums(kernel::Builder &b, int64_t layers, int64_t rows,
              const LinearOptions &options);
Expr loadSums(Expr sums, ArrayRef<Expr> indices, int64_t length);

/// Whether the two targets multiply by such weights in different ways.
bool multipliesDifferently(PackedType weights, const Target &target,
                           const Target &lower);

/// Returns the block's inputs as `tile.project` takes them. That may take jobs
/// that convert or quantise them.
tile::Inputs prepareInputs(Request &request, LinearOp op, const RowBlock &block,
                           const LinearOptions &options);

/// Reads `length` sums of a row and a panel. `layer` is 1 for `up`.
using ReadSums =
    function_ref<Expr(int64_t layer, Expr row, Expr column, int64_t length)>;

/// Has a job's threads turn the sums of a panel into results.
void finishPanel(Request &request, LinearOp op, const RowBlock &block,
                 Expr panel, const LinearOptions &options, ReadSums read);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_LINEAR_H
