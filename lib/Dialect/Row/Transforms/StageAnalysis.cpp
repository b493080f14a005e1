//===- StageAnalysis.cpp - When each sweep can run ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "StageAnalysis.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

/// The stage of what no stage knows ahead.
static constexpr int64_t kNever = std::numeric_limits<int32_t>::max();

StageAnalysis::StageAnalysis(func::FuncOp kernel, IsJob isJob) {
  visit(kernel.front(), 0, isJob);
}

SmallVector<Operation *> StageAnalysis::collectJobs(func::FuncOp kernel) {
  SmallVector<Operation *> jobs;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<SweepOp, TaskOp>(op))
      return WalkResult::advance();
    jobs.push_back(op);
    return WalkResult::skip();
  });
  return jobs;
}

SmallVector<WalkOp> StageAnalysis::collectWalks(func::FuncOp kernel) {
  SmallVector<WalkOp> walks;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto walk = dyn_cast<WalkOp>(op))
      walks.push_back(walk);
    return isa<SweepOp, TaskOp, WalkOp>(op) ? WalkResult::skip()
                                            : WalkResult::advance();
  });
  return walks;
}

std::optional<int64_t> StageAnalysis::getStage(Operation *job) const {
  int64_t stage = stages.lookup(job);
  return stage < kNever ? std::optional(stage) : std::nullopt;
}

/// Whether only the last stage can know what `op` gives.
static bool isBoundToLastStage(Operation *op) {
  if (isa<SweepOp>(op))
    return op->getNumResults() == 0 || !onlyReads(op);
  if (isa<TaskOp>(op))
    return op->getNumResults() == 0;
  if (isa<memref::AllocaOp>(op))
    return true;
  return isa<ScratchOp, WorkspaceOp>(op) &&
         llvm::any_of(op->getUsers(), [](Operation *user) {
           return !onlyReads(user) && !user->getParentOfType<TaskOp>();
         });
}

/// Returns the first stage that knows the results of all jobs in `block`.
/// `entered` is the first that knows whether the block runs.
int64_t StageAnalysis::visit(Block &block, int64_t entered, IsJob isJob) {
  int64_t finished = 0;
  for (Operation &op : block) {
    int64_t started = isBoundToLastStage(&op) ? kNever : entered;
    for (Value operand : op.getOperands())
      started = std::max(started, known.lookup(operand));
    int64_t done = started;
    visitUsedValuesDefinedAbove(op.getRegions(), [&](OpOperand *use) {
      done = std::max(done, known.lookup(use->get()));
    });

    if (isJob(&op)) {
      stages[&op] = done++;
      finished = std::max(finished, done);
    } else {
      int64_t inner = visitRegions(op, started, isJob);
      finished = std::max(finished, inner);
      done = std::max(done, inner);
    }
    for (Value result : op.getResults())
      known[result] = done;
  }
  return finished;
}

int64_t StageAnalysis::visitRegions(Operation &op, int64_t started,
                                    IsJob isJob) {
  bool isOutermostWalk = isa<WalkOp>(op) && !op.getParentOfType<WalkOp>();
  if (isOutermostWalk)
    for (Value state : cast<WalkOp>(op).getBody()->getArguments().drop_front())
      known[state] = kNever;
  else if (!isa<scf::IfOp, TaskOp>(op))
    started = kNever;

  int64_t finished = 0;
  for (Region &region : op.getRegions())
    for (Block &block : region)
      finished = std::max(finished, visit(block, started, isJob));
  return finished;
}
