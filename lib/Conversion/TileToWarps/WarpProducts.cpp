//===- WarpProducts.cpp - Contractions on a warp --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "WarpLowering.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::spec;

Exprs spec::repeatRolled(Expr count, const Exprs &state,
                         kernel::Builder::Step body) {
  kernel::Builder &b = count.getBuilder();
  Exprs results = b.repeat(count, state, body);
  auto unroll = LLVM::LoopUnrollAttr::get(
      b.getContext(), /*disable=*/b.getBoolAttr(true), {}, {}, {}, {}, {}, {});
  results[0].getDefiningOp()->setAttr(
      "loop_annotation",
      LLVM::LoopAnnotationAttr::get(b.getContext(), {}, {}, {}, unroll, {}, {},
                                    {}, {}, {}, {}, {}, {}, {}, {}, {}));
  return results;
}

Pieces WarpLowering::multiply(Product &product) {
  auto multiplyAtOnce = [&](Product &part) {
    bool isNarrow = !part.rhsType.getElementType().isF32();
    return isNarrow ? multiplyOnTensorCores(part) : multiplyByFma(part);
  };
  constexpr int64_t kRoundBytes = 8 * kChunkBytes;
  int64_t rowBytes = SwizzledTile(product.rhsType).rowBytes;
  if (!product.lhsSource || !product.isTransposed ||
      rowBytes % kRoundBytes != 0)
    return multiplyAtOnce(product);

  // With both operands in shared memory, ptxas would hoist their loads until it
  // had to spill. A loop over k, one group of chunks a round, bounds that.
  int64_t numRounds = rowBytes / kRoundBytes, rows = product.lhs.getNumRows();
  int64_t columns = product.lhs.getNumColumns() / numRounds;
  auto addRound = [&](Expr round, const Exprs &sums) {
    Product part = product;
    part.sum = {sums, rows};
    part.rhs = advance(b.wrap(product.rhs), round * kRoundBytes);
    part.lhs = {Exprs(rows * columns), rows};
    Expr skipped = round * (columns * product.lhsSource.cell->stride);
    for (int64_t i = 0; i < rows * columns; ++i)
      part.lhs.at(i % rows, i / rows) =
          read(advance(product.lhsSource.locate(i % rows, i / rows), skipped),
               product.lhs.at(0, 0).getType(), i == 0 ? kChunkBytes : 4);
    return Exprs(multiplyAtOnce(part).all());
  };
  return {repeatRolled(b.i32(numRounds), product.sum.all(), addRound), rows};
}

static Exprs unpackStruct(Expr value) {
  auto type = cast<LLVM::LLVMStructType>(value.getType());
  return llvm::map_to_vector(
      llvm::seq<int64_t>(type.getBody().size()), [&](int64_t i) {
        return value.getBuilder().make<LLVM::ExtractValueOp>(value, i);
      });
}

static Type getStructOfFour(Type field) {
  return LLVM::LLVMStructType::getLiteral(field.getContext(),
                                          SmallVector<Type>(4, field));
}

Exprs spec::loadBlocks(Expr laneAddress, bool transposes) {
  kernel::Builder &b = laneAddress.getBuilder();
  return unpackStruct(b.make<NVVM::LdMatrixOp>(
      getStructOfFour(b.getI32Type()), laneAddress, /*num=*/4,
      transposes ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      NVVM::LdStMatrixShapeAttr::get(b.getContext(), kBlockSize, kBlockSize),
      NVVM::LdStMatrixEltType::B16));
}

Exprs spec::multiplyFragments(Type operand, ArrayRef<Expr> lhs,
                              ArrayRef<Expr> rhs, ArrayRef<Expr> sums) {
  using NVVM::MMATypes;
  kernel::Builder &b = sums[0].getBuilder();
  Type fragment =
      operand.isF16() ? Type(VectorType::get(2, operand)) : b.getI32Type();
  auto toFragments = [&](ArrayRef<Expr> words) {
    return llvm::map_to_vector(words, [&](Expr word) -> Value {
      return b.make<LLVM::BitcastOp>(fragment, word);
    });
  };
  SmallVector<Value> a = toFragments(lhs);
  auto type = operand.isF16() ? MMATypes::f16 : MMATypes::bf16;
  std::array types{type, type};
  std::optional<NVVM::MMAIntOverflow> overflow;
  if (operand.isInteger()) {
    types = {MMATypes::u8, MMATypes::s8};
    overflow = NVVM::MMAIntOverflow::wrapped;
  }
  return unpackStruct(b.make<NVVM::MmaOp>(
      getStructOfFour(sums[0].getType()), a, toFragments(rhs),
      kernel::toValues(sums), ArrayRef<int64_t>{16, 8, 32 / getBytes(operand)},
      /*b1Op=*/std::nullopt, overflow, types,
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col}));
}

/// Adds a product of 16x16 by 16x8 to the pieces `upper` and `lower`.
static void addProduct(Type operand, ArrayRef<Expr> lhs, ArrayRef<Expr> rhs,
                       Expr &upper, Expr &lower) {
  Exprs c;
  for (Expr piece : {upper, lower})
    for (int64_t i : {0, 1})
      c.push_back(kernel::getElement(piece, i));
  Exprs d = multiplyFragments(operand, lhs, rhs, c);
  upper = kernel::fromElements({d[0], d[1]});
  lower = kernel::fromElements({d[2], d[3]});
}

Pieces WarpLowering::multiplyOnTensorCores(Product &product) {
  Pieces &lhs = product.lhs, &sum = product.sum;
  bool isTransposed = product.isTransposed;
  SwizzledTile tile(product.rhsType);
  // Lane 8 * i + r addresses row r of block i. A block is one chunk wide.
  // Blocks come in pairs along k, as the registers of an operand must.
  Expr alongK = (buildLane() >> 3) & 1, alongN = buildLane() >> 4;
  Expr laneRow = (isTransposed ? alongN : alongK) * kBlockSize;
  laneRow = laneRow + (buildLane() & 7);
  Expr laneChunk = isTransposed ? alongK : alongN;
  for (int64_t k = 0; k < lhs.getNumColumns(); k += 2) {
    for (int64_t n = 0; n < sum.getNumColumns(); n += 2) {
      auto [row, chunk] = isTransposed ? std::pair(n, k) : std::pair(k, n);
      Exprs blocks = loadBlocks(tile.locate(b.wrap(product.rhs),
                                            {row * kBlockSize, laneRow},
                                            {chunk, laneChunk}),
                                !isTransposed);
      for (int64_t m = 0; m < sum.getNumRows(); m += 2)
        for (int64_t half : {0, 1})
          addProduct(product.rhsType.getElementType(),
                     {lhs.at(m, k), lhs.at(m + 1, k), lhs.at(m, k + 1),
                      lhs.at(m + 1, k + 1)},
                     ArrayRef(blocks).slice(2 * half, 2), sum.at(m, n + half),
                     sum.at(m + 1, n + half));
    }
  }
  return sum;
}

Pieces WarpLowering::multiplyByFma(Product &product) {
  constexpr int64_t kPerChunk = kChunkBytes / sizeof(float);
  Pieces &lhs = product.lhs, &sum = product.sum;
  SwizzledTile tile(product.rhsType);
  Expr rhs = b.wrap(product.rhs), column = buildLaneColumn();
  auto readFloats = [&](Expr address, int64_t count) {
    return read(address, VectorType::get(count, b.getF32Type()),
                count * sizeof(float));
  };

  // Returns this lane's pieces of block `n` in the rows from `k` on.
  auto readRows = [&](int64_t k, int64_t n) {
    Exprs pieces;
    if (product.isTransposed) {
      auto readRow = [&](Expr row) {
        return readFloats(
            tile.locate(rhs, {n * kBlockSize, row}, {k / kPerChunk, b.i32(0)}),
            kPerChunk);
      };
      Expr even = readRow(column), odd = readRow(column + 1);
      for (int64_t i = 0; i < kPerChunk; ++i)
        pieces.push_back(kernel::fromElements(
            {kernel::getElement(even, i), kernel::getElement(odd, i)}));
      return pieces;
    }
    for (int64_t i = k; i < k + kPerChunk; ++i) {
      Expr chunk = tile.locate(rhs, {i - i % kBlockSize, b.i32(i % kBlockSize)},
                               {2 * n, column >> 2});
      pieces.push_back(
          readFloats(advance(chunk, (column & 3) * sizeof(float)), 2));
    }
    return pieces;
  };

  for (int64_t m = 0; m < sum.getNumRows(); ++m) {
    for (int64_t k = 0; k < lhs.getNumColumns() * kBlockSize; k += kPerChunk) {
      Exprs factors;
      for (int64_t i = k; i < k + kPerChunk; ++i)
        factors.push_back(
            shuffle(kernel::getElement(lhs.at(m, i / kBlockSize), i % 2),
                    (buildLane() & ~3) + i % kBlockSize / 2));
      for (int64_t n = 0; n < sum.getNumColumns(); ++n)
        for (auto [factor, piece] : llvm::zip_equal(factors, readRows(k, n)))
          sum.at(m, n) = kernel::fma(factor, piece, sum.at(m, n));
    }
  }
  return sum;
}
