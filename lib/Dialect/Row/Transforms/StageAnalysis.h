//===- StageAnalysis.h - When each sweep can run --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_DIALECT_ROW_TRANSFORMS_STAGEANALYSIS_H
#define SPEC_LIB_DIALECT_ROW_TRANSFORMS_STAGEANALYSIS_H

#include "Sweeps.h"

namespace mlir::row {

/// Finds the first stage in which each *job* can run. By default a job is a
/// task, or a sweep outside one.
class StageAnalysis {
public:
  using IsJob = function_ref<bool(Operation *)>;
  explicit StageAnalysis(func::FuncOp kernel,
                         IsJob isJob = llvm::IsaPred<SweepOp, TaskOp>);

  /// Returns the jobs of `kernel` in program order.
  static SmallVector<Operation *> collectJobs(func::FuncOp kernel);

  /// Returns the walks that are in no job and no other walk, in program order.
  static SmallVector<WalkOp> collectWalks(func::FuncOp kernel);

  /// Returns the first stage that knows `value`.
  int64_t getStage(Value value) const { return known.lookup(value); }

  /// Returns nothing for a job that must stay with the team that writes the
  /// outputs: it depends on a loop's state, or passes data through memory.
  std::optional<int64_t> getStage(Operation *job) const;

private:
  int64_t visit(Block &block, int64_t entered, IsJob isJob);
  int64_t visitRegions(Operation &op, int64_t started, IsJob isJob);

  DenseMap<Value, int64_t> known;
  DenseMap<Operation *, int64_t> stages;
};

} // namespace mlir::row

#endif // SPEC_LIB_DIALECT_ROW_TRANSFORMS_STAGEANALYSIS_H
