//===- ExpertGroups.cpp - Sorts a block's choices by expert ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "ExpertGroups.h"

#include "Runs.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

ExpertGroups::ExpertGroups(Request &request, int64_t numExperts, Expr numPairs,
                           int64_t maxPairs, int64_t maxPieceSize,
                           function_ref<Expr(Expr)> readExpert)
    : b(request.getBuilder()), numExperts(numExperts),
      maxPieceSize(maxPieceSize),
      maxPieces(std::min(maxPairs, numExperts + maxPairs / maxPieceSize)) {
  Type i32 = b.getI32Type();
  places = request.allocate(MemRefType::get(maxPairs, i32));
  pairs = request.allocate(MemRefType::get(maxPairs, i32));
  pieces = request.allocate(MemRefType::get({maxPieces, 3}, i32));
  numPieces = request.allocate(MemRefType::get(1, i32));
  runAsOneJob(b, [&] {
    Expr experts = makeScratch(b, maxPairs, i32);
    Expr starts = makeScratch(b, numExperts, i32);
    Expr sizes = makeScratch(b, numExperts, i32);
    tile::threads(numPairs, [&](Expr pair) {
      storeElement(readExpert(pair), experts, pair);
    });
    b.barrier();
    sort(experts, numPairs, starts, sizes);
    b.barrier();
    cutPieces(starts, sizes);
  });
}

/// Each expert counts for itself, so that threads share no counter.
void ExpertGroups::sort(Expr experts, Expr numPairs, Expr starts, Expr sizes) {
  tile::threads(b.i32(numExperts), [&](Expr expert) {
    auto count = [&](Expr pair, const Exprs &now) {
      Expr chosen = b.load(experts, pair.toIndex());
      return Exprs{now[0] + select(chosen < expert, b.i32(1), 0),
                   now[1] + select(kernel::equal(chosen, expert), b.i32(1), 0)};
    };
    Exprs range = b.repeat(numPairs, {b.i32(0), b.i32(0)}, count);
    storeElement(range[0], starts, expert);
    storeElement(range[1], sizes, expert);

    auto place = [&](Expr pair, const Exprs &next) {
      Expr isOwn = kernel::equal(b.load(experts, pair.toIndex()), expert);
      b.when(isOwn, [&] {
        storeElement(next[0], places, pair);
        storeElement(pair, pairs, next[0]);
      });
      return Exprs{select(isOwn, next[0] + 1, next[0])};
    };
    b.repeat(select(range[1] > 0, numPairs, 0), {range[0]}, place);
  });
}

void ExpertGroups::cutPieces(Expr starts, Expr sizes) {
  auto countOwn = [&](Expr expert) {
    return (b.load(sizes, expert.toIndex()) + (maxPieceSize - 1)) /
           maxPieceSize;
  };
  auto countBefore = [&](Expr end) {
    return b.repeat(end, {b.i32(0)}, [&](Expr expert, const Exprs &sum) {
      return Exprs{sum[0] + countOwn(expert)};
    })[0];
  };
  tile::threads(b.i32(numExperts), [&](Expr expert) {
    Expr count = countOwn(expert);
    Expr first = countBefore(select(count > 0, expert, 0));
    b.forEach(count, [&](Expr i) {
      Expr done = i * maxPieceSize;
      Expr left = b.load(sizes, expert.toIndex()) - done;
      Exprs fields{expert, b.load(starts, expert.toIndex()) + done,
                   kernel::minUnsigned(left, maxPieceSize)};
      for (auto [index, field] : llvm::enumerate(fields))
        storeElement(field, pieces, {first + i, b.index(index)});
    });
  });
  b.store(countBefore(b.i32(numExperts)), numPieces, b.index(0));
}

Expr ExpertGroups::countPieces() const { return b.load(numPieces, b.index(0)); }

ExpertGroups::Piece ExpertGroups::getPiece(Expr number) const {
  auto read = [&](int64_t field) {
    return b.load(pieces, {number.toIndex(), b.index(field)});
  };
  return {read(0), read(1), read(2)};
}

Expr ExpertGroups::getPlace(Expr pair) const {
  return b.load(places, pair.toIndex());
}

Expr ExpertGroups::getPair(Expr place) const {
  return b.load(pairs, place.toIndex());
}
