//===- Sweeps.cpp - What the passes on sweeps share -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Sweeps.h"

#include "mlir/IR/IRMapping.h"
#include "spec/Support/Random.h"

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

LogicalResult row::verifyChunkSize(Operation *op, int64_t chunk) {
  if (chunk <= 0 || chunk % spec::kRaceBlockSize != 0)
    return op->emitError("the chunk size must be a positive multiple of ")
           << spec::kRaceBlockSize << ", not " << chunk;
  return success();
}

Expr row::getChunkPeak(Expr logits) {
  return max(reduce(Combiner::Max, logits),
             std::numeric_limits<float>::lowest());
}

Expr row::getCheckedPeak(Expr logits) {
  return reduce(Combiner::Max, select(logits < kInfinity, logits, kInfinity));
}

Normalizer row::sweepNormalizer(Expr logits, int64_t chunk) {
  kernel::Builder &b = logits.getBuilder();
  Exprs partials = row::sweepChunks(
      b, getLength(logits), chunk, [&](Expr start, int64_t size) -> Exprs {
        Expr part = slice(logits, start, size);
        Expr peak = getChunkPeak(part);
        return {peak, reduce(Combiner::Add, mass(part, peak))};
      });
  Expr peaks = partials[0], sums = partials[1];
  Expr peak = reduce(Combiner::Max, peaks);
  Expr sum = reduce(Combiner::Add, sums * mass(peaks, peak));
  // A NaN or +inf anywhere has made the sum NaN.
  Expr failure = select(equal(sum, 0.0), b.f32(-kInfinity), kInfinity);
  return {select(sum > 0.0, peak, failure), sum, peaks};
}

SmallVector<SweepOp> row::collectSweeps(Operation *op) {
  SmallVector<SweepOp> sweeps;
  op->walk([&](SweepOp sweep) { sweeps.push_back(sweep); });
  return sweeps;
}

void row::buildStoringSweep(kernel::Builder &b, SweepOp sweep, Value begin,
                            Value end, ArrayRef<Expr> buffers,
                            ArrayRef<Expr> prefix) {
  auto copy = SweepOp::create(b, TypeRange(), begin, end, sweep.getWork());
  IRMapping mapping;
  sweep.getRegion().cloneInto(&copy.getRegion(), mapping);

  Operation *yield = copy.getBody()->getTerminator();
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(yield);
  SmallVector<Value> indices = toValues(prefix);
  indices.push_back(copy.getChunk());
  for (auto [partial, buffer] : llvm::zip_equal(yield->getOperands(), buffers))
    memref::StoreOp::create(b, partial, buffer, indices);
  yield->setOperands({});
}

void row::replaceByLoads(kernel::Builder &b, SweepOp sweep,
                         ArrayRef<Expr> buffers, ArrayRef<Expr> prefix) {
  SmallVector<Value> indices = toValues(prefix);
  indices.push_back(b.index(0));
  for (auto [result, buffer] : llvm::zip_equal(sweep.getResults(), buffers))
    result.replaceAllUsesWith(
        b.make<LoadOp>(result.getType(), buffer, indices));
  sweep.erase();
}

bool row::isElementwiseOnRows(Operation *op) {
  return op && op->hasTrait<OpTrait::Elementwise>() &&
         op->getNumResults() == 1 && isRow(op->getResult(0));
}

Expr row::cloneOnParts(kernel::Builder &b, Operation *op,
                       function_ref<Expr(Expr)> part) {
  IRMapping parts;
  Type shape;
  for (Value operand : op->getOperands()) {
    if (!isRow(operand) || parts.contains(operand))
      continue;
    Value replacement = part(b.wrap(operand));
    parts.map(operand, replacement);
    shape = replacement.getType();
  }
  Value result = b.clone(*op, parts)->getResult(0);
  result.setType(withElements(shape, getElementTypeOrSelf(result)));
  return b.wrap(result);
}

Expr row::clampToBuffer(Expr index, Value buffer) {
  return minUnsigned(index,
                     cast<MemRefType>(buffer.getType()).getShape().back() - 1);
}

Expr row::buildGuarded(kernel::Builder &b, LoadOp op, Type type,
                       function_ref<Expr()> load) {
  if (!op.getGuard())
    return load();
  return b.ifElse(b.wrap(op.getGuard()), [&] { return Exprs{load()}; },
                  {b.constant(type, 0)})[0];
}

Expr row::loadBits(Value buffer, Exprs indices, int64_t count) {
  Expr first = indices.back().toI32();
  kernel::Builder &b = first.getBuilder();
  auto loadWordOf = [&](Expr bit) {
    indices.back() = clampToBuffer(bit >> 5, buffer).toIndex();
    return b.load(buffer, indices);
  };
  // LLVM drops the second word where it can see that the run is aligned.
  Expr shift = first & 31, low = loadWordOf(first) >> shift;
  return low | (loadWordOf(first + (count - 1)) << 1) << (31 - shift);
}

bool row::onlyReads(Operation *op) {
  auto effects = getEffectsRecursively(op);
  return effects && llvm::all_of(*effects, [](const auto &effect) {
           return isa<MemoryEffects::Read>(effect.getEffect());
         });
}
