//===- ShardRaces.cpp - Draws from a sharded row --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A shard need not start or end with a block of the race. So a rank has three
// *pieces*: the end of a block that an earlier rank began, the winner among its
// whole blocks, and the start of a block that a later rank ends. It runs the
// race of the tokens in each, and one exchange then decides both levels.

#include "Races.h"
#include "Shards.h"
#include "Thresholds.h"
#include "spec/Dialect/Row/Utils/Builder.h"

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;
using spec::kRaceBlockSize;

static constexpr size_t kNumPieces = 3;

namespace {
/// Some ids of one block.
struct Piece {
  Expr weight;
  /// The block's own E.
  Expr variate;
  /// The winner among those ids.
  Expr score, token;

  auto tie() { return std::tie(weight, variate, score, token); }
};

/// How far the merge has come.
struct Standing {
  /// The pieces so far of the latest block, joined.
  Piece open;
  Expr bestScore, bestToken;

  auto tie() { return std::tie(open, bestScore, bestToken); }
};

class ShardedRace {
public:
  ShardedRace(ShardBuilder &b, Value row, const NoiseKey &key, bool onLogits)
      : b(b), row(row), key(key), onLogits(onLogits),
        head(std::min<int64_t>(
            b.length, llvm::alignTo(b.offset, kRaceBlockSize) - b.offset)),
        tail((b.length - head) % kRaceBlockSize), body(b.length - head - tail) {
  }

  /// Returns the row's peak, which is 0 for weights, and the token.
  std::pair<Expr, Expr> build() {
    Exprs gathered = b.exchange([&] { return describePart(); });
    Expr peaks = gathered[0], peak = b.merge(Combiner::Max, peaks);
    auto visit = [&](Expr rank, const Exprs &state) {
      Standing standing = unpack(Standing(), state);
      Expr scale = mass(extract(peaks, rank), max(peak, kLowest));
      ArrayRef<Expr> fields = ArrayRef(gathered).drop_front();
      for (size_t i = 0; i < kNumPieces; ++i) {
        Piece piece;
        forEachField(piece, [&](Expr &field) {
          field = extract(fields.consume_front(), rank);
        });
        piece.weight = piece.weight * scale;
        piece.score = piece.score * scale;
        standing = branch(
            piece.weight > 0.0, [&] { return enter(standing, piece); },
            standing);
      }
      return pack(standing);
    };
    Standing start{getEmptyPiece(), b.f32(-1), b.i32(0)};
    return {peak,
            unpack(start, b.repeat(b.ranks, pack(start), visit)).bestToken};
  }

private:
  Piece getEmptyPiece() { return {b.f32(0), b.f32(1), b.f32(0), b.i32(0)}; }

  /// Returns this rank's peak, then its pieces with weights relative to that.
  Exprs describePart() {
    Expr part = b.getPart(row), peak = b.f32(onLogits ? -kInfinity : 0);
    Expr best = b.index(0);
    if (body > 0) {
      Expr token;
      std::tie(peak, token) = raceWholeBlocks(slice(part, b.index(head), body));
      Expr block = minUnsigned((token - (b.offset + head)) / kRaceBlockSize,
                               body / kRaceBlockSize - 1);
      best = block.toIndex() * kRaceBlockSize + head;
    }
    std::pair<Expr, int64_t> spans[kNumPieces] = {
        {b.index(0), head},
        {best, std::min(body, kRaceBlockSize)},
        {b.index(head + body), tail}};

    auto describe = [&](Expr) {
      for (auto [start, length] : {spans[0], spans[2]})
        if (onLogits && length > 0)
          peak = max(getCheckedPeak(slice(part, start, length)), peak);
      Exprs words{peak};
      for (auto [start, length] : spans)
        words.append(pack(length > 0 ? racePiece(part, start, length, peak)
                                     : getEmptyPiece()));
      return words;
    };
    return llvm::map_to_vector(
        row::sweep(b, 1, describe, row::Work::Light),
        [&](Expr word) { return extract(word, b.index(0)); });
  }

  std::pair<Expr, Expr> raceWholeBlocks(Expr blocks) {
    int64_t first = (b.offset + head) / kRaceBlockSize;
    if (!onLogits)
      return {b.f32(0), b.make<DrawOp>(blocks, key.seed, key.position,
                                       key.stream, first)};
    auto op =
        SampleOp::create(b, blocks, key.seed, key.position, key.stream, first);
    return {b.wrap(op.getPeak()), b.wrap(op.getToken())};
  }

  Piece racePiece(Expr part, Expr start, int64_t length, Expr peak) {
    Expr weights = slice(part, start, length), first = start + b.offset;
    if (onLogits)
      weights = mass(weights, max(peak, kLowest));
    auto [score, token] =
        race(weights, iota(first, length), key, spec::kTokenRace);
    return {reduce(Combiner::Add, weights),
            getVariates(first.toI32() / kRaceBlockSize, key, spec::kBlockRace),
            score, token};
  }

  /// A block's score only grows as its pieces arrive, so it can be judged after
  /// each of them.
  static Standing enter(const Standing &standing, Piece piece) {
    const Piece &open = standing.open;
    Expr block = piece.token / kRaceBlockSize;
    Expr continues = equal(open.token / kRaceBlockSize, block);
    Expr keepsWinner = continues & (open.score >= piece.score);
    piece.weight = piece.weight + select(continues, open.weight, 0.0);
    piece.score = select(keepsWinner, open.score, piece.score);
    piece.token = select(keepsWinner, open.token, piece.token);

    Expr score = piece.weight / piece.variate;
    Expr leads = (score > standing.bestScore) |
                 equal(standing.bestToken / kRaceBlockSize, block);
    return {piece, select(leads, score, standing.bestScore),
            select(leads, piece.token, standing.bestToken)};
  }

  ShardBuilder &b;
  Value row;
  NoiseKey key;
  bool onLogits;
  /// The lengths before, after and of this rank's whole blocks.
  int64_t head, tail, body;
};
} // namespace

Exprs row::shardRace(ShardBuilder &b, DrawOp op) {
  return {ShardedRace(b, op.getWeights(), getKey(b, op), /*onLogits=*/false)
              .build()
              .second};
}

Exprs row::shardRace(ShardBuilder &b, SampleOp op) {
  auto [peak, token] =
      ShardedRace(b, op.getLogits(), getKey(b, op), /*onLogits=*/true).build();
  return {peak, token};
}
