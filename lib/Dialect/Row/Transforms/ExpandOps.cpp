//===- ExpandOps.cpp - Expansions that all targets share ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Sweeps.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "spec/Dialect/Kernel/Utils/MathExpansions.h"
#include "spec/Dialect/Kernel/Utils/SmallFloats.h"
#include "spec/Support/Random.h"

namespace mlir::row {
#define GEN_PASS_DEF_EXPANDOPSPASS
#include "spec/Dialect/Row/Transforms/Passes.h.inc"
} // namespace mlir::row

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

static LogicalResult expandWalk(WalkOp walk, PatternRewriter &rewriter) {
  kernel::Builder b(walk.getLoc(), rewriter);
  SmallVector<Value> inits{b.index(0)};
  llvm::append_range(inits, walk.getState());
  auto buildTest = [&](OpBuilder &, Location, ValueRange current) {
    Value isInside = b.make<arith::CmpIOp>(arith::CmpIPredicate::ult,
                                           current.front(), walk.getLimit());
    scf::ConditionOp::create(b, isInside, current);
  };
  auto loop = scf::WhileOp::create(b, ValueRange(inits).getTypes(), inits,
                                   buildTest, /*afterBuilder=*/nullptr);

  Operation *yield = walk.getBody()->getTerminator();
  rewriter.mergeBlocks(walk.getBody(), loop.getAfterBody(),
                       loop.getAfterArguments());
  rewriter.setInsertionPoint(yield);
  rewriter.replaceOpWithNewOp<scf::YieldOp>(yield, yield->getOperands());
  rewriter.replaceOp(walk, loop.getResults().drop_front());
  return success();
}

static LogicalResult inlineTask(TaskOp op, PatternRewriter &rewriter) {
  Block &body = op.getRegion().front();
  Operation *yield = body.getTerminator();
  rewriter.inlineBlockBefore(&body, op);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
  return success();
}

/// Builds a copy of the body of `op` on `argument`, and returns what it yields.
static Exprs cloneBody(Operation *op, Expr argument) {
  kernel::Builder &b = argument.getBuilder();
  Block &body = op->getRegion(0).front();
  IRMapping mapping;
  mapping.map(body.getArgument(0), Value(argument));
  for (Operation &inner : body.without_terminator())
    b.clone(inner, mapping);
  return llvm::map_to_vector(
      body.getTerminator()->getOperands(),
      [&](Value value) { return b.wrap(mapping.lookupOrDefault(value)); });
}

static LogicalResult expandMap(MapOp op, PatternRewriter &rewriter) {
  if (isRow(op))
    return rewriter.notifyMatchFailure(op, "not distributed yet");
  kernel::Builder b(op.getLoc(), rewriter);
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type) {
    rewriter.replaceOp(op, toValues(cloneBody(op, b.wrap(op.getInput()))));
    return success();
  }
  // Gathered as integers, since x86 moves a lone bf16 through a library call.
  Type bits = b.getIntegerType(type.getElementTypeBitWidth());
  SmallVector<Value> elements;
  for (int64_t i = 0; i < type.getNumElements(); ++i)
    elements.push_back(
        cloneBody(op, b.make<vector::ExtractOp>(op.getInput(), i))[0].bitcast(
            bits));
  Expr gathered = b.make<vector::FromElementsOp>(type.clone(bits), elements);
  rewriter.replaceOp(op, Value(gathered.bitcast(type.getElementType())));
  return success();
}

static LogicalResult expandCount(CountOp op, PatternRewriter &rewriter) {
  if (isRow(op))
    return rewriter.notifyMatchFailure(op, "not distributed yet");
  kernel::Builder b(op.getLoc(), rewriter);
  auto visit = [&](const Exprs &state) -> Exprs {
    Exprs link = cloneBody(op, state[0]);
    Expr matches = equal(b.wrap(op.getIds()), link[0]);
    return {link[1], select(matches, state[1] + 1, state[1])};
  };
  Exprs last = b.loop(
      b.wrap({op.getFirst(), op.getCounts()}),
      [](const Exprs &state) { return state[0] > 0; }, visit);
  rewriter.replaceOp(op, Value(last[1]));
  return success();
}

/// Returns the high and the low word of a product.
static std::pair<Expr, Expr> multiplyWide(Expr word, uint32_t multiplier) {
  kernel::Builder &b = word.getBuilder();
  auto product = arith::MulUIExtendedOp::create(
      b, word, b.constant(word.getType(), multiplier));
  return {b.wrap(product.getHigh()), b.wrap(product.getLow())};
}

static LogicalResult expandUniform(UniformOp op, PatternRewriter &rewriter) {
  if (isRow(op))
    return rewriter.notifyMatchFailure(op, "not distributed yet");
  kernel::Builder b(op.getLoc(), rewriter);
  Expr seed = b.wrap(op.getSeed()), position = b.wrap(op.getPosition());
  Expr key[] = {seed.toI32(), (seed >> 32).toI32()};
  Exprs words = {b.wrap(op.getId()), b.wrap(op.getStream()), position.toI32(),
                 (position >> 32).toI32()};

  for (int round = 0; round < spec::kPhiloxRounds; ++round) {
    auto [high0, low0] = multiplyWide(words[0], spec::kPhiloxMultipliers[0]);
    auto [high1, low1] = multiplyWide(words[2], spec::kPhiloxMultipliers[1]);
    words = {high1 ^ words[1] ^ key[0], low1, high0 ^ words[3] ^ key[1], low0};
    key[0] = key[0] + spec::kPhiloxKeySteps[0];
    key[1] = key[1] + spec::kPhiloxKeySteps[1];
  }

  Expr high = b.make<arith::UIToFPOp>(op.getType(), words[0]);
  Expr low = b.make<arith::UIToFPOp>(op.getType(), words[1] | 1);
  Expr u = high * 0x1p-32;
  u = u + low * 0x1p-64;
  rewriter.replaceOp(
      op, Value(select(u < spec::kMaxUniform, u, spec::kMaxUniform)));
  return success();
}

static LogicalResult expandFromFloat8(arith::ExtFOp op,
                                      PatternRewriter &rewriter) {
  if (!isa<Float8E4M3FNType>(getElementTypeOrSelf(op.getIn())) ||
      !getElementTypeOrSelf(op.getType()).isF32())
    return rewriter.notifyMatchFailure(op, "not from FP8 to f32");
  kernel::Builder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, Value(widenFloat8(b.wrap(op.getIn()))));
  return success();
}

static LogicalResult expandToFloat8(arith::TruncFOp op,
                                    PatternRewriter &rewriter) {
  auto small = dyn_cast<Float8E4M3FNType>(getElementTypeOrSelf(op.getType()));
  if (!small || !getElementTypeOrSelf(op.getIn()).isF32())
    return rewriter.notifyMatchFailure(op, "not from f32 to FP8");
  kernel::Builder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, Value(narrowInSoftware(b.wrap(op.getIn()), small)));
  return success();
}

static LogicalResult expandToBF16(arith::TruncFOp op,
                                  PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isBF16() ||
      !getElementTypeOrSelf(op.getIn()).isF32())
    return rewriter.notifyMatchFailure(op, "not from f32 to bf16");
  kernel::Builder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, Value(narrowToBF16(b.wrap(op.getIn()))));
  return success();
}

namespace {
struct ExpandOpsPass : row::impl::ExpandOpsPassBase<ExpandOpsPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(expandWalk);
    patterns.add(inlineTask);
    patterns.add(expandMap);
    patterns.add(expandCount);
    patterns.add(expandUniform);
    patterns.add(expandFromFloat8);
    patterns.add(expandToFloat8);
    // Upstream's pattern gives the same bits, ten times more slowly on x86.
    patterns.add(expandToBF16, /*benefit=*/2);
    arith::populateExpandBFloat16Patterns(patterns);
    populateMathExpansionPatterns(patterns);
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
