//===- SimdProducts.cpp - Contractions on a CPU ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "SimdDot.h"
#include "SimdLowering.h"

#include <numeric>

using namespace mlir;
using namespace mlir::spec;

static Expr spill(const Exprs &pieces, int64_t pieceBytes) {
  kernel::Builder &b = pieces[0].getBuilder();
  Expr buffer =
      getPointer(b.allocate(pieces.size() * pieceBytes, b.getI8Type()));
  for (auto [i, piece] : llvm::enumerate(pieces))
    write(piece, advance(buffer, i * pieceBytes), pieceBytes);
  return buffer;
}

/// Returns the first op of the run before the builder in which none may write.
static Operation *findFirstSinceWrite(kernel::Builder &b) {
  Operation *first = &*b.getInsertionPoint();
  while (Operation *op = first->getPrevNode()) {
    if (!isMemoryEffectFree(op) && !isa<LLVM::LoadOp, memref::LoadOp>(op))
      break;
    first = op;
  }
  return first;
}

/// Moves the ops after `first` that serve only `value` down to the builder.
/// LLVM would keep all of a tile's sums on the stack until their loops.
static void sink(kernel::Builder &b, Value value, Operation *first) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getBlock() != first->getBlock() || !first->isBeforeInBlock(op))
    return;
  for (Value operand : op->getOperands())
    if (operand.hasOneUse())
      sink(b, operand, first);
  op->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
}

Pieces SimdLowering::multiply(Product &product) {
  Pieces &lhs = product.lhs, &sum = product.sum;
  Type operand = product.rhsType.getElementType(), word = b.getF32Type();
  SimdDot dot(b, operand, options.width);
  VectorType words = dot.getWordsType();
  int64_t pieceBytes = options.width * getBytes(operand);
  int64_t vectorBytes = options.width * kWordBytes;
  int64_t lhsRowBytes = lhs.getNumColumns() * pieceBytes;
  int64_t rows = sum.getNumRows(), columns = sum.getNumColumns();
  int64_t numTiles = countRegisterTiles(rows, columns, options.registers);
  const RowLists &lists = listsOf.at(product.rhs);
  int64_t numWords = lhsRowBytes / kWordBytes;
  int64_t roundWords = std::gcd(numWords, lists.getWordsPerPause());
  // With 256-bit vectors, one word a turn is bound by the loop's own
  // instructions.
  int64_t unrolled = std::gcd<int64_t>(roundWords, options.width == 8 ? 4 : 1);

  Operation *movable = findFirstSinceWrite(b);
  // A broadcast from memory takes no slot of the vector units.
  Expr spilled = product.lhsSource ? product.lhsSource.locate(0, 0)
                                   : spill(lhs.all(), pieceBytes);

  for (int64_t tile = 0; tile < numTiles; ++tile) {
    int64_t first = tile * columns / numTiles;
    int64_t count = (tile + 1) * columns / numTiles - first;
    auto addWord = [&](Expr k, Exprs sums) {
      Expr rhsRow = advance(b.wrap(product.rhs), k * (columns * vectorBytes));
      Expr lhsColumn = advance(spilled, k * kWordBytes);
      Exprs rhs;
      for (int64_t n = first; n < first + count; ++n)
        rhs.push_back(
            read(advance(rhsRow, n * vectorBytes), words, vectorBytes));
      for (int64_t m = 0; m < rows; ++m) {
        Expr factor = b.constant(
            words, read(advance(lhsColumn, m * lhsRowBytes), word, kWordBytes));
        for (int64_t n = 0; n < count; ++n)
          sums[m * count + n] = dot.add(sums[m * count + n], factor, rhs[n]);
      }
      return sums;
    };
    auto addRound = [&](Expr round, const Exprs &sums) {
      lists.pause();
      auto addWords = [&](Expr turn, Exprs now) {
        for (int64_t i = 0; i < unrolled; ++i)
          now = addWord(round * roundWords + turn * unrolled + i, now);
        return now;
      };
      return b.repeat(b.index(roundWords / unrolled).toI64(), sums, addWords);
    };

    Exprs sums;
    for (int64_t i = 0; i < rows * count; ++i)
      if (Expr piece = sums.emplace_back(sum.at(i / count, first + i % count));
          piece.use_empty())
        sink(b, piece, movable);
    sums = b.repeat(b.index(numWords / roundWords).toI64(), sums, addRound);
    for (int64_t i = 0; i < rows * count; ++i) {
      int64_t m = i / count, n = first + i % count;
      sum.at(m, n) = sums[i];
      if (product.destination)
        write(sums[i], product.destination.locate(m, n), vectorBytes);
    }
  }
  return product.destination ? Pieces() : sum;
}
