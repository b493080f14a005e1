//===- ShardReductions.cpp - Reductions over several ranks ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Shards.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::row {
#define GEN_PASS_DEF_SHARDREDUCTIONSPASS
#include "spec/Dialect/Row/Transforms/Passes.h.inc"
} // namespace mlir::row

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

static Exprs shardReduction(ShardBuilder &b, ReduceOp op) {
  Exprs partials = b.exchange(
      [&] { return Exprs{reduce(op.getCombiner(), b.getPart(op.getRow()))}; });
  return {b.merge(op.getCombiner(), partials[0])};
}

static Exprs shardReduction(ShardBuilder &b, ArgMaxOp op) {
  Exprs bests = b.exchange([&] {
    Expr values = b.getPart(op.getValues());
    auto [best, label] = argMax(values, b.getPart(op.getLabels()));
    return Exprs{best, label};
  });
  auto compare = [&](Expr rank, const Exprs &best) -> Exprs {
    Expr value = extract(bests[0], rank), label = extract(bests[1], rank);
    Expr isBetter = value > best[0];
    return {select(isBetter, value, best[0]), select(isBetter, label, best[1])};
  };
  return b.repeat(b.ranks, {b.f32(-kInfinity), b.i32(0)}, compare);
}

static Exprs shardReduction(ShardBuilder &b, NormalizerOp op) {
  Exprs partials = b.exchange([&] {
    return b.wrap(
        NormalizerOp::create(b, b.getPart(op.getLogits())).getResults());
  });
  auto [peak, sum] = b.mergeNormalizers(partials[0], partials[1]);
  return {peak, sum};
}

/// Only the raw element travels. It depends on no statistic of its row, and so
/// takes no round of its own.
static Expr fetchElement(ShardBuilder &b, Value row, Expr index,
                         DenseMap<Value, Expr> &fetched) {
  if (Expr element = fetched.lookup(row))
    return element;
  Expr element;
  if (auto shard = row.getDefiningOp<ShardOp>()) {
    Expr copies = b.exchange([&] {
      Expr column = index - b.offset;
      auto read = [&] {
        return Exprs{extract(b.wrap(shard.getPart()), column).toF32()};
      };
      return b.ifElse(isWithin(column, 0, b.length - 1), read, {b.f32(0)});
    })[0];
    element = b.merge(Combiner::Add, copies).to(getElementTypeOrSelf(row));
  } else if (ShardBuilder::findShard(row)) {
    element = cloneOnParts(b, row.getDefiningOp(), [&](Expr operand) {
      return fetchElement(b, operand, index, fetched);
    });
  } else {
    element = extract(b.wrap(row), index);
  }
  return fetched[row] = element;
}

namespace {
struct ShardReductionsPass
    : row::impl::ShardReductionsPassBase<ShardReductionsPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    auto joins = kernel.getOps<JoinOp>();
    if (joins.empty())
      return markAllAnalysesPreserved();
    if (failed(verifyChunkSize(kernel, chunk)))
      return signalPassFailure();

    SmallVector<Operation *> producers;
    SmallVector<std::pair<Operation *, ShardOp>> consumers;
    kernel.walk([&](Operation *op) {
      if (op->getNumResults() == 1 && ShardBuilder::findShard(op->getResult(0)))
        return producers.push_back(op);
      for (Value operand : op->getOperands())
        if (ShardOp shard = ShardBuilder::findShard(operand))
          return consumers.push_back({op, shard});
    });
    std::optional<ShardHistogram> histogram;
    for (auto [op, shard] : consumers) {
      ShardBuilder b(op, shard, (*joins.begin()).getRanks());
      if (failed(replace(b, op, histogram)))
        return signalPassFailure();
    }
    for (Operation *producer : llvm::reverse(producers))
      producer->erase();
  }

  LogicalResult replace(ShardBuilder &b, Operation *op,
                        std::optional<ShardHistogram> &histogram) {
    if (op->getParentOfType<SweepOp>())
      return op->emitOpError("cannot use a sharded row within a sweep");
    Exprs results =
        TypeSwitch<Operation *, Exprs>(op)
            .Case<ReduceOp, ArgMaxOp, NormalizerOp>(
                [&](auto op) { return shardReduction(b, op); })
            .Case<DrawOp, SampleOp>([&](auto op) { return shardRace(b, op); })
            .Case([&](ThresholdOp op) {
              if (!histogram)
                histogram.emplace(getOperation());
              return shardThreshold(b, op, *histogram, chunk);
            })
            .Case([&](ExtractOp op) {
              DenseMap<Value, Expr> fetched;
              return Exprs{
                  fetchElement(b, op.getRow(), b.wrap(op.getIndex()), fetched)};
            })
            .Default([](Operation *) { return Exprs(); });
    if (results.empty())
      return op->emitOpError("cannot use a sharded row");
    op->replaceAllUsesWith(toValues(results));
    op->erase();
    return success();
  }
};
} // namespace
