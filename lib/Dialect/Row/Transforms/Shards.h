//===- Shards.h - One rank's view of sharded rows -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_DIALECT_ROW_TRANSFORMS_SHARDS_H
#define SPEC_LIB_DIALECT_ROW_TRANSFORMS_SHARDS_H

#include "Sweeps.h"

namespace mlir::row {

/// Builds what replaces one op on a sharded row.
class ShardBuilder : public kernel::Builder {
public:
  /// `shard` is any one of those that the op's row is made from.
  ShardBuilder(Operation *op, ShardOp shard, int64_t ranks)
      : Builder(op), offset(shard.getOffset()),
        length(getLength(shard.getPart())), ranks(ranks) {}

  /// Returns a shard that `row` is made from, or null.
  static ShardOp findShard(Value row);

  /// Returns the elements of `row` that this rank holds.
  Expr getPart(Value row);
  /// Builds a `row.exchange`.
  Exprs exchange(function_ref<Exprs()> body);
  /// Combines `read(rank)` over the ranks, in their order.
  Expr merge(Combiner combiner, function_ref<Expr(Expr rank)> read);
  /// Combines an exchange's result that has one number for each rank.
  Expr merge(Combiner combiner, Expr gathered);
  /// Merges the ranks' results of `row.normalizer`.
  std::pair<Expr, Expr> mergeNormalizers(Expr peaks, Expr sums);

  const int64_t offset, length, ranks;

private:
  Expr getPart(Value row, DenseMap<Value, Expr> &built);
};

/// Each returns the results of `op`.
Exprs shardRace(ShardBuilder &b, DrawOp op);
Exprs shardRace(ShardBuilder &b, SampleOp op);

/// The scratch memory that a kernel's searches for a cutoff share.
struct ShardHistogram {
  explicit ShardHistogram(func::FuncOp kernel);
  Value bins, tails;
};
Exprs shardThreshold(ShardBuilder &b, ThresholdOp op,
                     const ShardHistogram &histogram, int64_t chunk);

} // namespace mlir::row

#endif // SPEC_LIB_DIALECT_ROW_TRANSFORMS_SHARDS_H
