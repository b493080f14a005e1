//===- ShardThresholds.cpp - Top-k and top-p of a sharded row -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// The cutoff's key is found one digit at a time, from the top. Unlike the
// search within one rank, this one has few bins, since they all travel, and a
// fixed number of rounds, so that the host need not ask whether there is
// another.

#include "Shards.h"
#include "Thresholds.h"

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

static constexpr int32_t kMaxDigitBits = 8, kMaxDigits = 1 << kMaxDigitBits;

ShardHistogram::ShardHistogram(func::FuncOp kernel) {
  kernel::Builder b(&kernel.front().front());
  bins = b.make<ScratchOp>(MemRefType::get(kMaxDigits, b.getI64Type()));
  tails = b.make<ScratchOp>(MemRefType::get(kMaxDigits, b.getF32Type()));
}

namespace {
/// The digits that are known, in place in an unsigned key, and the weight of
/// the keys that are above those, and above or among them.
struct Prefix {
  Expr bits, weightAbove, weightKept;
};

class DigitSearch {
public:
  DigitSearch(ShardBuilder &b, ThresholdOp op, const Goal &goal,
              const ShardHistogram &histogram, int64_t chunk)
      : b(b), op(op), goal(goal), histogram(histogram), chunk(chunk) {}

  /// Returns the cutoff and the weight that is kept.
  Exprs build() {
    int32_t unused = countUnusedBits(op);
    Prefix prefix{b.i32(0), b.f32(0), b.f32(0)};
    for (int32_t top = 32; top > unused;) {
      int32_t rounds = llvm::divideCeil(top - unused, kMaxDigitBits);
      int32_t width = llvm::divideCeil(top - unused, rounds);
      Expr tails =
          b.exchange([&] { return Exprs{weighDigits(prefix, top, width)}; })[0];
      prefix = extend(prefix, tails, top, width);
      top -= width;
    }
    return {fromKey(prefix.bits ^ INT32_MIN), goal.toKept(prefix.weightKept)};
  }

private:
  /// Returns, for each digit of `width` bits under bit `top`, this rank's
  /// weight of the keys that continue `prefix` with that digit or a greater
  /// one.
  Expr weighDigits(const Prefix &prefix, int32_t top, int32_t width) {
    Expr logits = b.getPart(op.getLogits());
    Expr ranks = op.getKeys() ? b.getPart(op.getKeys()).toF32() : logits;
    int64_t numDigits = int64_t{1} << width;
    row::clear(b, histogram.bins);
    row::sweepChunks(b, b.length, chunk, [&](Expr start, int64_t length) {
      Expr part = slice(logits, start, length);
      Expr keys = toKey(slice(ranks, start, length)) ^ INT32_MIN;
      Expr isInside = part >= goal.floor;
      if (top < 32)
        isInside = isInside & equal((keys ^ prefix.bits) >> top, 0);
      scatter(Update::Add, goal.weigh(part), b.wrap(histogram.bins),
              keys >> (top - width) & (numDigits - 1), isInside);
      return Exprs();
    });
    b.barrier();
    auto addUp = [&](Expr) {
      b.repeat(numDigits, {b.constant(b.getI64Type(), 0)},
               [&](Expr i, const Exprs &above) {
                 Expr digit = (numDigits - 1) - i;
                 Expr sum = above[0] + b.load(histogram.bins, digit);
                 b.store(sum.toF32(), histogram.tails, digit);
                 return Exprs{sum};
               });
      return Exprs();
    };
    row::sweep(b, 1, addUp, row::Work::Light);
    b.barrier();
    return row::loadRow(b, histogram.tails, numDigits);
  }

  /// Adds the greatest digit that reaches the goal. Where rounding keeps all of
  /// them from reaching it, that is the least which is occupied.
  Prefix extend(const Prefix &prefix, Expr tails, int32_t top, int32_t width) {
    int64_t numDigits = int64_t{1} << width;
    auto getTail = [&](Expr digit) {
      return b.merge(Combiner::Add, [&](Expr rank) {
        return extract(tails, rank * numDigits + digit);
      });
    };
    Expr all = getTail(b.index(0));
    auto bisect = [&](Expr i, const Exprs &state) -> Exprs {
      Expr middle = state[0] + (numDigits / 2 >> i), tail = getTail(middle);
      Expr reaches = (prefix.weightAbove + tail >= goal.weight) | (tail >= all);
      return {select(reaches, middle, state[0]),
              select(reaches, tail, state[1]), select(reaches, state[2], tail)};
    };
    // The digit, its tail, and the tail of the next.
    Exprs found = b.repeat(width, {b.index(0), all, b.f32(0)}, bisect);
    return {prefix.bits | found[0].toI32() << (top - width),
            prefix.weightAbove + found[2], prefix.weightAbove + found[1]};
  }

  ShardBuilder &b;
  ThresholdOp op;
  const Goal &goal;
  const ShardHistogram &histogram;
  int64_t chunk;
};
} // namespace

Exprs row::shardThreshold(ShardBuilder &b, ThresholdOp op,
                          const ShardHistogram &histogram, int64_t chunk) {
  Exprs gathered = b.exchange([&] {
    Normalizer own = survey(op, b.getPart(op.getLogits()), chunk);
    Exprs words{own.peak, own.sum};
    if (op.getMeasure() == Measure::Count)
      words.append({findLeastPeak(own), b.f32(getLength(own.chunkPeaks))});
    return words;
  });
  auto [peak, sum] = b.mergeNormalizers(gathered[0], gathered[1]);
  Goal goal(op, peak, sum, [&](Expr wanted) {
    Expr least = b.merge(Combiner::Max, gathered[2] * -1.0) * -1.0;
    return select(wanted <= b.merge(Combiner::Add, gathered[3]), least,
                  kLowest);
  });
  Exprs found = b.ifElse(
      isWithin(peak, kLowest, -kLowest),
      [&] { return DigitSearch(b, op, goal, histogram, chunk).build(); },
      {peak, b.f32(0)});
  return {found[0], peak, found[1]};
}
