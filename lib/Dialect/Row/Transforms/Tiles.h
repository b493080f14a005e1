//===- Tiles.h - One lane's share of a row --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_DIALECT_ROW_TRANSFORMS_TILES_H
#define SPEC_LIB_DIALECT_ROW_TRANSFORMS_TILES_H

#include "Sweeps.h"

namespace mlir::row {

/// Which elements of a step each lane holds.
///
/// Lanes form groups that each cover `groupLanes * width` consecutive elements.
/// Within a group the lanes take turns, `piece` elements at a time, so that
/// their loads are adjacent in memory.
struct Layout {
  int64_t lanes;
  int64_t width;
  int64_t piece;
  int64_t groupLanes;

  static Layout getContiguous(int64_t lanes, int64_t width) {
    return {lanes, width, width, 1};
  }

  int64_t getStep() const { return lanes * width; }
  /// The distance of a lane's `element` from its first.
  int64_t getOffset(int64_t element) const {
    return element / piece * piece * groupLanes + element % piece;
  }
};

/// What one step over a row gives one lane. It computes the lane's vector for
/// any row by pulling on that row's producers.
class Tile {
public:
  struct Options {
    int64_t loadBytes;
    /// Elements to prefetch ahead of each load, or 0.
    int64_t prefetch;
  };

  /// The step starts at element `start`, and `size` of its elements exist.
  /// `vectors` holds the rows that are already computed, and gains the others.
  Tile(kernel::Builder &b, Layout layout, Options options, Expr start,
       int64_t size, DenseMap<Value, Value> &vectors);

  /// Whether `pull` can compute what `producer` gives.
  static bool canPull(Operation *producer);

  /// Returns the ops that compute the rows among `values`, back to loads, to
  /// ops that are not lazy and to known rows. A block argument appears as null.
  static SetVector<Operation *>
  collectProducers(ValueRange values,
                   function_ref<bool(Value)> isKnown = nullptr);

  /// Returns the lane's elements of `row`; those that don't exist are
  /// arbitrary.
  Expr pull(Value row);
  /// The same, with `padding` for those that don't exist.
  Expr pull(Value row, Term padding);

  void store(StoreOp op);
  void scatter(ScatterOp op);

private:
  VectorType getVectorType(Value row) const;
  /// The lane's elements of a `row.iota` from `origin`.
  Expr getIds(Expr origin);

  /// Whether the lane's `element` lies within the row.
  Expr exists(int64_t element);
  /// Whether computing `row` all at once would take too many registers.
  bool isCrowded(Value row) const;
  Exprs foldParts(const Exprs &state, function_ref<Exprs(Tile &, Exprs)> visit);
  Expr pullInParts(Value row);
  Expr pullAnew(Value row);
  SmallVector<Value> getIndices(ValueRange first, Term offset);
  Expr load(LoadOp op);
  void scatterInTurn(ScatterOp op, Expr mask);
  void prefetch(LoadOp op);
  Expr loadClamped(LoadOp op);
  Expr loadBits(LoadBitsOp op);
  Expr loadWhole(LoadOp op);
  Expr loadInterleaved(LoadOp op);
  Expr loadRuns(LoadOp op, int64_t run);

  kernel::Builder &b;
  Layout layout;
  Options options;
  Expr start;
  int64_t size;
  /// The position of the lane's first element within the step.
  Expr laneOffset;
  /// The lane's elements in this tile, which may be part of a step's.
  int64_t width;
  DenseMap<Value, Value> *vectors;
};

/// Returns elements `begin` up to `begin + size` of a vector.
Expr sliceVector(Expr vector, int64_t begin, int64_t size);

} // namespace mlir::row

#endif // SPEC_LIB_DIALECT_ROW_TRANSFORMS_TILES_H
