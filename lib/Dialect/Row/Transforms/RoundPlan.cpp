//===- RoundPlan.cpp - The round and the place of each exchange -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "RoundPlan.h"

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

RoundPlan::RoundPlan(func::FuncOp kernel) {
  StageAnalysis analysis(kernel, llvm::IsaPred<ExchangeOp>);
  kernel.walk([&](ExchangeOp op) {
    size_t count = analysis.getStage(op.getOperation()).value_or(-1) + 1;
    fixedWords.resize(std::max(fixedWords.size(), count));
  });
  place(kernel.front(), analysis);
}

void RoundPlan::place(Block &block, const StageAnalysis &analysis) {
  // Neighbours share an open round, unless one needs the other's result.
  ExchangeOp leader;
  int64_t leaderWords = 0;
  DenseSet<Operation *> waiting;
  auto markUsers = [&](Operation &op) {
    for (Operation *user : op.getUsers())
      waiting.insert(block.findAncestorOpInBlock(*user));
  };

  for (Operation &op : block) {
    auto exchange = dyn_cast<ExchangeOp>(op);
    if (!exchange) {
      size_t before = slots.size();
      placeRegions(op, analysis);
      if (slots.size() != before || !onlyReads(&op))
        leader = nullptr;
      if (waiting.contains(&op))
        markUsers(op);
      continue;
    }

    int64_t size = llvm::sum_of(llvm::map_range(
        exchange.getBody()->back().getOperands(), ExchangeOp::countWords));
    if (std::optional<int64_t> round = analysis.getStage(&op)) {
      auto walk = op.getParentOfType<WalkOp>();
      slots[exchange] = {round, fixedWords[*round], size, nullptr};
      fixedWords[*round] += size * (walk ? walk.getCapacity() : 1);
      continue;
    }
    if (!leader || waiting.contains(&op)) {
      leader = exchange;
      leaderWords = 0;
      waiting.clear();
    }
    slots[exchange] = {std::nullopt, leaderWords, size, leader};
    leaderWords += size;
    openWords = std::max(openWords, leaderWords);
    markUsers(op);
  }
}

/// A request takes one side of a branch, so the sides share their words. Within
/// a walk each row takes its own side, and the layouts of two rows could clash.
void RoundPlan::placeRegions(Operation &op, const StageAnalysis &analysis) {
  bool areExclusive = isa<scf::IfOp>(op) && !op.getParentOfType<WalkOp>();
  SmallVector<int64_t> start = fixedWords, end = fixedWords;
  for (Region &region : op.getRegions()) {
    if (areExclusive)
      fixedWords = start;
    for (Block &block : region)
      place(block, analysis);
    for (auto [most, words] : llvm::zip_equal(end, fixedWords))
      most = std::max(most, words);
  }
  fixedWords = end;
}
