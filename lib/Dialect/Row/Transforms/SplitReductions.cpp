//===- SplitReductions.cpp - Partials and merges --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Races.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::row {
#define GEN_PASS_DEF_SPLITREDUCTIONSPASS
#include "spec/Dialect/Row/Transforms/Passes.h.inc"
} // namespace mlir::row

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;
using spec::kRaceBlockSize;

namespace {
/// The noise of a draw, and the id of its row's first element.
struct Race {
  template <typename OpTy>
  Race(kernel::Builder &b, OpTy op)
      : key(getKey(b, op)), firstId(op.getFirstBlock() * kRaceBlockSize) {}

  /// Races the blocks of the chunk that starts at element `start`.
  std::pair<Expr, Expr> raceBlocks(Expr blockWeights, Expr start) const {
    Expr blocks =
        iota((start + firstId) / kRaceBlockSize, getLength(blockWeights));
    return race(blockWeights, blocks, key, spec::kBlockRace);
  }

  /// Races the ids of `block`, whose weights `weigh` gets from part of `row`.
  Expr raceTokens(Expr row, Expr block, function_ref<Expr(Expr)> weigh) const {
    // A short last block borrows ids from its neighbour, to keep a static
    // length. The clamp also keeps the arbitrary block of a bad row in bounds.
    int64_t length = std::min(getLength(row), kRaceBlockSize);
    Expr first = block.toIndex() * kRaceBlockSize;
    Expr start = minUnsigned(first - firstId, getLength(row) - length);
    Expr ids = iota(start + firstId, length);
    Expr weights = weigh(slice(row, start, length));
    if (getLength(row) % length != 0)
      weights = select(ids >= first.toI32(), weights, 0.0);
    return race(weights, ids, key, spec::kTokenRace).second;
  }

  NoiseKey key;
  int64_t firstId;
};

/// Builds the replacement of one reduction.
class Splitter {
public:
  Splitter(Operation *op, int64_t chunk) : b(op), chunk(chunk) {}

  Exprs split(ReduceOp op) {
    Exprs partials = sweep(op.getRow(), [&](Expr part, Expr) -> Exprs {
      return {reduce(op.getCombiner(), part)};
    });
    return {reduce(op.getCombiner(), partials[0])};
  }

  Exprs split(ArgMaxOp op) {
    Exprs partials = sweep(op.getValues(), [&](Expr part, Expr start) -> Exprs {
      Expr labels = slice(b.wrap(op.getLabels()), start, getLength(part));
      auto [best, label] = argMax(part, labels);
      return {best, label};
    });
    auto [best, label] = argMax(partials[0], partials[1]);
    return {best, label};
  }

  Exprs split(NormalizerOp op) {
    Normalizer normalizer = sweepNormalizer(b.wrap(op.getLogits()), chunk);
    return {normalizer.peak, normalizer.sum};
  }

  Exprs split(DrawOp op) {
    Race draw(b, op);
    Exprs partials =
        sweep(op.getWeights(), [&](Expr part, Expr start) -> Exprs {
          auto [score, block] =
              draw.raceBlocks(b.make<BlockSumOp>(part), start);
          return {score, block};
        });
    Expr block = argMax(partials[0], partials[1]).second;
    return {draw.raceTokens(b.wrap(op.getWeights()), block,
                            [](Expr weights) { return weights; })};
  }

  /// Each chunk races on masses relative to its own peak, and the merge brings
  /// the winners' scores to a common one.
  Exprs split(SampleOp op) {
    Race draw(b, op);
    Exprs partials = sweep(op.getLogits(), [&](Expr part, Expr start) -> Exprs {
      Expr peak = getChunkPeak(part);
      Expr masses = b.make<BlockSumOp>(mass(part, peak));
      auto [score, block] = draw.raceBlocks(masses, start);
      Expr isSound = reduce(Combiner::Add, masses) >= 0.0;
      return {select(isSound, peak, kInfinity), score, block};
    });
    Expr peaks = partials[0], scores = partials[1], blocks = partials[2];
    Expr peak = reduce(Combiner::Max, peaks);
    auto [score, block] = argMax(scores * mass(peaks, peak), blocks);
    Expr token =
        draw.raceTokens(b.wrap(op.getLogits()), block,
                        [&](Expr logits) { return mass(logits, peak); });
    Expr isEmpty = (score <= 0.0) & (peak < kInfinity);
    return {select(isEmpty, -kInfinity, peak), token};
  }

private:
  Exprs sweep(Value row, function_ref<Exprs(Expr part, Expr start)> partial) {
    return row::sweepChunks(
        b, getLength(row), chunk, [&](Expr start, int64_t size) {
          return partial(slice(b.wrap(row), start, size), start);
        });
  }

  kernel::Builder b;
  int64_t chunk;
};

struct SplitReductionsPass
    : row::impl::SplitReductionsPassBase<SplitReductionsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(verifyChunkSize(getOperation(), chunk)))
      return signalPassFailure();
    getOperation().walk([&](Operation *op) {
      if (op->getParentOfType<SweepOp>())
        return;
      TypeSwitch<Operation *>(op)
          .Case<ReduceOp, ArgMaxOp, NormalizerOp, DrawOp, SampleOp>(
              [&](auto reduction) {
                Splitter splitter(op, chunk);
                op->replaceAllUsesWith(toValues(splitter.split(reduction)));
                op->erase();
              });
    });
  }
};
} // namespace
