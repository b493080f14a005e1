//===- AttentionTiling.h - How attention is cut into tiles and jobs -------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_ATTENTIONTILING_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_ATTENTIONTILING_H

#include "RowSource.h"
#include "Runs.h"

namespace mlir::spec {

struct AttentionOptions : RunOptions {
  explicit AttentionOptions(Tuner &tuner);

  const Target &target;
  RowSourceOptions sources;
  /// The most that a tile of keys may take.
  int64_t tileBytes;
  /// The consecutive positions that one job takes.
  int64_t segment;
  /// The jobs that share a head's positions, doubled under 8 KV heads.
  int64_t strands;
  /// A head is padded to a multiple of this.
  int64_t columnStep;
  /// A worker's rows are a multiple of the first, and at most the second.
  int64_t rowStep, maxRows;
  /// If not 0, a worker's rows for 16-bit operands.
  int64_t narrowRows;
  /// The most elements in a KV head's query rows that count as *few*.
  int64_t fewElements;
};

/// A KV head's *query rows* are the tree's rows times its query heads. A job
/// takes a *block* of those and a *strand* of the positions: every so many
/// *segments*, which are runs of tiles. Strands bound the number of partial
/// results at any length of context.
///
/// All that concerns positions is the same at every depth, and is fixed to
/// absolute positions, so that a row's bits depend on its own keys alone.
struct AttentionTiling {
  AttentionTiling(TreeAttentionOp op, const AttentionOptions &options);

  int64_t getBlockRows() const { return workers * workerRows; }
  int64_t getSegmentSize() const { return segmentTiles * tileSize; }

  /// Each counts a strand's tiles that come before the tile of `position`. The
  /// second counts that one too.
  Expr countTilesBefore(Expr strand, Expr position) const;
  Expr countTilesThrough(Expr strand, Expr position) const {
    return countTilesBefore(strand, position + tileSize);
  }
  /// Whether a strand has a tile with a position from `first` to `last`.
  Expr meets(Expr strand, Expr first, Expr last) const {
    Expr before = countTilesBefore(strand, first);
    return countTilesThrough(strand, last) > before;
  }
  /// Returns the first position of a strand's own tile number `n`.
  Expr locateTile(Expr strand, Expr n) const;

  int64_t kvHeads, group, headSize, paddedHeadSize;
  /// The elements of a contraction's operands.
  Type operand;
  /// In positions.
  int64_t tileSize;
  int64_t segmentTiles, strands;
  int64_t maxQueryRows, workerRows, workers;
  /// Whether the query rows are one block, and so few that one job prepares or
  /// merges them sooner than another stage could start.
  bool hasFewRows;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_ATTENTIONTILING_H
