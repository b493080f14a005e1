//===- WeightPipeline.h - Streams a panel through shared memory -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_TILETOWARPS_WEIGHTPIPELINE_H
#define SPEC_LIB_CONVERSION_TILETOWARPS_WEIGHTPIPELINE_H

#include "../TileCommon/Pointers.h"
#include "spec/Support/Packing.h"

namespace mlir::spec {

/// Rows of pieces in shared memory, which are spaced so that those of one
/// access lie in different banks.
struct SharedRows {
  Expr at(Expr row) const { return advance(first, row * rowStride); }
  Expr at(Expr row, Expr piece) const {
    return advance(at(row), piece * pieceStride);
  }

  Expr first;
  int64_t rowStride, pieceStride;
};

/// What a block holds of one step. What does not exist is 0.
struct Stage {
  /// The lines of the step's groups, and each row's inputs for those.
  SharedRows lines, inputs;
  /// Only for codes: each group's scales, and each row's factors. Those have a
  /// piece for each group, and the pieces of a group are adjacent.
  SharedRows scales, factors;
};

/// The loop of a `tile.project`, in steps of 32 lines. Several steps' copies
/// are in flight while one is used.
class WeightPipeline {
public:
  WeightPipeline(kernel::Builder &b, tile::ProjectOp op, Expr thread);

  /// Of one row in one step.
  int64_t getInputBytes() const { return inputs.bytes; }

  /// Threads `state` through `consume`, on each step.
  Exprs run(const Exprs &state,
            function_ref<Exprs(const Stage &, const Exprs &)> consume);

private:
  /// A part of a stage. Each of its rows is copied as `bytes / pieceBytes`
  /// pieces.
  struct Area {
    int64_t offset = 0, rows = 0, bytes = 0;
    int64_t pieceBytes = 0, rowStride = 0, pieceStride = 0;
  };
  struct Source {
    Expr address, exists;
  };

  int64_t chooseNumStages();
  Stage getStage(Expr step) const;
  void fetch(Expr step);
  /// Shares the copies of `area` between the threads.
  void copy(const Area &area, const SharedRows &to,
            function_ref<Source(Expr row, Expr byte)> locate);

  kernel::Builder &b;
  tile::ProjectOp op;
  Expr thread;
  Packing packing;
  int64_t stepGroups;
  Area lines, inputs, scales, factors;
  int64_t stageBytes = 0, numStages;
  Expr memory;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_TILETOWARPS_WEIGHTPIPELINE_H
