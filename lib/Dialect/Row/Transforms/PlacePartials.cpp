//===- PlacePartials.cpp - Buffers for the results of sweeps --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Sweeps.h"

namespace mlir::row {
#define GEN_PASS_DEF_PLACEPARTIALSPASS
#include "spec/Dialect/Row/Transforms/Passes.h.inc"
} // namespace mlir::row

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

/// Places the partials of one kernel, whose workspace is as in `launch`.
static void placePartials(func::FuncOp kernel, Launch &launch, int64_t workers,
                          int64_t scratchLeft) {
  kernel.walk(
      [&](ScratchOp op) { scratchLeft -= getPaddedSize(op.getType()); });

  for (SweepOp sweep : collectSweeps(kernel)) {
    int64_t chunks = sweep.getStaticNumChunks().value_or(
        isZeroInteger(sweep.getBegin()) ? workers : 1);
    launch.workers = std::max(launch.workers, std::min(workers, chunks));
    if (sweep.getNumResults() == 0)
      continue;

    auto types = llvm::map_to_vector(sweep.getResults(), [&](Value result) {
      return MemRefType::get(chunks, getElementTypeOrSelf(result));
    });
    int64_t bytes = llvm::sum_of(llvm::map_range(types, getPaddedSize));
    kernel::Builder b(&kernel.front().front());
    Exprs buffers, prefix;
    if (bytes <= scratchLeft) {
      scratchLeft -= bytes;
      for (MemRefType type : types)
        buffers.push_back(b.make<ScratchOp>(type));
    } else {
      prefix = {b.make<TeamOp>()};
      for (MemRefType type : types) {
        auto perTeam =
            MemRefType::get({launch.teams, chunks}, type.getElementType());
        buffers.push_back(
            b.make<WorkspaceOp>(perTeam, launch.reserve(perTeam)));
      }
    }

    b.setInsertionPoint(sweep);
    b.setLoc(sweep.getLoc());
    // In a loop, a slow worker may still be merging the previous partials.
    if (sweep->getParentOfType<WalkOp>() ||
        sweep->getParentOfType<LoopLikeOpInterface>())
      b.barrier();
    buildStoringSweep(b, sweep, sweep.getBegin(), sweep.getEnd(), buffers,
                      prefix);
    b.barrier();
    replaceByLoads(b, sweep, buffers, prefix);
  }
}

namespace {
struct PlacePartialsPass : row::impl::PlacePartialsPassBase<PlacePartialsPass> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<std::pair<func::FuncOp, Launch>> kernels;
    // The stages of a variant share its workspace, so they must agree on it.
    DenseMap<Launch::Variant, int64_t> workspaces;
    for (auto kernel : getOperation().getOps<func::FuncOp>()) {
      std::optional<Launch> launch = Launch::get(kernel);
      if (!launch)
        continue;
      int64_t most = workers;
      kernel.walk([&](Operation *op) {
        if (isa<CountOp, MapOp>(op))
          most = std::min<int64_t>(most, crowdedWorkers);
      });
      placePartials(kernel, *launch, most, scratchBytes);
      int64_t &workspace = workspaces[launch->getVariant()];
      workspace = std::max(workspace, launch->workspace);
      kernels.emplace_back(kernel, *launch);
    }
    for (auto &[kernel, launch] : kernels) {
      launch.workspace = workspaces[launch.getVariant()];
      launch.attachTo(kernel);
    }
  }
};
} // namespace
