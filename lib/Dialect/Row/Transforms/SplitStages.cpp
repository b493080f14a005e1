//===- SplitStages.cpp - Spreads a request over many teams ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "StageAnalysis.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::row {
#define GEN_PASS_DEF_SPLITSTAGESPASS
#include "spec/Dialect/Row/Transforms/Passes.h.inc"
} // namespace mlir::row

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

/// The most teams that one dimension of a launch grid holds.
static constexpr int64_t kMaxTeams = 65535;

/// A split variant reads every row, where the other reads a path. So past this
/// many rows, the batch that it serves shrinks in proportion.
static constexpr int64_t kRowsAtFullBatch = 9;

/// A task enlarges every team of its stage, and an idle one still holds an SM.
/// So a sweep beside a task takes this many times fewer teams.
static constexpr int64_t kTaskTeamScale = 4;

namespace {
/// Where and when one job runs.
struct JobPlan {
  /// Nothing for a job that the last stage runs as it is.
  std::optional<int64_t> stage;
  /// The chunks of a sweep, or 0 for a task.
  int64_t chunks = 0;
  /// The capacity of the walk around it, or 1.
  int64_t rows = 1;
  SmallVector<std::pair<MemRefType, int64_t>> buffersAndOffsets = {};
};

/// Which stage takes a walk for the last time, and where it leaves the results.
struct WalkPlan {
  /// Nothing for a walk that each stage takes if it needs to.
  std::optional<int64_t> stage;
  int64_t offset = 0;
};

/// The jobs of one stage that share a walk, or that are in none. A run of teams
/// stands for each row. They share each sweep, and each task has one of them.
struct Crew {
  int64_t teamsPerRow = 0;
  int64_t chunksPerTeam = 0;
  SmallVector<Operation *> tasks;
};

/// The split variant of one kernel.
class SplitPlan {
public:
  SplitPlan(func::FuncOp kernel, Launch launch, int64_t workers);

  bool isWorthwhile(int64_t minChunks) const;
  int64_t getNumStages() const { return lastStage + 1; }

  /// Cuts a copy of the kernel down to one stage.
  void carve(func::FuncOp copy, int64_t stage) const;

private:
  int64_t countTeams(const JobPlan &plan) const {
    return llvm::divideCeilSigned(plan.chunks, workers);
  }
  void buildShare(Operation *job, const JobPlan &plan, const Crew &crew) const;
  void planWalks(func::FuncOp kernel, const StageAnalysis &analysis);

  Launch launch;
  int64_t workers;
  int64_t lastStage = 0;
  SmallVector<JobPlan> jobs;
  SmallVector<WalkPlan> walks;
};
} // namespace

SplitPlan::SplitPlan(func::FuncOp kernel, Launch launch, int64_t workers)
    : launch(launch), workers(workers) {
  StageAnalysis analysis(kernel);
  int64_t mostRows = kRowsAtFullBatch;
  for (Operation *job : StageAnalysis::collectJobs(kernel)) {
    JobPlan &plan = jobs.emplace_back(JobPlan{analysis.getStage(job)});
    if (!plan.stage)
      continue;
    if (auto walk = job->getParentOfType<WalkOp>())
      plan.rows = std::max<int64_t>(walk.getCapacity(), 1);
    if (isa<SweepOp>(job))
      plan.chunks = getLength(job->getResult(0));
    for (Value result : job->getResults()) {
      Type element = getElementTypeOrSelf(result);
      int64_t padded =
          llvm::alignTo(std::max<int64_t>(plan.chunks, 1),
                        kBufferAlignment * 8 / element.getIntOrFloatBitWidth());
      auto type = MemRefType::get({plan.rows, padded}, element);
      plan.buffersAndOffsets.emplace_back(type, this->launch.reserve(type));
    }
    lastStage = std::max(lastStage, *plan.stage + 1);
    mostRows = std::max(mostRows, plan.rows);
  }
  this->launch.maxBatch =
      std::max<int64_t>(launch.maxBatch * kRowsAtFullBatch / mostRows, 1);
  planWalks(kernel, analysis);
}

static bool fitsInWord(Type type) {
  return type.isIntOrIndex() || type.isF32();
}

/// Returns the effects under `root` that lie outside jobs.
static SmallVector<Operation *> collectEffects(Operation *root) {
  SmallVector<Operation *> effects;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<memref::StoreOp, StoreOp, BarrierOp>(op))
      effects.push_back(op);
    return isa<SweepOp, TaskOp>(op) ? WalkResult::skip()
                                    : WalkResult::advance();
  });
  return effects;
}

/// Each result takes a word.
static MemRefType getResultsType(WalkOp walk) {
  return MemRefType::get(walk.getNumResults(),
                         IntegerType::get(walk.getContext(), 64));
}

void SplitPlan::planWalks(func::FuncOp kernel, const StageAnalysis &analysis) {
  SmallVector<Operation *> allJobs = StageAnalysis::collectJobs(kernel);
  for (WalkOp walk : StageAnalysis::collectWalks(kernel)) {
    WalkPlan &plan = walks.emplace_back();
    if (walk.getNumResults() == 0 || !collectEffects(walk).empty() ||
        !llvm::all_of(walk.getResultTypes(), fitsInWord))
      continue;
    int64_t stage = analysis.getStage(walk.getResult(0));
    auto followsInStage = [&](Operation *job) {
      Operation *ancestor = walk->getBlock()->findAncestorOpInBlock(*job);
      return ancestor && walk->isBeforeInBlock(ancestor) &&
             analysis.getStage(job) == stage;
    };
    if (llvm::any_of(allJobs, followsInStage))
      plan = {stage, launch.reserve(getResultsType(walk))};
  }
}

bool SplitPlan::isWorthwhile(int64_t minChunks) const {
  auto isLong = [&](const JobPlan &job) {
    return job.chunks >= std::max<int64_t>(minChunks, 1);
  };
  auto fits = [&](const JobPlan &job) {
    return job.rows * countTeams(job) <= kMaxTeams;
  };
  return llvm::any_of(jobs, isLong) && llvm::all_of(jobs, fits);
}

/// For values that only later stages use, whose users are about to go.
static SmallVector<Value> buildPoison(kernel::Builder &b, TypeRange types) {
  return llvm::map_to_vector(
      types, [&](Type type) -> Value { return b.make<ub::PoisonOp>(type); });
}

/// Makes `walk` run its body once, on the row that this team stands for.
static void visitOwnRow(WalkOp walk, int64_t teamsPerRow) {
  kernel::Builder b(walk);
  Expr row = b.make<TeamOp>() / teamsPerRow;
  SmallVector<Value> unknown = buildPoison(b, walk.getResultTypes());
  SmallVector<Value> arguments{row};
  llvm::append_range(arguments, unknown);
  auto guard = scf::IfOp::create(b, row < b.wrap(walk.getLimit()),
                                 /*withElseRegion=*/false);
  IRRewriter rewriter(b);
  rewriter.eraseOp(walk.getBody()->getTerminator());
  rewriter.inlineBlockBefore(walk.getBody(), guard.thenYield(), arguments);
  rewriter.replaceOp(walk, unknown);
}

static Expr getRow(kernel::Builder &b, Operation *job) {
  auto walk = job->getParentOfType<WalkOp>();
  return walk ? b.wrap(walk.getRow()) : b.index(0);
}

static Exprs getBuffers(kernel::Builder &b, const JobPlan &plan) {
  return llvm::map_to_vector(plan.buffersAndOffsets, [&](auto buffer) {
    return b.make<WorkspaceOp>(buffer.first, buffer.second);
  });
}

/// Builds this team's share of `job`, which stores its results.
void SplitPlan::buildShare(Operation *job, const JobPlan &plan,
                           const Crew &crew) const {
  kernel::Builder b(job);
  Exprs buffers = getBuffers(b, plan);
  Expr row = getRow(b, job);
  Expr member = b.make<TeamOp>() - row * crew.teamsPerRow;
  if (auto sweep = dyn_cast<SweepOp>(job)) {
    Expr begin = member * crew.chunksPerTeam;
    Expr end = minUnsigned(begin + crew.chunksPerTeam, plan.chunks);
    return buildStoringSweep(b, sweep, begin, end, buffers, row);
  }
  b.when(equal(member, llvm::find(crew.tasks, job) - crew.tasks.begin()), [&] {
    Exprs results = b.wrap(b.clone(*job)->getResults());
    for (auto [result, buffer] : llvm::zip_equal(results, buffers))
      b.store(result, buffer, {row, b.index(0)});
  });
}

/// Replaces `job` by what an earlier stage stored.
static void loadResults(Operation *job, const JobPlan &plan) {
  kernel::Builder b(job);
  Exprs buffers = getBuffers(b, plan);
  Expr row = getRow(b, job);
  if (auto sweep = dyn_cast<SweepOp>(job))
    return replaceByLoads(b, sweep, buffers, row);
  for (auto [result, buffer] : llvm::zip_equal(job->getResults(), buffers))
    result.replaceAllUsesWith(b.load(buffer, {row, b.index(0)}));
  job->erase();
}

static void storeResults(WalkOp walk, const WalkPlan &plan) {
  kernel::Builder b(walk->getNextNode());
  Expr buffer = b.make<WorkspaceOp>(getResultsType(walk), plan.offset);
  b.when(equal(b.make<TeamOp>(), 0), [&] {
    for (OpResult result : walk.getResults()) {
      Expr value = b.wrap(result);
      Expr bits =
          value.getType().isF32() ? value.bitcast(b.getI32Type()) : value;
      b.store(bits.toI64(), buffer, b.index(result.getResultNumber()));
    }
  });
}

static void loadResults(WalkOp walk, const WalkPlan &plan) {
  kernel::Builder b(walk);
  Expr buffer = b.make<WorkspaceOp>(getResultsType(walk), plan.offset);
  for (OpResult result : walk.getResults()) {
    Expr word = b.load(buffer, b.index(result.getResultNumber()));
    Type type = result.getType();
    result.replaceAllUsesWith(type.isF32() ? word.toI32().bitcast(type)
                                           : word.to(type));
  }
  walk.erase();
}

void SplitPlan::carve(func::FuncOp copy, int64_t stage) const {
  Launch own = launch;
  if (stage != lastStage) {
    own.workers = workers;
    // The code that only they need is then dead.
    for (Operation *effect : collectEffects(copy))
      effect->erase();
  }

  SmallVector<Operation *> ops = StageAnalysis::collectJobs(copy);
  SmallVector<WalkOp> walkOps = StageAnalysis::collectWalks(copy);
  llvm::MapVector<WalkOp, Crew> crews;
  bool hasTask = llvm::any_of(jobs, [&](const JobPlan &plan) {
    return plan.stage == stage && plan.chunks == 0;
  });
  for (auto [job, plan] : llvm::zip_equal(ops, jobs)) {
    if (plan.stage != stage)
      continue;
    Crew &crew = crews[job->getParentOfType<WalkOp>()];
    crew.chunksPerTeam = hasTask ? kTaskTeamScale * workers : workers;
    if (isa<TaskOp>(job))
      crew.tasks.push_back(job);
    crew.teamsPerRow = std::max<int64_t>(
        {crew.teamsPerRow,
         llvm::divideCeilSigned(plan.chunks, crew.chunksPerTeam),
         static_cast<int64_t>(crew.tasks.size())});
    own.teams = std::max(own.teams, plan.rows * crew.teamsPerRow);
  }

  for (auto [job, plan] : llvm::zip_equal(ops, jobs)) {
    if (!plan.stage && stage == lastStage)
      continue;
    if (plan.stage && plan.stage < stage) {
      loadResults(job, plan);
      continue;
    }
    if (plan.stage == stage)
      buildShare(job, plan, crews[job->getParentOfType<WalkOp>()]);
    kernel::Builder b(job);
    job->replaceAllUsesWith(buildPoison(b, job->getResultTypes()));
    job->erase();
  }
  for (auto [walk, plan] : llvm::zip_equal(walkOps, walks)) {
    if (plan.stage == stage)
      storeResults(walk, plan);
    else if (plan.stage && plan.stage < stage)
      loadResults(walk, plan);
  }
  for (auto &[walk, crew] : crews)
    if (walk)
      visitOwnRow(walk, crew.teamsPerRow);
  own.attachTo(copy);
}

namespace {
struct SplitStagesPass : row::impl::SplitStagesPassBase<SplitStagesPass> {
  using Base::Base;

  void runOnOperation() override {
    if (workers < 1) {
      getOperation().emitError("a team needs at least one worker");
      return signalPassFailure();
    }
    SymbolTable symbols(getOperation());
    for (auto kernel : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      split(kernel, symbols);
  }

  void split(func::FuncOp kernel, SymbolTable &symbols) {
    std::optional<Launch> launch = Launch::get(kernel);
    if (!launch || launch->maxBatch != 0 || maxBatch < 1)
      return;
    launch->maxBatch = maxBatch;
    SplitPlan plan(kernel, *launch, workers);
    if (!plan.isWorthwhile(minChunks))
      return;
    for (int64_t stage = 0; stage < plan.getNumStages(); ++stage) {
      func::FuncOp copy = kernel.clone();
      copy.setName((kernel.getName() + "_stage" + Twine(stage)).str());
      symbols.insert(copy, kernel->getIterator());
      plan.carve(copy, stage);
    }
  }
};
} // namespace
