//===- ScheduleExchanges.cpp - Exchanges become rounds --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "RoundPlan.h"
#include "mlir/IR/PatternMatch.h"
#include "spec/Dialect/Row/Utils/Builder.h"

namespace mlir::row {
#define GEN_PASS_DEF_SCHEDULEEXCHANGESPASS
#include "spec/Dialect/Row/Transforms/Passes.h.inc"
} // namespace mlir::row

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

namespace {
/// One round's part of the journal, which is `[ranks, B, words]`.
struct Page {
  /// The words of a message, and of those before it.
  Expr words, earlierWords;
};

class RoundBuilder {
public:
  RoundBuilder(JoinOp join, const RoundPlan &plan)
      : b(join), join(join), plan(plan), numFixed(plan.fixedWords.size()),
        ranks(join.getRanks()), request(b.make<RequestOp>()),
        batch(b.make<memref::DimOp>(join.getProgress(), 0)) {
    Expr given = b.wrap(join.getRound()).toIndex();
    Expr room = b.make<memref::DimOp>(join.getJournal(), 0);
    Page page = findPage(given);
    Expr start = page.earlierWords * batch * ranks;
    // In round -1, no exchange reads or writes.
    round = select((given >= 0) & (start <= room), given, -1);
    hasRoom = start + page.words * batch * ranks <= room;
    if (plan.openWords > 0) {
      numReached = b.allocate(1, b.getIndexType());
      b.store(b.index(0), numReached, b.index(0));
    }
  }

  void build() {
    llvm::MapVector<WalkOp, int64_t> lastRounds;
    for (const auto &[op, slot] : plan.slots)
      if (auto walk = op->getParentOfType<WalkOp>(); walk && slot.round)
        lastRounds[walk] = std::max(lastRounds[walk], *slot.round);
    for (auto [walk, last] : lastRounds)
      visitAllRowsUntil(walk, last);
    for (const auto &[op, slot] : plan.slots)
      replace(op, slot);
    reportProgress();
    join.erase();
  }

private:
  Page findPage(Expr number) {
    int64_t earlier = llvm::sum_of(plan.fixedWords);
    Page page{b.index(plan.openWords),
              (number - numFixed) * plan.openWords + earlier};
    for (int64_t fixed : llvm::reverse(llvm::seq(numFixed))) {
      earlier -= plan.fixedWords[fixed];
      Expr isThis = equal(number, fixed);
      page = {select(isThis, plan.fixedWords[fixed], page.words),
              select(isThis, earlier, page.earlierWords)};
    }
    return page;
  }

  /// Until its exchanges are answered, a walk cannot know its path.
  void visitAllRowsUntil(WalkOp walk, int64_t lastRound) {
    Operation *yield = walk.getBody()->getTerminator();
    b.setInsertionPoint(yield);
    Exprs blind{b.wrap(walk.getRow()) + 1};
    blind.append(b.wrap(walk.getState()));
    Expr isBlind = round <= lastRound;
    for (auto [operand, other] : llvm::zip_equal(yield->getOpOperands(), blind))
      operand.set(select(isBlind, other, b.wrap(operand.get())));
  }

  /// Gives the next open round to the exchange that is being reached.
  Expr takeOpenRound() {
    Expr count = b.load(numReached, b.index(0));
    b.store(count + 1, numReached, b.index(0));
    return count + numFixed;
  }

  void replace(ExchangeOp op, const RoundPlan::Slot &slot) {
    b.setInsertionPoint(op);
    b.setLoc(op.getLoc());
    if (slot.leader == op)
      openRounds[op] = takeOpenRound();
    Expr own = slot.round ? b.index(*slot.round) : openRounds.at(slot.leader);
    Expr offset = b.index(slot.offset);
    if (auto walk = op->getParentOfType<WalkOp>(); walk && slot.round)
      offset = offset + b.wrap(walk.getRow()) * slot.size;
    Page page = findPage(own);
    auto locate = [&](Term rank, Expr word) {
      return page.earlierWords * batch * ranks +
             (rank * batch + request) * page.words + offset + word;
    };

    Operation *yield = op.getBody()->getTerminator();
    SmallVector<Value> sent = yield->getOperands();
    auto sending = scf::IfOp::create(b, equal(round, own) & hasRoom,
                                     /*withElseRegion=*/false);
    IRRewriter rewriter(b);
    rewriter.eraseOp(yield);
    rewriter.inlineBlockBefore(op.getBody(), sending.thenYield());

    int64_t first = 0;
    for (auto [value, result] : llvm::zip_equal(sent, op.getResults())) {
      auto locateOwn = [&](Term rank, Expr word) {
        return locate(rank, word + first);
      };
      b.setInsertionPoint(sending.thenYield());
      send(b.wrap(value), locateOwn);
      b.setInsertionPoint(op);
      result.replaceAllUsesWith(receive(value, own < round, locateOwn));
      first += ExchangeOp::countWords(value);
    }
    op.erase();
  }

  using Locate = function_ref<Expr(Term rank, Expr word)>;

  void send(Expr value, Locate locate) {
    auto write = [&](Expr number, Expr word) {
      b.store(number.bitcast(b.getI32Type()), join.getJournal(),
              locate(join.getRank(), word));
    };
    if (!isRow(value))
      return write(value, b.index(0));
    auto writeAll = [&](Expr) {
      b.forEach(getLength(value),
                [&](Expr word) { write(extract(value, word), word); });
      return Exprs();
    };
    row::sweep(b, 1, writeAll, row::Work::Light);
  }

  Expr receive(Value sent, Expr isAnswered, Locate locate) {
    int64_t size = ExchangeOp::countWords(sent);
    return map(iota(b.i32(0), ranks * size), [&](Expr index) {
      auto read = [&] {
        auto [rank, word] = divide(index, size);
        return b.load(join.getJournal(),
                      locate(rank.toIndex(), word.toIndex()));
      };
      return branch(isAnswered, read, b.i32(0))
          .bitcast(getElementTypeOrSelf(sent));
    });
  }

  void reportProgress() {
    b.setInsertionPoint(join->getBlock()->getTerminator());
    b.setLoc(join.getLoc());
    Expr numRounds = b.index(numFixed);
    if (numReached)
      numRounds = numRounds + b.load(numReached, b.index(0));
    Expr words = select(round < numRounds, findPage(round).words, 0);
    b.store(select(round < 0, -1, words).toI32(), join.getProgress(),
            {request, b.index(0)});
    b.store(b.i32(numReached ? -1 : numFixed), join.getProgress(),
            {request, b.index(1)});
  }

  kernel::Builder b;
  JoinOp join;
  const RoundPlan &plan;
  int64_t numFixed, ranks;
  Expr request, batch, round, hasRoom;
  /// Counts the open rounds that this launch has come to, if there are any.
  Expr numReached;
  DenseMap<ExchangeOp, Expr> openRounds;
};

struct ScheduleExchangesPass
    : row::impl::ScheduleExchangesPassBase<ScheduleExchangesPass> {
  void runOnOperation() override {
    auto joins = getOperation().getOps<JoinOp>();
    if (joins.empty())
      return markAllAnalysesPreserved();
    RoundPlan plan(getOperation());
    RoundBuilder(*joins.begin(), plan).build();
  }
};
} // namespace
