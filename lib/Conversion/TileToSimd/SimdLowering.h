//===- SimdLowering.h - Tiles in the vector registers of a CPU ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_TILETOSIMD_SIMDLOWERING_H
#define SPEC_LIB_CONVERSION_TILETOSIMD_SIMDLOWERING_H

#include "../TileCommon/Pointers.h"
#include "spec/Conversion/Passes.h"

namespace mlir::spec {

/// The addresses of the rows of a stream's tiles, for this step and the next. A
/// hardware prefetcher cannot follow pages, and a burst of prefetches would
/// stall. So contractions *pause* now and then to prefetch a row or two.
class RowLists {
public:
  /// A step's contractions are expected to take `stepWords` turns of their
  /// loops.
  RowLists(kernel::Builder &b, tile::StreamOp op, int64_t stepWords);

  void list(Expr buffer, Expr row, const tile::Place &place) const;
  /// A row that does not exist is a row of zeros.
  Expr get(Expr buffer, int64_t tile, Expr row) const;

  void startPrefetching(Expr buffer) const;
  int64_t getWordsPerPause() const { return wordsPerPause; }
  void pause() const;

private:
  Expr locate(Expr index) const;

  kernel::Builder &b;
  Exprs sources;
  int64_t tileRows, rowBytes, wordsPerPause, rowsPerPause;
  Expr addresses, zeros;
  /// Holds the index of the next row to prefetch, and of the end.
  Expr cursor;
};

/// Returns how many register tiles the sums of `rows` by `columns` vectors
/// take.
inline int64_t countRegisterTiles(int64_t rows, int64_t columns,
                                  int64_t registers) {
  // Each column needs a register for its operand too, and the broadcast one.
  return llvm::divideCeilSigned(
      columns, std::max<int64_t>(1, (registers - 1) / (rows + 1)));
}

/// A piece is one register of f32s, from one row.
///
/// A streamed tile is packed as `[K / d][N]` *words* of 32 bits, each of which
/// holds d neighbours along K: one f32, or the two bf16s of a dot product. A
/// contraction broadcasts words of its left operand, so every sum is one chain
/// along K, whatever rows are computed beside it.
///
/// Vectors along the query rows would spare attention the transposition of its
/// keys. But a decoding step may have one row, and would waste the other lanes.
class SimdLowering : public TileLowering {
public:
  SimdLowering(func::FuncOp kernel, const ConvertTileToSimdPassOptions &options)
      : TileLowering(kernel, {/*rows=*/1, options.width, options.width}),
        options(options) {}

private:
  void lower(tile::JobsOp op) override;
  void lower(tile::WorkersOp op) override;
  void lower(tile::ThreadsOp op) override;
  Expr lower(tile::AnyOp op) override;
  void lower(tile::StreamOp op) override;
  Expr lower(tile::ScratchOp op) override;
  LogicalResult lower(tile::ProjectOp op) override;

  Expr buildLaneRow() override { return b.i32(0); }
  Expr buildLaneColumn() override { return b.i32(0); }
  Expr reduceBlockRow(Expr piece, Combine combine) override;
  Pieces multiply(Product &product) override;

  Cell buildCell(const CellShape &shape) override;
  llvm::MaybeAlign getPieceAlignment(MemRefType) const override {
    return std::nullopt;
  }

  ConvertTileToSimdPassOptions options;
  int64_t maxWorkers = 1;
  /// The lists of the stream that packs each right operand.
  DenseMap<Value, RowLists> listsOf;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_TILETOSIMD_SIMDLOWERING_H
