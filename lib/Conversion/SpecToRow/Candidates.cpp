//===- Candidates.cpp - Expanding and reranking a tree of candidates ------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Candidates are few, so each gets a worker that compares it with all others.
// That needs no sort, and one team does it all in a single task.

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"
#include "spec/Dialect/Row/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::kInfinity;
using kernel::select;

static Expr getOwnIds(Expr row) {
  return row::iota(row.getBuilder().i32(0), kernel::getLength(row));
}

/// Returns how many scores come before score `i`. The earlier wins a tie.
static Expr getRank(Expr scores, Expr i) {
  Expr own = row::extract(scores, i);
  Expr winsTie = kernel::equal(scores, own) & (getOwnIds(scores) < i.toI32());
  return row::countTrue((scores > own) | winsTie);
}

static Expr toIndex(Expr count) {
  kernel::Builder &b = count.getBuilder();
  return b.make<arith::FPToSIOp>(b.getI32Type(), count).toIndex();
}

/// +inf stands for a score that is no number.
static Expr checkScores(Expr scores) {
  return require(scores.getBuilder().i32(SPEC_REQUEST_OK),
                 row::reduce(row::Combiner::Max, scores) < kInfinity,
                 SPEC_REQUEST_INVALID_PARAMETER);
}

static Expr markAbsentOrBad(Expr score, Expr isPresent, Expr isSound) {
  return select(isPresent, select(isSound, score, kInfinity), -kInfinity);
}

static Expr isToken(Expr token) {
  return kernel::isWithin(token, 0, INT32_MAX);
}

static void lowerExpand(Request &request, ExpandOp op) {
  kernel::Builder &b = request.getBuilder();
  ArrayRef<int64_t> shape = op.getTokens().getType().getShape();
  int64_t numChildren = shape[2], count = shape[1] * numChildren;
  auto locate = [&](Expr i) {
    Expr source = i / numChildren;
    return Exprs{source, i - source * numChildren};
  };

  auto score = [&](Expr i) {
    Exprs at = locate(i);
    Expr logprob = request.readAt(op.getLogprobs(), at);
    Expr sum = request.readAt(op.getRowScores(), at[0]) + logprob;
    Expr hasParent = request.readAt(op.getRows(), at[0]) >= 0;
    Expr isPresent = hasParent & isToken(request.readAt(op.getTokens(), at));
    return Exprs{
        markAbsentOrBad(sum, isPresent, (logprob <= 0.0) & (sum < kInfinity))};
  };

  auto place = [&](Expr i, Expr scores) {
    Exprs at = locate(i);
    Expr own = row::extract(scores, i), isPresent = own > -kInfinity;
    request.write(op.getParents(), request.readAt(op.getRows(), at[0]), at);
    request.write(op.getScores(), own, at);
    Expr rank = toIndex(getRank(scores, i));
    b.when(rank < op.getWidth(), [&] {
      Expr token = request.readAt(op.getTokens(), at);
      Expr row = request.read(op.getFirstRow()) + i.toI32();
      request.write(op.getNextTokens(), select(isPresent, token, -1), rank);
      request.write(op.getNextRows(), select(isPresent, row, -1), rank);
      request.write(op.getNextScores(), own, rank);
      request.write(op.getNextSources(), select(isPresent, at[0], 0), rank);
    });
    return Exprs();
  };

  row::task(b, [&] {
    Expr scores = row::sweep(b, count, score, row::Work::Light)[0];
    Expr status = checkScores(scores);
    scores =
        select(isOk(status), scores, b.constant(scores.getType(), -kInfinity));
    row::sweep(b, count, [&](Expr i) { return place(i, scores); });
    request.write(op.getStatus(), status);
    return Exprs();
  });
}

static const LowersToRows<ExpandOp, lowerExpand> kExpandLowering;

namespace {
class Reranker {
public:
  Reranker(Request &request, RerankOp op)
      : b(request.getBuilder()), request(request), op(op),
        count(op.getCandidateTokens().getType().getDimSize(1)) {}

  void build() {
    constexpr auto kLight = row::Work::Light;
    Expr scores = row::sweep(
        b, count, [&](Expr i) { return Exprs{readScore(i)}; }, kLight)[0];
    Expr status = checkScores(scores);
    stays = row::sweep(b, count, [&](Expr i) {
      Expr isAmongBest = getRank(scores, i) < op.getCount();
      return Exprs{select(isAmongBest & (row::extract(scores, i) > -kInfinity),
                          b.i32(1), 0)};
    })[0];
    Exprs found = row::sweep(
        b, count, [&](Expr i) { return Exprs{findNewRow(i), checkParent(i)}; });
    newRows = found[0];
    status = require(status, kernel::equal(row::countTrue(found[1] > 0), count),
                     SPEC_REQUEST_BAD_TREE);
    row::sweep(b, op.getCount() + 1, [&](Expr row) {
      writeRow(row, isOk(status));
      return Exprs();
    });
    request.write(op.getStatus(), status);
  }

private:
  Expr readScore(Expr i) {
    Expr score = request.readAt(op.getCandidateScores(), i);
    return markAbsentOrBad(score,
                           isToken(request.readAt(op.getCandidateTokens(), i)),
                           score < kInfinity);
  }

  Expr readParent(Expr i) {
    return request.readAt(op.getCandidateParents(), i).toIndex();
  }

  /// Returns 0 for a candidate that goes.
  Expr findNewRow(Expr i) {
    Expr staying =
        row::countTrue((stays > 0) & (getOwnIds(stays) <= i.toI32()));
    return toIndex(staying).toI32() * row::extract(stays, i);
  }

  /// Returns 0 for a candidate that stays without its parent.
  Expr checkParent(Expr i) {
    Expr parent = readParent(i);
    Expr hasParent = kernel::branch(
        kernel::isWithin(parent, 1, i),
        [&] { return row::extract(stays, parent - 1); },
        select(kernel::equal(parent, 0), b.i32(1), 0));
    return hasParent | (1 - row::extract(stays, i));
  }

  /// Returns the new number of a row of the candidates' tree that stays.
  Expr renumber(Expr old) {
    return kernel::branch(
        old > 0, [&] { return row::extract(newRows, old - 1); }, b.i32(0));
  }

  /// Folds `visit` over the new rows of the ancestors, from `old` up, but the
  /// root.
  Expr foldAncestors(Expr old, Expr initial,
                     function_ref<Expr(Expr, Expr row)> visit) {
    return b.loop(
        {old, initial}, [](const Exprs &state) { return state[0] > 0; },
        [&](const Exprs &state) {
          return Exprs{readParent(state[0] - 1),
                       visit(state[1], renumber(state[0]))};
        })[1];
  }

  void writeRow(Expr row, Expr isSound) {
    std::pair<Expr, Expr> match =
        row::argMax(select(kernel::equal(newRows, row.toI32()), b.f32(1), 0.0),
                    getOwnIds(newRows));
    Expr isUsed = (isSound & (row > 0)) & (match.first > 0.0),
         i = match.second.toIndex();
    Expr parent = select(isUsed, readParent(i), 0);
    b.when(row > 0, [&] {
      request.write(
          op.getTokens(),
          select(isUsed, request.readAt(op.getCandidateTokens(), i), -1),
          row - 1);
      request.write(op.getParents(), renumber(parent), row - 1);
    });

    Expr root = request.read(op.getRootPositions()).toI32();
    request.write(
        op.getPositions(),
        foldAncestors(parent, select(row > 0, root + 1, root),
                      [](Expr position, Expr) { return position + 1; }),
        row);

    b.repeat(op.getMask().getType().getDimSize(2), {},
             [&](Expr word, const Exprs &) {
               auto set = [&](Expr bits, Expr seen) {
                 return bits | select(kernel::equal(seen >> 5, word.toI32()),
                                      1 << (seen & 31), 0);
               };
               Expr own = set(set(b.i32(0), b.i32(0)), row.toI32());
               request.write(op.getMask(), foldAncestors(parent, own, set),
                             {row, word});
               return Exprs();
             });
  }

  kernel::Builder &b;
  Request &request;
  RerankOp op;
  int64_t count;
  /// For each candidate, 1 or 0, and its row in the result.
  Expr stays, newRows;
};
} // namespace

static void lowerRerank(Request &request, RerankOp op) {
  row::task(request.getBuilder(), [&] {
    Reranker(request, op).build();
    return Exprs();
  });
}

static const LowersToRows<RerankOp, lowerRerank> kRerankLowering;
