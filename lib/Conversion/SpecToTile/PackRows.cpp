//===- PackRows.cpp - The tokens and positions of packed rows -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Runs.h"
#include "spec/Dialect/Tile/Utils/Builder.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

/// No token, and not the mark of an absent one either.
static constexpr int64_t kInvalidToken = -2;

static Expr narrowToken(Expr token) {
  return select(kernel::isWithin(token, INT32_MIN, INT32_MAX), token.toI32(),
                kInvalidToken);
}

static void lowerPackRows(Request &request, PackRowsOp op, Tuner &) {
  kernel::Builder &b = request.getBuilder();
  Expr capacity = request.read(op.getCapacity()).toIndex();
  PackedRows rows = request.locatePackedRows(
      op.getRowOffsets(), request.getSize(op.getDrafts(), 1), capacity);
  Expr count = select(isOk(rows.status), rows.count, 0);
  Expr context = request.read(op.getContextLens()).toIndex();
  Expr fits =
      kernel::isWithin(context, 0, request.getSize(op.getHistory(), 1) - 1) &
      (context <= kMaxContext);

  auto readParent = [&](Expr row) {
    return op.getParents() ? request.readAt(op.getParents(), row - 1).toIndex()
                           : row - 1;
  };
  auto findDepth = [&](Expr row) {
    if (!op.getParents())
      return row;
    return b.loop(
        {row, b.index(0)}, [](const Exprs &now) { return now[0] > 0; },
        [&](const Exprs &now) {
          return Exprs{readParent(now[0]), now[1] + 1};
        })[1];
  };
  auto describe = [&](Expr row) {
    Expr token = kernel::branch(
        row > 0,
        [&] { return narrowToken(request.readAt(op.getDrafts(), row - 1)); },
        [&] { return narrowToken(request.readAt(op.getHistory(), context)); });
    return Exprs{token, (context + findDepth(row)).toI32()};
  };

  runAsOneJob(b, [&] {
    Expr status = require(rows.status, kernel::equal(count, 0) | fits,
                          SPEC_REQUEST_BAD_LENGTH);
    if (op.getParents())
      status =
          require(status,
                  logicalNot(tile::any(kernel::max(count - 1, 0),
                                       [&](Expr i) {
                                         return logicalNot(kernel::isWithin(
                                             readParent(i.toIndex() + 1), 0,
                                             i.toIndex()));
                                       })),
                  SPEC_REQUEST_BAD_TREE);
    request.write(op.getStatus(), status);

    // The first and the last request also fill the rows beside theirs.
    Expr last = request.getSize(op.getDrafts(), 0) - 1;
    Expr begin = select(request.getIndex() > 0, rows.first, 0);
    Expr end = select(request.getIndex() < last, rows.first + count, capacity);
    tile::threads(select(isOk(rows.status), end - begin, 0), [&](Expr i) {
      Expr place = begin + i.toIndex(), row = place - rows.first;
      Exprs found = kernel::branch(
          isOk(status) & kernel::isWithin(row, 0, count - 1),
          [&] { return describe(row); }, Exprs{b.i32(-1), b.i32(0)});
      writeElement(request, op.getTokens(), found[0], place);
      writeElement(request, op.getPositions(), found[1], place);
    });
  });
}

static const LowersToTiles<PackRowsOp, lowerPackRows> kPackRowsLowering;
