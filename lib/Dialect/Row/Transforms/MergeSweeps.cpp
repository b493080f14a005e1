//===- MergeSweeps.cpp - Joins independent sweeps -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Sweeps.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::row {
#define GEN_PASS_DEF_MERGESWEEPSPASS
#include "spec/Dialect/Row/Transforms/Passes.h.inc"
} // namespace mlir::row

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

/// Returns a later sweep that can run together with `first`. `dependents` gets
/// the ops between them that need the results of `first`.
static SweepOp findPartner(SweepOp first, SetVector<Operation *> &dependents) {
  if (!onlyReads(first) || !first.getStaticNumChunks())
    return nullptr;
  DenseSet<Operation *> waiting;
  auto markUsers = [&](Operation *op) {
    for (Operation *user : op->getUsers())
      waiting.insert(first->getBlock()->findAncestorOpInBlock(*user));
  };
  markUsers(first);

  for (Operation *op = first->getNextNode(); op && onlyReads(op);
       op = op->getNextNode()) {
    if (waiting.contains(op)) {
      dependents.insert(op);
      markUsers(op);
      continue;
    }
    auto second = dyn_cast<SweepOp>(op);
    if (second &&
        isEqualConstantIntOrValue(first.getBegin(), second.getBegin()) &&
        isEqualConstantIntOrValue(first.getEnd(), second.getEnd()))
      return second;
  }
  return nullptr;
}

static void merge(SweepOp first, SweepOp second,
                  ArrayRef<Operation *> dependents) {
  IRRewriter rewriter(second);
  SmallVector<Type> types(first.getResultTypes());
  llvm::append_range(types, second.getResultTypes());
  Location loc = rewriter.getFusedLoc({first.getLoc(), second.getLoc()});
  auto merged =
      SweepOp::create(rewriter, loc, types, first.getBegin(), first.getEnd(),
                      std::max(first.getWork(), second.getWork()));
  for (Operation *op : dependents)
    rewriter.moveOpBefore(op, second);

  Block *body = rewriter.createBlock(&merged.getRegion(), {},
                                     rewriter.getIndexType(), loc);
  SmallVector<Value> partials;
  for (SweepOp sweep : {first, second}) {
    Operation *yield = sweep.getBody()->getTerminator();
    rewriter.mergeBlocks(sweep.getBody(), body, merged.getChunk());
    ValueRange results =
        merged.getResults().slice(partials.size(), sweep.getNumResults());
    llvm::append_range(partials, yield->getOperands());
    rewriter.eraseOp(yield);
    rewriter.replaceOp(sweep, results);
  }
  rewriter.setInsertionPointToEnd(body);
  YieldOp::create(rewriter, loc, partials);
}

static bool mergeOnePair(func::FuncOp function) {
  for (SweepOp first : collectSweeps(function)) {
    SetVector<Operation *> dependents;
    if (SweepOp second = findPartner(first, dependents)) {
      merge(first, second, dependents.getArrayRef());
      return true;
    }
  }
  return false;
}

namespace {
struct MergeSweepsPass : row::impl::MergeSweepsPassBase<MergeSweepsPass> {
  void runOnOperation() override {
    while (mergeOnePair(getOperation())) {
    }
  }
};
} // namespace
