//===- TileLowering.h - The seam between tile and a target ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_TILECOMMON_TILELOWERING_H
#define SPEC_LIB_CONVERSION_TILECOMMON_TILELOWERING_H

#include "spec/Dialect/Tile/Utils/Builder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::spec {

using kernel::Expr;
using kernel::Exprs;

/// A tile is cut into blocks of `rows` by `columns`, of each of which a lane
/// holds a *piece*: `pieceSize` neighbours in one row. Of a column, it holds
/// one vector, with an element for each row of blocks.
struct TileLayout {
  int64_t rows, columns, pieceSize;
};

/// A lane's pieces of a tile.
class Pieces {
public:
  Pieces() = default;
  Pieces(Exprs pieces, int64_t numRows)
      : pieces(std::move(pieces)), numRows(numRows) {}

  /// These count blocks.
  int64_t getNumRows() const { return numRows; }
  int64_t getNumColumns() const {
    return static_cast<int64_t>(pieces.size()) / numRows;
  }
  Expr &at(int64_t row, int64_t column) {
    return pieces[row * getNumColumns() + column];
  }
  const Exprs &all() const { return pieces; }

private:
  Exprs pieces;
  int64_t numRows = 1;
};

struct CellShape {
  int64_t getTileBytes() const { return rows * columns * pieceBytes; }

  int64_t workers;
  /// These count a tile's pieces.
  int64_t rows, columns;
  int64_t pieceBytes;
  /// Whether it is a whole tile that only one op writes.
  bool isConstant;
};

struct Cell {
  /// Returns a pointer to one piece of a worker's tile.
  std::function<Expr(Expr worker, int64_t row, int64_t column)> locate;
  /// If not 0, it is in memory, where a loop may step along a row by this much
  /// a column.
  int64_t stride = 0;
};

/// A worker's tile in a cell that is in memory, or null.
struct TileInMemory {
  explicit operator bool() const { return cell; }
  Expr locate(int64_t row, int64_t column) const {
    return cell->locate(worker, row, column);
  }

  const Cell *cell = nullptr;
  Expr worker = {};
};

/// A `vector.contract`, whose right operand is a streamed tile.
struct Product {
  Pieces lhs, sum;
  /// Where the target has put the right operand.
  Value rhs;
  VectorType rhsType;
  /// Whether that is `[N, K]`, and not `[K, N]`.
  bool isTransposed;
  /// Where the left operand may be read instead.
  TileInMemory lhsSource = {};
  /// Where the result goes next. A target that writes it there returns no
  /// pieces.
  TileInMemory destination = {};
};

/// Returns nothing for a contraction that is no matrix product.
std::optional<bool> isRhsTransposed(vector::ContractionOp op);

/// Replaces the `tile` ops and the tiles of a kernel. First the ops that share
/// out work become loops and branches, and then tiles become pieces. A target
/// implements the pure virtual functions.
class TileLowering {
public:
  TileLowering(func::FuncOp kernel, TileLayout layout)
      : b(kernel), kernel(kernel), layout(layout) {}
  TileLowering(const TileLowering &) = delete;
  virtual ~TileLowering() = default;

  LogicalResult run();

protected:
  /// Each builds what replaces its op, in front of it.
  virtual void lower(tile::JobsOp op) = 0;
  virtual void lower(tile::WorkersOp op) = 0;
  virtual void lower(tile::ThreadsOp op) = 0;
  virtual Expr lower(tile::AnyOp op) = 0;
  virtual void lower(tile::StreamOp op) = 0;
  virtual Expr lower(tile::ScratchOp op) = 0;
  virtual LogicalResult lower(tile::ProjectOp op) = 0;

  /// Where this lane's piece starts in its block, as i32s.
  virtual Expr buildLaneRow() = 0;
  virtual Expr buildLaneColumn() = 0;
  using Combine = function_ref<Expr(Expr, Expr)>;
  /// Combines the elements of a row of one block, for every lane that has some.
  virtual Expr reduceBlockRow(Expr piece, Combine combine) = 0;
  virtual Pieces multiply(Product &product) = 0;

  virtual Cell buildCell(const CellShape &shape) = 0;
  /// The alignment that a piece has in any row of `buffer`.
  virtual llvm::MaybeAlign getPieceAlignment(MemRefType buffer) const = 0;

  /// Copies the body of `region` to the builder, and returns what it yields.
  Exprs inlineCopy(Region &region, ArrayRef<Expr> arguments);
  /// Moves the body of `region` to the builder.
  void inlineBody(Region &region, ArrayRef<Expr> arguments);

  /// A stream's loop. `fetch` starts to copy a step's tiles into buffer 0 or 1,
  /// and gets a function that locates a row. `consume` runs on each step, after
  /// the next one's `fetch` if there is any, and passes `body` the address of
  /// each of its tiles.
  using Locate = function_ref<tile::Place(Expr row)>;
  using RunBody = function_ref<void(ArrayRef<Expr> tiles)>;
  void buildPipeline(tile::StreamOp op,
                     function_ref<void(Expr buffer, Locate)> fetch,
                     function_ref<void()> afterFetch,
                     function_ref<void(Expr buffer, RunBody)> consume);

  kernel::Builder b;
  func::FuncOp kernel;
  TileLayout layout;

private:
  LogicalResult lowerSharing();
  LogicalResult lowerTiles();

  /// Returns the pieces of the result, if `op` has one.
  FailureOr<Exprs> lowerOnTiles(Operation *op);
  Exprs lowerElementwise(Operation *op);
  FailureOr<Exprs> lowerBroadcast(Expr source, VectorType type);
  Exprs lowerIota(VectorType type);
  Exprs lowerLoad(tile::LoadOp op);
  void lowerStore(tile::StoreOp op);
  Expr lowerPerRow(tile::PerRowOp op);
  Expr lowerReduction(Value tile, double identity, Combine combine);
  FailureOr<Exprs> lowerContraction(vector::ContractionOp op);
  LogicalResult lowerIf(scf::IfOp op);
  LogicalResult lowerBlock(Block &block);

  void lowerCell(memref::AllocaOp op);
  TileInMemory findInMemory(Value cell, Value worker);
  Expr locateInCell(Value cell, Value worker, int64_t piece);
  Exprs lowerGet(memref::LoadOp op);
  void lowerSet(memref::StoreOp op);

  Pieces getPieces(Value tile) const;
  VectorType getPieceType(Type tile) const;
  int64_t countPieces(Type tile) const;
  Expr getRow(int64_t block);

  DenseMap<Value, Exprs> piecesOf;
  DenseMap<Value, Cell> cells;
  /// The ops that pieces have replaced, producers first.
  SmallVector<Operation *> replaced;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_TILECOMMON_TILELOWERING_H
