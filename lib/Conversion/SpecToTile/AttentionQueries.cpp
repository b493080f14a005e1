//===- AttentionQueries.cpp - Computes the queries of fused ops -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Attention.h"

using namespace mlir;
using namespace mlir::spec;

/// Computes `count` consecutive heads of the request's rows, from number
/// `first` on. `place` gives a head's row in `buffer`, given how many come
/// before it.
static void storeHeads(Attention &attention, Expr first, Expr count,
                       int64_t capacity, Expr buffer,
                       function_ref<Expr(Expr)> place) {
  TreeAttentionOp op = attention.op;
  auto locate = [&](Expr number) {
    auto [row, head] = kernel::divide(number, op.getNumQueryHeads());
    return attention.slots.locateRow(row, head);
  };
  RowReader reader =
      openRows(attention.request, op.getQuery(),
               {first, count, capacity, locate}, attention.options.sources);
  Runs runs = Runs(attention.tiling.headSize, attention.b.getF32Type(),
                   attention.options)
                  .dividing(reader.period);
  tile::threads(count * runs.getCount(), [&](Expr item) {
    auto [own, run] = kernel::divide(item, runs.getCount());
    runs.store(reader.read(own, run * runs.getLength(), runs.getLength()),
               buffer, place(own), run);
  });
}

/// Each job computes the few that it needs.
static Queries computeInJob(Attention &attention, Expr head) {
  kernel::Builder &b = attention.b;
  TreeAttentionOp op = attention.op;
  int64_t group = attention.tiling.group;
  Expr buffer =
      makeScratch(b, {attention.tiling.maxQueryRows, attention.tiling.headSize},
                  getElementTypeOrSelf(op.getQuery()));
  Expr firstHead = head.toI32() * group;
  b.forEach(attention.slots.getNumRows(), [&](Expr row) {
    storeHeads(attention, row * op.getNumQueryHeads() + firstHead, b.i32(group),
               group, buffer, [&](Expr own) { return row * group + own; });
    b.barrier();
  });
  return {buffer, [=](Expr row, Expr own) {
            return kernel::toIndices({row * group + (own - firstHead)});
          }};
}

static Queries computeInStage(Attention &attention) {
  TreeAttentionOp op = attention.op;
  int64_t heads = op.getNumQueryHeads(), size = attention.tiling.headSize;
  int64_t capacity = (*op.getDepth() + 1) * heads;
  int64_t perJob =
      std::clamp<int64_t>(attention.options.sources.jobElements / size, 1, 256);
  Expr buffer = attention.request.allocate(
      MemRefType::get({capacity, size}, getElementTypeOrSelf(op.getQuery())));
  shareRanges(
      attention.slots.getNumRows() * heads, capacity, perJob,
      [&](Expr) { return attention.b.boolean(true); },
      [&](Expr first, Expr count) {
        storeHeads(attention, first, count, perJob, buffer,
                   [&](Expr own) { return first + own; });
      });
  return {buffer, [=](Expr row, Expr head) {
            return kernel::toIndices({row * heads + head});
          }};
}

std::function<Queries(Expr)> spec::prepareQueries(Attention &attention) {
  Value query = attention.op.getQuery();
  bool isStored = findStoredRows(query) == query;
  if (!isStored && attention.tiling.hasFewRows)
    return [&](Expr head) { return computeInJob(attention, head); };
  auto locate = [&](Expr row, Expr head) {
    return attention.slots.locateRow(row, head);
  };
  Queries shared = isStored
                       ? Queries{attention.request.getBuffer(query), locate}
                       : computeInStage(attention);
  return [=](Expr) { return shared; };
}
