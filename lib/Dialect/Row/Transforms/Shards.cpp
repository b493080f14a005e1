//===- Shards.cpp - One rank's view of sharded rows -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Shards.h"

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

ShardOp ShardBuilder::findShard(Value row) {
  SetVector<Value> sources;
  sources.insert(row);
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *producer = sources[next].getDefiningOp();
    if (auto shard = dyn_cast_or_null<ShardOp>(producer))
      return shard;
    if (isElementwiseOnRows(producer))
      sources.insert_range(producer->getOperands());
  }
  return nullptr;
}

Expr ShardBuilder::getPart(Value row) {
  DenseMap<Value, Expr> built;
  return getPart(row, built);
}

Expr ShardBuilder::getPart(Value row, DenseMap<Value, Expr> &built) {
  if (Expr part = built.lookup(row))
    return part;
  Expr part;
  if (auto shard = row.getDefiningOp<ShardOp>())
    part = wrap(shard.getPart());
  else if (findShard(row))
    part = cloneOnParts(*this, row.getDefiningOp(),
                        [&](Expr operand) { return getPart(operand, built); });
  else
    part = slice(wrap(row), index(offset), length);
  return built[row] = part;
}

Exprs ShardBuilder::exchange(function_ref<Exprs()> body) {
  Region region;
  buildBody<YieldOp>(region, {}, [&](const Exprs &) { return body(); });
  auto types = llvm::map_to_vector(
      region.front().back().getOperands(), [&](Value sent) -> Type {
        return RankedTensorType::get(ranks * ExchangeOp::countWords(sent),
                                     getElementTypeOrSelf(sent));
      });
  auto op = ExchangeOp::create(*this, types);
  op.getRegion().takeBody(region);
  return wrap(op.getResults());
}

Expr ShardBuilder::merge(Combiner combiner, function_ref<Expr(Expr)> read) {
  bool isSum = combiner == Combiner::Add;
  return repeat(ranks, {f32(isSum ? 0 : -kInfinity)},
                [&](Expr rank, const Exprs &state) {
                  Expr value = read(rank);
                  return Exprs{isSum ? state[0] + value : max(value, state[0])};
                })[0];
}

Expr ShardBuilder::merge(Combiner combiner, Expr gathered) {
  return merge(combiner, [&](Expr rank) { return extract(gathered, rank); });
}

std::pair<Expr, Expr> ShardBuilder::mergeNormalizers(Expr peaks, Expr sums) {
  Expr peak = merge(Combiner::Max, peaks);
  Expr sum = merge(Combiner::Add, [&](Expr rank) {
    Expr own = extract(peaks, rank);
    Expr share = extract(sums, rank) * mass(own, peak);
    return select(own > -kInfinity, share, 0.0);
  });
  return {peak, sum};
}
