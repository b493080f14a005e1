//===- Distribute.cpp - Spreads rows over lanes and vectors ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Compaction.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "spec/Support/Random.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>

namespace mlir::row {
#define GEN_PASS_DEF_DISTRIBUTEPASS
#include "spec/Dialect/Row/Transforms/Passes.h.inc"
} // namespace mlir::row

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;
using spec::kRaceBlockSize;

/// Wide steps would leave most lanes idle on a row of this length or less.
static constexpr int64_t kMaxNarrowLength = 256;

using Combine = function_ref<Expr(Expr, Expr)>;

static Expr add(Expr a, Expr b) { return a + b; }
static Expr maximum(Expr a, Expr b) { return max(a, b); }
static Expr minimum(Expr a, Expr b) { return minUnsigned(a, b); }

/// Reduces the vectors of each run of `lanes` lanes by halving. `combine` is
/// commutative, so every lane of a run ends with the same bits.
static Expr reduceAcross(Expr vector, int64_t lanes, Combine combine) {
  kernel::Builder &b = vector.getBuilder();
  for (int64_t half = getLength(vector) / 2; half > 0; half /= 2) {
    Expr low = sliceVector(vector, 0, half);
    vector = combine(low, sliceVector(vector, half, half));
  }
  Expr value = b.make<vector::ExtractOp>(vector, int64_t{0});
  for (int64_t distance = lanes / 2; distance > 0; distance /= 2) {
    Expr partner = b.make<LaneOp>().toI32() ^ distance;
    value = combine(value, b.make<ShuffleOp>(value, partner));
  }
  return value;
}

namespace {
class Distributor {
public:
  Distributor(func::FuncOp function, const DistributePassOptions &options)
      : b(function), options(options) {}

  /// Replaces `op` if it consumes rows.
  LogicalResult visit(Operation *op) {
    if (!isa<ReduceOp, ArgMaxOp, BlockSumOp, StoreOp, ScatterOp>(op) ||
        !isRow(op->getOperand(0)))
      return success();
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
    if (failed(prepare(op)))
      return failure();
    TypeSwitch<Operation *>(op)
        .Case<ReduceOp, ArgMaxOp, BlockSumOp, StoreOp, ScatterOp>(
            [&](auto consumer) { distribute(consumer); });
    return success();
  }

private:
  /// Chooses the layout in which `consumer` takes its rows.
  LogicalResult prepare(Operation *consumer) {
    int64_t length = getLength(consumer->getOperand(0));
    bool isWide = isa<BlockSumOp>(consumer) || length > kMaxNarrowLength;
    if (isa<StoreOp>(consumer) && options.lanes > 1)
      isWide = false;

    int64_t elementBytes = 4;
    for (Operation *producer :
         Tile::collectProducers(consumer->getOperands())) {
      if (auto load = dyn_cast_or_null<LoadOp>(producer))
        elementBytes = std::min<int64_t>(
            elementBytes,
            llvm::divideCeil(load.getType().getElementTypeBitWidth(), 8));
      if (!Tile::canPull(producer) &&
          (isWide || !isa_and_nonnull<BlockSumOp>(producer)))
        return consumer->emitOpError(
            "uses a row that is not computed from loads; run "
            "row-fuse-producers and row-place-partials first");
    }

    layout = Layout::getContiguous(options.lanes, isWide ? options.width
                                                         : options.narrowWidth);
    if (isWide && options.lanes > 1) {
      // A group is a block of the race, so that summing one takes few shuffles.
      layout.piece = std::min(options.loadBytes / elementBytes, options.width);
      layout.groupLanes = kRaceBlockSize / options.width;
    }
    tileOptions = {options.loadBytes, isWide ? getLookAhead(consumer) : 0};

    int64_t maxBlocks = options.lanes > 1 ? options.lanes / layout.groupLanes
                                          : options.narrowWidth;
    if (isa<BlockSumOp>(consumer) && length > maxBlocks * kRaceBlockSize)
      return consumer->emitOpError("has more than the ")
             << maxBlocks << " blocks that fit in a worker's registers";
    return success();
  }

  /// The distance to the chunk that this worker takes next, or 0.
  int64_t getLookAhead(Operation *consumer) const {
    if (options.lanes == 1) {
      // A maximum is too quick to hide a prefetch; the sum after it does.
      auto reduction = dyn_cast<ReduceOp>(consumer);
      bool isQuick = reduction && reduction.getCombiner() == Combiner::Max;
      return isQuick ? 0 : options.prefetch;
    }
    auto sweep = consumer->getParentOfType<SweepOp>();
    auto launch = Launch::get(consumer->getParentOfType<func::FuncOp>());
    bool hasNext =
        sweep && launch && sweep.getStaticNumChunks() > launch->workers;
    return hasNext ? options.prefetch * launch->workers : 0;
  }

  using Accumulate = function_ref<Exprs(Tile &, Exprs)>;

  /// Folds `length` elements from `start` into `state`, a step at a time.
  Exprs foldRange(Expr start, int64_t length, Exprs state, Accumulate body) {
    auto visitTile = [&](Expr offset, int64_t size, const Exprs &current) {
      DenseMap<Value, Value> vectors;
      Tile tile(b, layout, tileOptions, start + offset, size, vectors);
      return body(tile, current);
    };
    int64_t step = layout.getStep(), rest = length % step;
    state = b.repeat(length / step, state, [&](Expr i, const Exprs &current) {
      return visitTile(i * step, step, current);
    });
    return rest ? visitTile(b.index(length - rest), rest, state) : state;
  }

  /// Folds a whole row. One that fits in a step stays in registers for the
  /// next reduction of the same block.
  Exprs fold(Value row, const Exprs &state, Accumulate body) {
    if (getLength(row) > layout.getStep())
      return foldRange(b.index(0), getLength(row), state, body);
    DenseMap<Value, Value> &vectors =
        resident[{b.getInsertionBlock(), layout.width, layout.piece}];
    vectors.insert_range(blockSums);
    Tile tile(b, layout, tileOptions, b.index(0), getLength(row), vectors);
    return body(tile, state);
  }

  Expr splat(Type element, Term value) {
    return b.constant(VectorType::get(layout.width, element), value);
  }

  void distribute(ReduceOp op) {
    bool isSum = op.getCombiner() == Combiner::Add;
    Combine combine = isSum ? Combine(add) : Combine(maximum);
    // Adding -0 is exact, so LLVM drops it where there is a single step.
    double identity = isSum ? -0.0 : -kInfinity;
    // A maximum's identity replaces NaNs, so LLVM keeps it. A GPU's lane meets
    // it in a few chains, and not once for each element.
    constexpr int64_t kNumChains = 4;
    int64_t width = layout.width;
    if (!isSum && layout.lanes > 1)
      width = std::min(width, kNumChains);
    auto absorb = [&](Tile &tile, Exprs state) {
      Expr all = tile.pull(op.getRow(), identity);
      for (int64_t first = 0; first < layout.width; first += width)
        state[0] = combine(sliceVector(all, first, width), state[0]);
      return state;
    };
    Expr start = b.constant(VectorType::get(width, b.getF32Type()), identity);
    Expr vector = fold(op.getRow(), {start}, absorb)[0];
    op.replaceAllUsesWith(Value(reduceAcross(vector, layout.lanes, combine)));
  }

  void distribute(ArgMaxOp op) {
    constexpr int32_t kNoLabel = std::numeric_limits<int32_t>::max();
    Exprs best = {splat(b.getF32Type(), -kInfinity),
                  splat(b.getI32Type(), kNoLabel)};
    best = fold(op.getValues(), best, [&](Tile &tile, const Exprs &current) {
      Expr values = tile.pull(op.getValues(), -kInfinity);
      Expr labels = tile.pull(op.getLabels());
      Expr isBetter = values > current[0];
      return Exprs{max(values, current[0]),
                   select(isBetter, labels, current[1])};
    });
    Expr value = reduceAcross(best[0], layout.lanes, maximum);
    Expr label = reduceAcross(select(equal(best[0], value), best[1], kNoLabel),
                              layout.lanes, minimum);
    op->replaceAllUsesWith(ValueRange{value, label});
  }

  void distribute(BlockSumOp op) {
    Value sums = layout.lanes == 1 ? sumBlocksInTurn(op.getRow())
                                   : sumBlocksAtOnce(op.getRow());
    blockSums[op] = sums;
  }

  /// Each group of lanes holds a block. Lane i ends with the sum of block i.
  Expr sumBlocksAtOnce(Value row) {
    Expr vector = fold(row, {}, [&](Tile &tile, const Exprs &) {
      return Exprs{tile.pull(row, 0.0)};
    })[0];
    Expr sum = reduceAcross(vector, layout.groupLanes, add);
    Expr holder =
        (b.make<LaneOp>().toI32() * layout.groupLanes) & (layout.lanes - 1);
    return b.constant(VectorType::get(1, b.getF32Type()),
                      b.make<ShuffleOp>(sum, holder));
  }

  /// The one lane ends with the sum of block i in element i of a vector.
  Expr sumBlocksInTurn(Value row) {
    auto blocks = llvm::to_vector(llvm::seq<int32_t>(options.narrowWidth));
    Expr numbers = b.make<arith::ConstantOp>(b.getI32VectorAttr(blocks));
    auto addBlock = [&](Expr block, int64_t length, Expr sums) {
      auto absorb = [&](Tile &tile, const Exprs &state) {
        return Exprs{tile.pull(row, -0.0) + state[0]};
      };
      Expr vector = foldRange(block * kRaceBlockSize, length,
                              {splat(b.getF32Type(), -0.0)}, absorb)[0];
      Expr sum = reduceAcross(vector, 1, add);
      return select(equal(numbers, block.toI32()), sum, sums);
    };

    int64_t numWhole = getLength(row) / kRaceBlockSize;
    int64_t rest = getLength(row) % kRaceBlockSize;
    Expr sums = b.constant(withF32Elements(numbers.getType()), 0.0);
    sums = b.repeat(numWhole, {sums}, [&](Expr block, const Exprs &current) {
      return Exprs{addBlock(block, kRaceBlockSize, current[0])};
    })[0];
    return rest ? addBlock(b.index(numWhole), rest, sums) : sums;
  }

  void distribute(StoreOp op) {
    fold(op.getRow(), {}, [&](Tile &tile, const Exprs &) {
      tile.store(op);
      return Exprs();
    });
    op.erase();
  }

  void distribute(ScatterOp op) {
    if (options.compact && getLength(op.getValues()) > kMaxNarrowLength &&
        succeeded(buildCompactScatter(b, op, tileOptions)))
      return op.erase();
    fold(op.getValues(), {}, [&](Tile &tile, const Exprs &) {
      tile.scatter(op);
      return Exprs();
    });
    op.erase();
  }

  kernel::Builder b;
  DistributePassOptions options;
  Layout layout = {};
  Tile::Options tileOptions = {};
  /// The narrow vector that holds each result of a `row.block_sum`.
  DenseMap<Value, Value> blockSums;
  /// The vectors of single-step rows, by block, width and piece.
  std::map<std::tuple<Block *, int64_t, int64_t>, DenseMap<Value, Value>>
      resident;
};

struct DistributePass : row::impl::DistributePassBase<DistributePass> {
  using Base::Base;

  bool hasValidOptions() {
    for (int64_t size : {+lanes, +width, +narrowWidth, +loadBytes})
      if (size < 1 || !llvm::isPowerOf2_64(size))
        return false;
    return width <= kRaceBlockSize && loadBytes >= 4 && loadBytes <= 16 &&
           (lanes == 1 ||
            (narrowWidth == 1 && lanes * width >= kRaceBlockSize));
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!hasValidOptions()) {
      function.emitError("sizes must be powers of two, with width <= 128 and 4 "
                         "to 16 load-bytes; "
                         "several lanes need narrow-width=1 and lanes * width "
                         ">= 128");
      return signalPassFailure();
    }
    if (compact && lanes != 1) {
      function.emitError("compact needs one lane");
      return signalPassFailure();
    }
    Distributor distributor(
        function, {lanes, width, narrowWidth, loadBytes, prefetch, compact});
    WalkResult result = function.walk(
        [&](Operation *op) { return WalkResult(distributor.visit(op)); });
    // With no patterns, this erases the row ops that are now dead.
    if (result.wasInterrupted() || failed(applyPatternsGreedily(function, {})))
      signalPassFailure();
  }
};
} // namespace
