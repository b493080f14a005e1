//===- Ngram.cpp - Drafting from the history ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"
#include "spec/Dialect/Row/Utils/Builder.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

namespace {
/// Looks for the history's suffix before each *end*, the index of the first
/// token that an occurrence would propose.
class SuffixSearch {
public:
  SuffixSearch(Request &request, DraftNgramOp op, Expr length)
      : b(request.getBuilder()), request(request), op(op), length(length) {}

  /// Returns -1 for what is no token.
  Expr readToken(Expr index) {
    Expr token = request.readAt(op.getHistory(), index);
    return select(kernel::isWithin(token, 0, INT32_MAX), token.toI32(), -1);
  }

  /// Returns the earliest end of the longest match, or the history's length.
  Expr findEnd() {
    Exprs bests =
        row::sweep(b, kShares, [&](Expr share) { return searchShare(share); });
    auto [matched, end] = row::argMax(bests[0], bests[1]);
    return select(matched >= request.read(op.getMinN()).toF32(), end.toIndex(),
                  length);
  }

private:
  /// Each share of the history is a run of tiles, for one worker.
  static constexpr int64_t kShares = 16, kTile = 32;

  Exprs searchShare(Expr share) {
    Expr numTiles = (length + (kShares * kTile - 1)) / (kShares * kTile);
    auto searchTile = [&](Expr tile, const Exprs &best) -> Exprs {
      Expr ends = row::iota((share * numTiles + tile) * kTile, kTile);
      auto [matched, end] =
          row::argMax(row::map(ends,
                               [&](Expr end) {
                                 return countMatching(end.toIndex()).toF32();
                               }),
                      ends);
      Expr isLonger = matched > best[0];
      return {select(isLonger, matched, best[0]),
              select(isLonger, end, best[1])};
    };
    return b.repeat(numTiles, {b.f32(0), b.i32(0)}, searchTile);
  }

  Expr countMatching(Expr end) {
    Expr most = select(
        end < length,
        kernel::minUnsigned(end, request.read(op.getMaxN()).toIndex()), 0);
    auto goesOn = [&](Expr n) {
      auto agree = [&] {
        Expr token = readToken(end - 1 - n);
        return (token >= 0) & kernel::equal(token, readToken(length - 1 - n));
      };
      return kernel::branch(n < most, agree, b.boolean(false));
    };
    return kernel::iterate(b.index(0), goesOn, [](Expr n) { return n + 1; });
  }

  kernel::Builder &b;
  Request &request;
  DraftNgramOp op;
  Expr length;
};
} // namespace

static void lowerDraftNgram(Request &request, DraftNgramOp op) {
  kernel::Builder &b = request.getBuilder();
  Expr length = request.read(op.getLengths()).toIndex();
  Expr shortest = request.read(op.getMinN()), status = b.i32(SPEC_REQUEST_OK);
  for (Expr holds :
       {kernel::isWithin(length, 0, request.getSize(op.getHistory(), 1)),
        shortest >= 1,
        kernel::isWithin(request.read(op.getMaxN()), shortest, kMaxNgram)})
    status = require(status, holds, SPEC_REQUEST_INVALID_PARAMETER);
  length = select(isOk(status), length, 0);

  // A history is too short to be worth a second launch.
  row::task(b, [&] {
    SuffixSearch search(request, op, length);
    Expr end = search.findEnd();
    b.repeat(request.read(op.getDepth()).toIndex(), {},
             [&](Expr i, const Exprs &) {
               Expr token = kernel::branch(
                   end + i < length, [&] { return search.readToken(end + i); },
                   b.i32(-1));
               request.write(op.getTokens(), token, i);
               return Exprs();
             });
    return Exprs();
  });
  request.write(op.getStatus(), status);
}

static const LowersToRows<DraftNgramOp, lowerDraftNgram> kDraftNgramLowering;
