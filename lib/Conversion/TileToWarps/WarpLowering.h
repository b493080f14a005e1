//===- WarpLowering.h - Tiles on the warps of an NVIDIA GPU ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_TILETOWARPS_WARPLOWERING_H
#define SPEC_LIB_CONVERSION_TILETOWARPS_WARPLOWERING_H

#include "../TileCommon/Pointers.h"
#include "spec/Conversion/Passes.h"

#include <numeric>

namespace mlir::spec {

/// The rows and the columns of a block of `mma.sync`.
inline constexpr int64_t kBlockSize = 8;
/// What a lane copies at once.
inline constexpr int64_t kChunkBytes = 16;

/// A tile in shared memory, as rows of 16-byte *chunks*. Each row's chunks are
/// permuted, so that the same chunk of 8 rows lies in 8 groups of banks.
class SwizzledTile {
public:
  explicit SwizzledTile(VectorType type)
      : rows(type.getDimSize(0)),
        rowBytes(type.getDimSize(1) * getBytes(type.getElementType())) {}

  int64_t getBytesInAll() const { return rows * rowBytes; }
  int64_t getChunksPerRow() const { return rowBytes / kChunkBytes; }
  /// Chunks trade places within aligned groups of this many.
  int64_t getGroupSize() const {
    return std::gcd<int64_t>(getChunksPerRow(), 8);
  }

  /// An index whose constant part becomes the immediate of an instruction.
  struct Index {
    int64_t constant;
    Expr ofLane;
  };
  /// The constant part of `row` is a multiple of 8, and the lane's part of
  /// `chunk` does not carry it into the next group.
  Expr locate(Expr tile, Index row, Index chunk) const;

  int64_t rows, rowBytes;
};

/// Returns a pointer to new shared memory.
Expr allocateShared(kernel::Builder &b, int64_t bytes);

/// Starts to copy `size` bytes to shared memory, or zeros unless `isRead`.
void copyAsync(Expr to, Expr from, int64_t size, Expr isRead);

/// Loads four blocks, of which lane `8 * i + r` addresses row r of block i.
Exprs loadBlocks(Expr laneAddress, bool transposes);

/// Returns four `sums` plus a product of 16 rows by 8 columns, each of 32
/// bytes. With i8, `lhs` is unsigned and the sums are i32s.
Exprs multiplyFragments(Type operand, ArrayRef<Expr> lhs, ArrayRef<Expr> rhs,
                        ArrayRef<Expr> sums);

/// A `repeat` that ptxas must not unroll.
Exprs repeatRolled(Expr count, const Exprs &state, kernel::Builder::Step body);

/// The layout is that of every fragment of `mma.sync`: in a block of 8x8, lane
/// `4 * row + column / 2` holds an element and its neighbour. So the sums of
/// one product are the left operand of the next, with no exchange between
/// lanes. Upstream's `convert-vector-to-gpu` does not serve, since it leaves a
/// contraction that feeds a reduction alone.
class WarpLowering : public TileLowering {
public:
  /// The warps that copy tiles, whether or not they have rows to work on.
  static constexpr int64_t kCopyingWarps = 4;

  /// `kernel` has one `tile.jobs`. `launch` loses the registers that are saved.
  WarpLowering(func::FuncOp kernel, kernel::Launch &launch)
      : TileLowering(kernel, {kBlockSize, kBlockSize, /*pieceSize=*/2}),
        launch(launch) {}

private:
  void lower(tile::JobsOp op) override;
  void lower(tile::WorkersOp op) override;
  void lower(tile::ThreadsOp op) override;
  Expr lower(tile::AnyOp op) override;
  void lower(tile::StreamOp op) override;
  Expr lower(tile::ScratchOp op) override;
  LogicalResult lower(tile::ProjectOp op) override;

  Expr buildLaneRow() override { return buildLane() >> 2; }
  Expr buildLaneColumn() override { return (buildLane() & 3) * 2; }
  Expr reduceBlockRow(Expr piece, Combine combine) override;
  Pieces multiply(Product &product) override;
  Pieces multiplyOnTensorCores(Product &product);
  Pieces multiplyByFma(Product &product);

  Cell buildCell(const CellShape &shape) override;
  llvm::MaybeAlign getPieceAlignment(MemRefType buffer) const override;

  Expr buildThread();
  Expr buildLane() { return buildThread() & (kWarpSize - 1); }
  Expr shuffle(Expr value, Expr lane) {
    return b.make<kernel::ShuffleOp>(value.getType(), value, lane);
  }
  /// Threads `state` through `body`, on this thread's share of `count` items.
  Exprs forOwnItems(Value count, const Exprs &state,
                    kernel::Builder::Step body);

  kernel::Launch &launch;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_TILETOWARPS_WARPLOWERING_H
