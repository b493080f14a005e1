//===- Shares.cpp - Scans and reductions by a job's threads ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Shares.h"

#include "Runs.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;

static constexpr int64_t kMaxShares = 128;
/// A scan takes time in the square of the number of shares.
static constexpr int64_t kMinShareLength = 8;

Exprs Partials::joinBefore(Expr share, const Exprs &first, Join join) const {
  kernel::Builder &b = share.getBuilder();
  return b.repeat(share.toIndex(), first, [&](Expr i, const Exprs &earlier) {
    return join(earlier, llvm::map_to_vector(buffers, [&](Expr buffer) {
                  return b.load(buffer, i);
                }));
  });
}

Partials spec::foldShares(Expr count, function_ref<Exprs(Expr)> start,
                          kernel::Builder::Step step) {
  kernel::Builder &b = count.getBuilder();
  Expr length =
      kernel::max((count + (kMaxShares - 1)) / kMaxShares, kMinShareLength);
  Expr numShares = (count + length - 1) / length;

  Exprs buffers;
  Block *outside = b.getInsertionBlock();
  tile::threads(numShares, [&](Expr share) {
    Expr first = share * length;
    Exprs state = b.repeat(
        kernel::minUnsigned(count - first, length), start(share),
        [&](Expr i, const Exprs &now) { return step(first + i, now); });
    for (Expr field : state) {
      {
        OpBuilder::InsertionGuard guard(b);
        b.setInsertionPointToStart(outside);
        buffers.push_back(b.make<tile::ScratchOp>(
            MemRefType::get(kMaxShares, field.getType())));
      }
      storeElement(field, buffers.back(), share);
    }
  });
  b.barrier();
  return {buffers, numShares};
}
