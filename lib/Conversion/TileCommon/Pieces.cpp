//===- Pieces.cpp - Lowers tiles to the pieces that a lane holds ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Pointers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::spec;

/// Every piece is whole words.
static constexpr int64_t kCellAlignment = 4;

static bool isColumn(Type tile) {
  return cast<VectorType>(tile).getDimSize(1) == 1;
}

static bool isCell(Value value) {
  auto buffer = dyn_cast<MemRefType>(value.getType());
  return buffer && tile::isTileType(buffer.getElementType());
}

static bool isConstant(Value cell) {
  return llvm::count_if(cell.getUsers(), llvm::IsaPred<memref::StoreOp>) == 1;
}

std::optional<bool> spec::isRhsTransposed(vector::ContractionOp op) {
  AffineExpr m, n, k;
  bindDims(op.getContext(), m, n, k);
  auto hasRhs = [&](ArrayRef<AffineExpr> rhs) {
    return llvm::equal(
        op.getIndexingMapsArray(),
        AffineMap::inferFromExprList({{m, k}, rhs, {m, n}}, op.getContext()));
  };
  if (op.getKind() != vector::CombiningKind::ADD ||
      !(hasRhs({n, k}) || hasRhs({k, n})))
    return std::nullopt;
  return hasRhs({n, k});
}

//===----------------------------------------------------------------------===//
// The layout
//===----------------------------------------------------------------------===//

VectorType TileLowering::getPieceType(Type tile) const {
  auto type = cast<VectorType>(tile);
  return VectorType::get(isColumn(type) ? type.getDimSize(0) / layout.rows
                                        : layout.pieceSize,
                         type.getElementType());
}

int64_t TileLowering::countPieces(Type tile) const {
  return isColumn(tile) ? 1
                        : cast<VectorType>(tile).getNumElements() /
                              (layout.rows * layout.columns);
}

Pieces TileLowering::getPieces(Value tile) const {
  return {piecesOf.lookup(tile),
          cast<VectorType>(tile.getType()).getDimSize(0) / layout.rows};
}

Expr TileLowering::getRow(int64_t block) {
  return (buildLaneRow() + block * layout.rows).toIndex();
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Exprs TileLowering::lowerElementwise(Operation *op) {
  Type tile = op->getResult(0).getType(), type = getPieceType(tile);
  Exprs results;
  for (int64_t i = 0; i < countPieces(tile); ++i) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return tile::isTile(operand) ? piecesOf[operand][i] : operand;
    });
    // A target with narrow operands rounds to them in one instruction, where
    // `row-expand-ops` would use several.
    results.push_back(isa<arith::TruncFOp>(op)
                          ? b.make<LLVM::FPTruncOp>(type, operands[0])
                          : b.wrap(clone(b, op, type, operands)->getResult(0)));
  }
  return results;
}

FailureOr<Exprs> TileLowering::lowerBroadcast(Expr source, VectorType type) {
  VectorType piece = getPieceType(type);
  if (!isa<VectorType>(source.getType()))
    return Exprs(countPieces(type), b.constant(piece, source));
  if (source.getType() != tile::getColumnType(type))
    return b.emitError("only a scalar or a column can be broadcast to a tile");
  if (isColumn(type))
    return piecesOf.lookup(source);
  Exprs pieces;
  Expr column = piecesOf[source][0];
  for (int64_t i = 0; i < kernel::getLength(column); ++i)
    pieces.append(type.getDimSize(1) / layout.columns,
                  b.constant(piece, kernel::getElement(column, i)));
  return pieces;
}

Exprs TileLowering::lowerIota(VectorType type) {
  if (isColumn(type))
    return {b.constant(getPieceType(type), 0)};
  auto offsets = llvm::to_vector(llvm::seq<int32_t>(layout.pieceSize));
  Expr first = b.make<arith::ConstantOp>(b.getI32VectorAttr(offsets));
  first = first + buildLaneColumn();
  Exprs pieces;
  for (int64_t i = 0; i < countPieces(type); ++i)
    pieces.push_back(first + i * layout.columns % type.getDimSize(1));
  return pieces;
}

Expr TileLowering::lowerPerRow(tile::PerRowOp op) {
  Exprs elements;
  for (int64_t i = 0; i < getPieceType(op.getType()).getNumElements(); ++i)
    elements.push_back(inlineCopy(op.getRegion(), getRow(i))[0]);
  return kernel::fromElements(elements);
}

Expr TileLowering::lowerReduction(Value tile, double identity,
                                  Combine combine) {
  if (isColumn(tile.getType()))
    return combine(piecesOf[tile][0],
                   b.constant(getPieceType(tile.getType()), identity));
  Pieces pieces = getPieces(tile);
  Exprs elements;
  for (int64_t i = 0; i < pieces.getNumRows(); ++i) {
    Expr partial = b.constant(pieces.at(i, 0).getType(), identity);
    for (int64_t j = 0; j < pieces.getNumColumns(); ++j)
      partial = combine(pieces.at(i, j), partial);
    elements.push_back(reduceBlockRow(partial, combine));
  }
  return kernel::fromElements(elements);
}

FailureOr<Exprs> TileLowering::lowerContraction(vector::ContractionOp op) {
  Product product{getPieces(op.getLhs()), getPieces(op.getAcc()),
                  op.getRhs().getDefiningOp()->getOperand(0), op.getRhsType(),
                  isRhsTransposed(op) == true};
  if (auto get = op.getLhs().getDefiningOp<memref::LoadOp>();
      get && isConstant(get.getMemRef()))
    product.lhsSource = findInMemory(get.getMemRef(), get.getIndices()[0]);
  if (auto set = dyn_cast<memref::StoreOp>(op->getNextNode());
      set && set.getValue() == op && op->hasOneUse())
    product.destination = findInMemory(set.getMemRef(), set.getIndices()[0]);
  return Exprs(multiply(product).all());
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Exprs TileLowering::lowerLoad(tile::LoadOp op) {
  VectorType type = op.getType(), piece = getPieceType(type);
  Type element = type.getElementType();
  Type bits = b.getIntegerType(element.getIntOrFloatBitWidth());
  int64_t length = op.getBuffer().getType().getShape().back();
  Exprs pieces;
  for (int64_t i = 0; i < type.getDimSize(0) / layout.rows; ++i) {
    Exprs indices = inlineCopy(op.getRegion(), getRow(i));
    auto at = [&](Expr column) {
      Exprs all = indices;
      all.push_back(column.toIndex());
      return all;
    };
    for (int64_t start = 0; start < type.getDimSize(1);
         start += layout.columns) {
      Expr first = buildLaneColumn() + start;
      if (start + layout.columns <= length) {
        pieces.push_back(b.make<vector::LoadOp>(
            piece, op.getBuffer(), kernel::toValues(at(first)),
            /*nontemporal=*/false,
            getPieceAlignment(op.getBuffer().getType())));
        continue;
      }
      Exprs elements;
      for (int64_t k = 0; k < layout.pieceSize; ++k) {
        Expr read = b.load(op.getBuffer(),
                           at(kernel::minUnsigned(first + k, length - 1)));
        elements.push_back(
            kernel::select(first + k < length, read.bitcast(bits), 0));
      }
      pieces.push_back(kernel::fromElements(elements).bitcast(element));
    }
  }
  return pieces;
}

void TileLowering::lowerStore(tile::StoreOp op) {
  VectorType type = op.getTile().getType();
  Pieces pieces = getPieces(op.getTile());
  for (int64_t i = 0; i < pieces.getNumRows(); ++i) {
    Exprs place = inlineCopy(op.getRegion(), getRow(i));
    auto store = [&](Expr piece, Expr column, llvm::MaybeAlign alignment) {
      SmallVector<Value> indices =
          kernel::toValues(ArrayRef(place).drop_front());
      indices.push_back(column.toIndex());
      vector::StoreOp::create(b, piece, op.getBuffer(), indices,
                              /*nontemporal=*/false, alignment);
    };
    b.when(place[0], [&] {
      if (isColumn(type))
        return store(
            kernel::fromElements(kernel::getElement(pieces.all()[0], i)),
            b.i32(0), std::nullopt);
      for (int64_t j = 0; j < pieces.getNumColumns(); ++j)
        store(pieces.at(i, j), buildLaneColumn() + j * layout.columns,
              getPieceAlignment(op.getBuffer().getType()));
    });
  }
}

/// Counts the pieces in a row of a cell's tile.
static int64_t countColumns(Value cell, TileLayout layout) {
  auto tile =
      cast<VectorType>(cast<MemRefType>(cell.getType()).getElementType());
  return llvm::divideCeilSigned(tile.getDimSize(1), layout.columns);
}

void TileLowering::lowerCell(memref::AllocaOp op) {
  Type tile = op.getType().getElementType();
  VectorType piece = getPieceType(tile);
  int64_t columns = countColumns(op, layout);
  cells[op] = buildCell(
      {op.getType().getNumElements(), countPieces(tile) / columns, columns,
       piece.getNumElements() * getBytes(piece.getElementType()),
       !isColumn(tile) && isConstant(op)});
}

TileInMemory TileLowering::findInMemory(Value cell, Value worker) {
  const Cell &found = cells[cell];
  return found.stride ? TileInMemory{&found, b.wrap(worker)} : TileInMemory();
}

Expr TileLowering::locateInCell(Value cell, Value worker, int64_t piece) {
  int64_t columns = countColumns(cell, layout);
  return cells[cell].locate(b.wrap(worker), piece / columns, piece % columns);
}

Exprs TileLowering::lowerGet(memref::LoadOp op) {
  return llvm::map_to_vector(
      llvm::seq(countPieces(op.getType())), [&](int64_t i) {
        return read(locateInCell(op.getMemRef(), op.getIndices()[0], i),
                    getPieceType(op.getType()), kCellAlignment);
      });
}

void TileLowering::lowerSet(memref::StoreOp op) {
  for (auto [i, piece] : llvm::enumerate(piecesOf[op.getValue()]))
    write(piece, locateInCell(op.getMemRef(), op.getIndices()[0], i),
          kCellAlignment);
}

//===----------------------------------------------------------------------===//
// The walk
//===----------------------------------------------------------------------===//

FailureOr<Exprs> TileLowering::lowerOnTiles(Operation *op) {
  using Result = FailureOr<Exprs>;
  return TypeSwitch<Operation *, Result>(op)
      .Case([&](vector::BroadcastOp broadcast) {
        return lowerBroadcast(b.wrap(broadcast.getSource()),
                              broadcast.getType());
      })
      .Case([&](arith::ConstantOp constant) -> Result {
        auto splat = dyn_cast<SplatElementsAttr>(constant.getValue());
        if (!splat)
          return constant.emitOpError("must be a splat to be a tile");
        return lowerBroadcast(
            b.make<arith::ConstantOp>(splat.getSplatValue<TypedAttr>()),
            cast<VectorType>(constant.getType()));
      })
      .Case([&](vector::ContractionOp contract) {
        return lowerContraction(contract);
      })
      .Case([&](tile::IotaOp iota) { return lowerIota(iota.getType()); })
      .Case([&](tile::PerRowOp perRow) { return Exprs{lowerPerRow(perRow)}; })
      .Case([&](tile::RowMaxOp max) {
        return Exprs{
            lowerReduction(max.getTile(), -kernel::kInfinity,
                           [](Expr x, Expr y) { return kernel::max(x, y); })};
      })
      .Case([&](tile::RowSumOp sum) {
        return Exprs{lowerReduction(sum.getTile(), -0.0,
                                    [](Expr x, Expr y) { return x + y; })};
      })
      .Case([&](tile::LoadOp load) { return lowerLoad(load); })
      .Case([&](tile::StoreOp store) { return lowerStore(store), Exprs(); })
      .Case([&](memref::AllocaOp cell) { return lowerCell(cell), Exprs(); })
      .Case([&](memref::LoadOp get) { return lowerGet(get); })
      .Case([&](memref::StoreOp set) { return lowerSet(set), Exprs(); })
      .Case([&](UnrealizedConversionCastOp) { return Exprs(); })
      .Default([&](Operation *) -> Result {
        if (op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1)
          return lowerElementwise(op);
        return op->emitOpError("cannot be used on tiles");
      });
}

/// Gives `op` a result for each piece, in a copy that takes its regions.
LogicalResult TileLowering::lowerIf(scf::IfOp op) {
  if (!llvm::all_of(op.getResults(), tile::isTile))
    return op.emitOpError("cannot yield both tiles and other values");
  SmallVector<Type> types;
  for (Type type : op.getResultTypes())
    types.append(countPieces(type), getPieceType(type));
  auto copy = scf::IfOp::create(b, types, op.getCondition());
  for (auto [region, original] :
       llvm::zip_equal(copy->getRegions(), op->getRegions())) {
    region.takeBody(original);
    if (failed(lowerBlock(region.front())))
      return failure();
    Operation *yield = region.front().getTerminator();
    Exprs pieces;
    for (Value tile : yield->getOperands())
      pieces.append(piecesOf.lookup(tile));
    yield->setOperands(kernel::toValues(pieces));
  }
  ValueRange results = copy.getResults();
  for (Value tile : op.getResults()) {
    piecesOf[tile] = b.wrap(results.take_front(countPieces(tile.getType())));
    results = results.drop_front(countPieces(tile.getType()));
  }
  return success();
}

LogicalResult TileLowering::lowerBlock(Block &block) {
  auto isTileOrCell = [](Value value) {
    return tile::isTile(value) || isCell(value);
  };
  for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
    if (llvm::none_of(op.getOperands(), isTileOrCell) &&
        llvm::none_of(op.getResults(), isTileOrCell)) {
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          if (failed(lowerBlock(inner)))
            return failure();
      continue;
    }

    for (auto type :
         llvm::make_filter_range(op.getResultTypes(), tile::isTileType))
      if (auto shape = cast<VectorType>(type).getShape();
          shape[0] % layout.rows != 0 ||
          (shape[1] != 1 && shape[1] % layout.columns != 0))
        return op.emitOpError("gives a tile that is not made of blocks of ")
               << layout.rows << "x" << layout.columns;
    b.setInsertionPoint(&op);
    b.setLoc(op.getLoc());
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      if (failed(lowerIf(branch)))
        return failure();
    } else {
      FailureOr<Exprs> pieces = lowerOnTiles(&op);
      if (failed(pieces))
        return failure();
      if (op.getNumResults() != 0)
        piecesOf[op.getResult(0)] = *pieces;
    }
    replaced.push_back(&op);
  }
  return success();
}

LogicalResult TileLowering::lowerTiles() {
  if (failed(lowerBlock(kernel.front())))
    return failure();
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
  return success();
}
