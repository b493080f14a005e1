//===- InverseCDF.cpp - A draw from a given uniform -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// One sweep sums each chunk. The search then narrows to a chunk, to one of its
// runs and to an element, and so reads only that chunk again.

#include "InverseCDF.h"

using namespace mlir;
using kernel::Expr;
using kernel::Exprs;
using kernel::select;

static constexpr int64_t kRunLength = 32, kRunsPerChunk = 32;

/// Returns the last entry with any weight whose predecessors weigh at most
/// `goal`, or -1, and what is left of the goal after those.
static Exprs findEntry(Expr sums, Expr goal) {
  kernel::Builder &b = sums.getBuilder();
  auto visit = [&](Expr index, const Exprs &state) -> Exprs {
    Expr weight = row::extract(sums, index), before = state[2];
    Expr isReached = (weight > 0.0) & (before <= goal);
    return {select(isReached, index, state[0]),
            select(isReached, before, state[1]), before + weight};
  };
  Exprs found = b.repeat(kernel::getLength(sums),
                         {b.index(-1), b.f32(0), b.f32(0)}, visit);
  return {found[0], goal - found[1]};
}

/// Sums up to a run of weights from `first` on, which may pass their end.
static Expr sumRun(Expr weights, Expr first, Expr count) {
  int64_t length = std::min(kernel::getLength(weights), kRunLength);
  Expr start = kernel::minUnsigned(first, kernel::getLength(weights) - length);
  Expr isInside = kernel::isWithin(row::iota(start, length), first.toI32(),
                                   (first + count - 1).toI32());
  return row::reduce(row::Combiner::Add,
                     select(isInside, row::slice(weights, start, length), 0.0));
}

Expr spec::invertCDF(Expr weights, Expr u) {
  constexpr int64_t kChunk = kRunLength * kRunsPerChunk;
  kernel::Builder &b = weights.getBuilder();
  Expr sums = row::sweepChunks(
      b, kernel::getLength(weights), kChunk, [&](Expr start, int64_t length) {
        return Exprs{row::reduce(row::Combiner::Add,
                                 row::slice(weights, start, length))};
      })[0];
  Expr total = b.repeat(kernel::getLength(sums), {b.f32(0)},
                        [&](Expr index, const Exprs &sum) {
                          return Exprs{sum[0] + row::extract(sums, index)};
                        })[0];
  // LLVM would otherwise hold every sum in a register for the second scan.
  b.barrier();
  Exprs chunk = findEntry(sums, kernel::max(u * total, 0.0));

  auto narrow = [&](Expr level, const Exprs &state) -> Exprs {
    Expr first = state[0], size = select(level > 0, b.index(1), kRunLength);
    Expr parts = row::sweep(
        b, kRunsPerChunk,
        [&](Expr part) {
          return Exprs{sumRun(weights, first + part * size, size)};
        },
        row::Work::Light)[0];
    Exprs found = findEntry(parts, kernel::max(state[1], 0.0));
    return {first + found[0] * size, found[1]};
  };
  auto search = [&] {
    return Exprs{b.repeat(2, {chunk[0] * kChunk, chunk[1]}, narrow)[0]};
  };
  return b.ifElse(chunk[0] >= 0, search, {b.index(-1)})[0];
}
