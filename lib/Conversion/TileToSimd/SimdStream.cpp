//===- SimdStream.cpp - Packs streamed tiles for the vector units ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "SimdLowering.h"

#include <numeric>

using namespace mlir;
using namespace mlir::spec;

static constexpr int64_t kPointerBytes = 8;

RowLists::RowLists(kernel::Builder &b, tile::StreamOp op, int64_t stepWords)
    : b(b), sources(b.wrap(op.getBuffers())),
      tileRows(op.getTileType().getDimSize(0)),
      rowBytes(op.getBufferType().getShape().back() *
               getBytes(op.getBufferType().getElementType())) {
  int64_t stepRows = tileRows * static_cast<int64_t>(sources.size());
  wordsPerPause = llvm::bit_floor<uint64_t>(
      std::clamp<int64_t>(stepWords / stepRows, 2, 16));
  rowsPerPause = std::gcd(tileRows, llvm::bit_ceil(llvm::divideCeil(
                                        stepRows * wordsPerPause, stepWords)));
  addresses = getPointer(b.allocate(2 * stepRows, b.getI64Type()));
  cursor = b.allocate(2, b.getI32Type());
  zeros = getPointer(b.allocate(rowBytes, b.getI8Type()));
  write(b.constant(VectorType::get(rowBytes, b.getI8Type()), 0), zeros, 1);
  // The last step prefetches the other list, even if it is the first step.
  b.forEach(b.i32(stepRows), [&](Expr row) {
    write(zeros, locate(row + stepRows), kPointerBytes);
  });
}

Expr RowLists::locate(Expr index) const {
  return advance(addresses, index * kPointerBytes);
}

void RowLists::list(Expr buffer, Expr row, const tile::Place &place) const {
  for (auto [tile, source] : llvm::enumerate(sources))
    write(b.make<LLVM::SelectOp>(place.exists,
                                 getPointer(source, place.indices), zeros),
          locate((buffer * sources.size() + tile) * tileRows + row),
          kPointerBytes);
}

Expr RowLists::get(Expr buffer, int64_t tile, Expr row) const {
  return read(locate((buffer * sources.size() + tile) * tileRows + row),
              zeros.getType(), kPointerBytes);
}

void RowLists::startPrefetching(Expr buffer) const {
  b.store(buffer * (sources.size() * tileRows), cursor, b.index(0));
  b.store((buffer + 1) * (sources.size() * tileRows), cursor, b.index(1));
}

void RowLists::pause() const {
  Expr next = b.load(cursor, b.index(0));
  b.when(next < b.load(cursor, b.index(1)), [&] {
    b.forEach(b.i32(rowsPerPause), [&](Expr i) {
      Expr row = read(locate(next + i), zeros.getType(), kPointerBytes);
      for (int64_t offset = 0; offset < rowBytes; offset += kCacheLine)
        prefetchLine(advance(row, offset), kernel::Cache::L2);
    });
    b.store(next + rowsPerPause, cursor, b.index(0));
  });
}

namespace {
/// Brings the tiles of one buffer into the form that `SimdLowering` describes.
class TilePacker {
public:
  TilePacker(kernel::Builder &b, tile::StreamOp op, int64_t number,
             int64_t width)
      : b(b),
        user(cast<vector::ContractionOp>(*op.getTiles()[number].user_begin())),
        number(number), width(width),
        stored(op.getBufferType().getElementType()),
        operand(op.getTileType().getElementType()),
        rows(op.getTileType().getDimSize(0)),
        columns(op.getTileType().getDimSize(1)),
        length(op.getBufferType().getShape().back()),
        perWord(kWordBytes / getBytes(operand)),
        isTransposed(isRhsTransposed(user) == true),
        packed(getPointer(b.allocate(rows * columns, operand))) {}

  /// Counts the turns of the loops of one worker's contraction with the tile.
  int64_t countWords(int64_t registers) {
    auto sum = cast<VectorType>(user.getAccType());
    return user.getLhsType().getDimSize(1) / perWord *
           countRegisterTiles(sum.getDimSize(0), sum.getDimSize(1) / width,
                              registers);
  }

  Expr pack(const RowLists &lists, Expr buffer) {
    int64_t atOnce = isTransposed ? width : perWord;
    b.forEach(b.i32(rows / atOnce), [&](Expr group) {
      Exprs sources;
      for (int64_t i = 0; i < atOnce; ++i)
        sources.push_back(lists.get(buffer, number, group * atOnce + i));
      for (int64_t first = 0; first < columns; first += getRunLength()) {
        if (isTransposed)
          packAcrossRows(sources, group, first);
        else
          packAlongRows(sources, group, first);
      }
    });
    return packed;
  }

private:
  /// Pairs of bf16s are transposed whole even on their way to f32, which halves
  /// the shuffles.
  bool movesPairs() const { return perWord == 2 || stored.isBF16(); }
  /// The elements of a row that are packed at once.
  int64_t getRunLength() const {
    return (isTransposed ? movesPairs() : perWord == 2) ? 2 * width : width;
  }

  /// Returns a run of a row as `element`s, padded with zeros.
  Expr readRun(Expr row, int64_t first, Type element) const {
    int64_t size = getRunLength(),
            count = std::clamp<int64_t>(length - first, 0, size);
    if (count == 0)
      return b.constant(VectorType::get(size, element), 0.0);
    Expr bits = readBits(advance(row, first * getBytes(stored)), count, stored,
                         getBytes(stored));
    if (count < size) {
      auto mask = llvm::map_to_vector(
          llvm::seq(size), [&](int64_t i) { return std::min(i, count); });
      bits =
          b.make<vector::ShuffleOp>(bits, b.constant(bits.getType(), 0), mask);
    }
    return widen(bits, stored, element);
  }

  /// Packs `width` rows, each of which is a column of the product.
  void packAcrossRows(ArrayRef<Expr> sources, Expr group, int64_t first) {
    Type element = movesPairs() ? b.getBF16Type() : operand;
    Exprs words = llvm::map_to_vector(sources, [&](Expr row) {
      return reinterpret(readRun(row, first, element), b.getI32Type());
    });
    tile::transpose(words);
    int64_t vectorBytes = width * kWordBytes, k = first / perWord;
    Expr column = advance(packed, group * vectorBytes);
    for (Expr word : words) {
      // A bf16 is the upper half of its f32.
      Exprs parts = element == operand ? Exprs{word}
                                       : Exprs{word << 16, word & 0xFFFF0000};
      for (Expr part : parts)
        write(part, advance(column, k++ * rows * kWordBytes), vectorBytes);
    }
  }

  /// Packs the rows that share words.
  void packAlongRows(ArrayRef<Expr> sources, Expr group, int64_t first) {
    Expr words = readRun(sources[0], first, operand);
    if (perWord == 2)
      words = b.make<vector::InterleaveOp>(
          words.bitcast(b.getI16Type()),
          readRun(sources[1], first, operand).bitcast(b.getI16Type()));
    write(words, advance(packed, (group * columns + first) * kWordBytes),
          width * kWordBytes);
  }

  kernel::Builder &b;
  vector::ContractionOp user;
  int64_t number, width;
  Type stored, operand;
  /// The tile's shape, and the length of a row of the buffer.
  int64_t rows, columns, length;
  int64_t perWord;
  bool isTransposed;
  Expr packed;
};
} // namespace

void SimdLowering::lower(tile::StreamOp op) {
  SmallVector<TilePacker, 2> packers;
  int64_t workerWords = 0;
  for (int64_t i : llvm::seq<int64_t>(op.getBuffers().size()))
    workerWords += packers.emplace_back(b, op, i, options.width)
                       .countWords(options.registers);
  RowLists lists(b, op, maxWorkers * workerWords);

  auto list = [&](Expr buffer, Locate locate) {
    b.forEach(b.i32(op.getTileType().getDimSize(0)),
              [&](Expr row) { lists.list(buffer, row, locate(row)); });
  };
  auto consume = [&](Expr buffer, RunBody body) {
    lists.startPrefetching(buffer ^ 1);
    Exprs tiles;
    for (TilePacker &packer : packers)
      listsOf.try_emplace(tiles.emplace_back(packer.pack(lists, buffer)),
                          lists);
    body(tiles);
  };
  buildPipeline(op, list, /*afterFetch=*/[] {}, consume);
}
