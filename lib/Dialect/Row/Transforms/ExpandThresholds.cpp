//===- ExpandThresholds.cpp - Top-k and top-p without a sort --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Thresholds.h"
#include "spec/Dialect/Row/Utils/Builder.h"

namespace mlir::row {
#define GEN_PASS_DEF_EXPANDTHRESHOLDSPASS
#include "spec/Dialect/Row/Transforms/Passes.h.inc"
} // namespace mlir::row

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

/// The histogram is scanned as groups of bins, and then the bins of one group.
static constexpr int64_t kGroupSize = 64, kNumBins = kGroupSize * kGroupSize;
static constexpr int64_t kMiddleBin = kNumBins / 2;

/// The first round gives each bf16 value from 2^-7 to 2^9, of either sign, a
/// bin of its own. The middle bin takes all that are smaller.
static constexpr int32_t kFirstShift = 16, kFirstSqueeze = (127 - 7) << 7;

static constexpr int32_t kInfinityKey = 0x7F800000;

namespace {
/// The keys from `low` to `high`, which hold the cutoff, and their bins.
struct Window {
  Expr low, high;
  /// A key's digit is `(key >> shift) - origin`. Digits from `-squeeze` to
  /// `squeeze` share the middle bin, and the end bins take all beyond them.
  Expr shift, origin, squeeze;

  auto tie() { return std::tie(low, high, shift, origin, squeeze); }

  Expr getBin(Expr key) const {
    Expr digit = shiftRightSigned(key, shift) - origin;
    return clamp(digit - clamp(digit, 0 - squeeze, squeeze) + kMiddleBin, 0,
                 kNumBins - 1);
  }

  /// Returns the keys of `bin`, in bins that are at least 2^`minShift` wide.
  Window narrowTo(Expr bin, int32_t minShift) const {
    kernel::Builder &b = bin.getBuilder();
    Expr offset = bin - kMiddleBin, digit = offset + origin;
    Expr first = select(offset > 0, digit + squeeze, digit - squeeze) << shift;
    Expr end = (select(offset < 0, digit - squeeze, digit + squeeze) + 1)
               << shift;
    Expr newLow = select(bin > 0, clamp(first, low, high), low);
    Expr newHigh = select(bin < kNumBins - 1, clamp(end - 1, low, high), high);

    auto isTooFine = [&](Expr by) {
      Expr top = shiftRightSigned(newHigh, by);
      return top - shiftRightSigned(newLow, by) >= kNumBins;
    };
    Expr newShift =
        iterate(b.i32(minShift), isTooFine, [](Expr by) { return by + 1; });
    return {newLow, newHigh, newShift,
            shiftRightSigned(newLow, newShift) + kMiddleBin, b.i32(0)};
  }
};

/// The bin in which the goal is reached.
struct Edge {
  Expr bin, weightAbove, weight;
};

/// What a round leaves for the next.
struct Search {
  Window window;
  Expr weightAbove, weightInside, goesOn;

  auto tie() { return std::tie(window, weightAbove, weightInside, goesOn); }
};

/// Builds the replacement of one `row.threshold`.
class Selector {
public:
  Selector(ThresholdOp op, Value histogram, int64_t chunk)
      : b(op), op(op), histogram(b.wrap(histogram)),
        logits(b.wrap(op.getLogits())), chunk(chunk),
        whole(survey(op, logits, chunk)),
        goal(op, whole.peak, whole.sum, [&](Expr wanted) {
          Expr least = findLeastPeak(whole);
          return select(wanted <= getLength(whole.chunkPeaks), least, kLowest);
        }) {}

  Exprs build() {
    Exprs found = b.ifElse(isWithin(whole.peak, kLowest, -kLowest),
                           [&] { return search(); }, {whole.peak, b.f32(0)});
    return {found[0], whole.peak, found[1]};
  }

private:
  /// Returns the cutoff and the weight that is kept.
  Exprs search() {
    Window all{b.i32(-kInfinityKey), b.i32(kInfinityKey), b.i32(kFirstShift),
               b.i32(0), b.i32(kFirstSqueeze)};
    Search last = iterate(
        Search{all, b.f32(0), b.f32(0), b.boolean(true)},
        [](const Search &search) { return search.goesOn; },
        [&](const Search &search) { return runRound(search); });
    Expr kept = last.weightAbove + last.weightInside;
    return {getCutoff(last.window), goal.toKept(kept)};
  }

  Expr getCutoff(const Window &window) {
    Expr low = fromKey(window.low);
    return op.getKeys() ? low : max(low, goal.floor);
  }

  Search runRound(const Search &search) {
    fillHistogram(search.window);
    Edge edge = findEdge(search.weightAbove);

    int32_t unusedBits = countUnusedBits(op);
    Window window = search.window.narrowTo(edge.bin, unusedBits);
    Expr goesOn = window.high - window.low >= (1 << unusedBits);
    if (!op.getKeys()) {
      // The bin needs no closer look if even its least logit must be kept.
      Expr others = edge.weight - goal.weigh(getCutoff(window));
      goesOn = goesOn & (edge.weightAbove + others >= goal.weight);
    }
    return {window, edge.weightAbove, edge.weight, goesOn};
  }

  void fillHistogram(const Window &window) {
    Expr low = getCutoff(window), high = fromKey(window.high);
    Expr keys = op.getKeys() ? b.wrap(op.getKeys()).toF32() : logits;
    row::clear(b, histogram);
    row::sweepChunks(
        b, getLength(logits), chunk, [&](Expr start, int64_t length) {
          Expr part = slice(logits, start, length),
               ranks = slice(keys, start, length);
          Expr isInside = isWithin(ranks, low, high);
          Expr weights = goal.weigh(part), bins = window.getBin(toKey(ranks));
          // Keys seldom need a second round, so their mask can ignore the
          // window.
          if (op.getKeys())
            scatter(Update::Add, select(isInside, weights, 0.0), histogram,
                    bins, part >= goal.floor);
          else
            scatter(Update::Add, weights, histogram, bins, isInside);
          return Exprs();
        });
    b.barrier();
  }

  Edge findEdge(Expr weightAbove) {
    Expr bins = row::loadRow(b, histogram, kNumBins).toF32();
    auto sumGroup = [&](Expr start, int64_t length) {
      return Exprs{reduce(Combiner::Add, slice(bins, start, length))};
    };
    Expr groups = row::sweepChunks(b, kNumBins, kGroupSize, sumGroup,
                                   row::Work::Light)[0];
    Edge group = scanDown(groups, b.index(0), weightAbove);
    Edge edge = scanDown(bins, group.bin * kGroupSize, group.weightAbove);
    edge.bin = edge.bin.toI32();
    return edge;
  }

  /// Finds the lowest occupied entry of a group whose betters miss the goal.
  /// There is one even if rounding keeps the total from reaching it.
  Edge scanDown(Expr weights, Expr first, Expr weightAbove) {
    auto visit = [&](Expr step, const Exprs &state) -> Exprs {
      Expr index = first + (kGroupSize - 1 - step), above = state[3];
      Expr weight = extract(weights, index);
      Expr isOccupied = weight > 0.0,
           isKept = isOccupied & (above < goal.weight);
      return {select(isKept, index, state[0]), select(isKept, above, state[1]),
              select(isKept, weight, state[2]), above + weight};
    };
    Exprs found = b.repeat(kGroupSize,
                           {first, weightAbove, b.f32(0), weightAbove}, visit);
    return {found[0], found[1], found[2]};
  }

  kernel::Builder b;
  ThresholdOp op;
  Expr histogram, logits;
  int64_t chunk;
  Normalizer whole;
  Goal goal;
};

struct ExpandThresholdsPass
    : row::impl::ExpandThresholdsPassBase<ExpandThresholdsPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    if (failed(verifyChunkSize(kernel, chunk)))
      return signalPassFailure();
    Value histogram;
    kernel.walk([&](ThresholdOp op) {
      if (!histogram) {
        kernel::Builder b(&kernel.front().front());
        histogram =
            b.make<ScratchOp>(MemRefType::get(kNumBins, b.getI64Type()));
      }
      Selector selector(op, histogram, chunk);
      op->replaceAllUsesWith(toValues(selector.build()));
      op.erase();
    });
  }
};
} // namespace
