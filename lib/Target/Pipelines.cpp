//===- Pipelines.cpp - From the spec dialect to the LLVM dialect ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Target/Pipelines.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Transforms/Passes.h"
#include "spec/Conversion/Passes.h"
#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"
#include "spec/Dialect/Command/Transforms/Passes.h"
#include "spec/Dialect/Row/Transforms/Passes.h"
#include "spec/Dialect/Spec/IR/Spec.h"
#include "spec/Dialect/Spec/Transforms/Passes.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;

/// CSE comes first, so that branches on equal conditions fold or join.
static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCSEPass());
  pm.addPass(createCanonicalizerPass());
}

PipelineOptions PipelineOptions::completeFor(const Target &target) const {
  PipelineOptions options = *this;
  // A CPU's variant has a register tile for every smaller number of rows too.
  if (rows.empty() && !target.isGPU())
    options.rows = {kFewRows, kMaxLinearRows};
  return options;
}

bool spec::lowersDifferently(ModuleOp module, const Target &target,
                             const Target &lower) {
  WalkResult search = module.walk([&](TileLoweringInterface op) {
    return op.lowersDifferently(target, lower) ? WalkResult::interrupt()
                                               : WalkResult::advance();
  });
  return search.wasInterrupted();
}

void spec::buildCheckPipeline(OpPassManager &pm) {
  pm.addPass(createInlinePass());
  pm.addPass(createWrapElementwisePass());
  pm.addPass(createCSEPass());
  pm.addPass(createCheckProgramsPass());
}

void spec::buildFusePipeline(OpPassManager &pm,
                             const PipelineOptions &options) {
  if (options.fuse)
    pm.addPass(createMergeElementwisePass({options.remarks}));
  pm.addPass(createFuseArgMaxPass({!options.fuse, options.remarks}));
  pm.addNestedPass<func::FuncOp>(
      createFusePass({options.fuse, options.remarks}));
  pm.addPass(createOutlinePass());
  pm.addPass(createDeduplicatePass());
}

void spec::buildCommandPipeline(OpPassManager &pm,
                                const PipelineOptions &options) {
  pm.addPass(createConvertSpecToCommandPass({options.remarks}));
  OpPassManager &programs = pm.nest<command::ProgramOp>();
  programs.addPass(createCSEPass());
  programs.addPass(command::createPlanArenaPass());
  programs.addPass(createCSEPass());
}

void spec::buildDecomposePipeline(OpPassManager &pm,
                                  const PipelineOptions &options) {
  pm.addPass(command::createDropProgramsPass());
  pm.addPass(createSpecializePass({options.depths, options.rows}));
  pm.addPass(createConvertSpecToRowPass());
  pm.addPass(createCanonicalizerPass());
  addCleanup(pm);
}

void spec::buildSchedulePipeline(OpPassManager &pm, const Target &target,
                                 const PipelineOptions &options) {
  const Schedule &schedule = target.schedule;
  OpPassManager &kernels = pm.nest<func::FuncOp>();
  kernels.addPass(row::createShardReductionsPass({schedule.chunk}));
  kernels.addPass(row::createScheduleExchangesPass());
  if (!options.fuse)
    kernels.addPass(row::createMaterializeRowsPass({schedule.chunk}));
  kernels.addPass(row::createSplitReductionsPass({schedule.chunk}));
  kernels.addPass(row::createExpandThresholdsPass({schedule.chunk}));
  kernels.addPass(row::createFuseProducersPass());
  if (options.fuse)
    kernels.addPass(row::createMergeSweepsPass());
  addCleanup(kernels);

  // Teams would share the rows that the unfused form stores.
  if (target.isGPU() && options.fuse) {
    row::SplitStagesPassOptions split;
    split.maxBatch = options.splitBatch;
    split.minChunks =
        llvm::divideCeilSigned(options.splitVocabulary, schedule.chunk);
    pm.addPass(row::createSplitStagesPass(split));
    pm.addPass(createCanonicalizerPass());
  }
  row::PlacePartialsPassOptions place;
  place.workers = schedule.workers;
  place.scratchBytes = schedule.scratchBytes;
  pm.addPass(row::createPlacePartialsPass(place));
  // Partials are now loads, which slices and extractions can reach.
  pm.addNestedPass<func::FuncOp>(row::createFuseProducersPass());
  addCleanup(pm);
  pm.addPass(createConvertSpecToTilePass({target.name.str(), {}}));
}

void spec::buildLowerPipeline(OpPassManager &pm, const Target &target) {
  if (target.isGPU()) {
    ConvertTileToWarpsPassOptions warps;
    // From Blackwell on, ptxas needs more for the same PTX.
    if (target.level >= 100)
      warps.workingRegisters = 124;
    pm.addPass(createConvertTileToWarpsPass(warps));
  } else {
    pm.addNestedPass<func::FuncOp>(createConvertTileToSimdPass(
        {target.getVectorWidth(), target.getNumVectorRegisters(),
         target.hasVNNI(), target.streamsIntoL1()}));
  }

  row::DistributePassOptions distribute;
  distribute.lanes = target.schedule.lanes;
  distribute.width = target.schedule.width;
  distribute.narrowWidth = target.schedule.narrowWidth;
  distribute.prefetch = target.schedule.prefetch;
  // Narrower vectors have no permutation by a register.
  distribute.compact = !target.isGPU() && target.getVectorWidth() >= 8;
  OpPassManager &kernels = pm.nest<func::FuncOp>();
  kernels.addPass(row::createDistributePass(distribute));
  kernels.addPass(row::createExpandOpsPass());
  kernels.addPass(createCSEPass());

  if (target.isGPU()) {
    pm.addPass(createConvertKernelToNVVMPass());
  } else {
    ConvertKernelToCPUPassOptions cpu;
    cpu.nativeF16 = target.hasNativeF16();
    pm.addPass(createConvertKernelToCPUPass(cpu));
  }
  pm.addPass(createSCFToControlFlowPass());
  pm.addPass(createConvertVectorToLLVMPass());
  pm.addPass(createFinalizeMemRefToLLVMConversionPass());
  pm.addPass(createConvertMathToLLVMPass());
  pm.addPass(createArithToLLVMConversionPass());
  pm.addPass(createConvertControlFlowToLLVMPass());
  pm.addPass(createUBToLLVMConversionPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
}

namespace {
struct TextualOptions : PassPipelineOptions<TextualOptions> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("One target, as for spec-compile"),
                             llvm::cl::init("x86-64-v3")};
  ListOption<int64_t> depths{*this, "depths",
                             llvm::cl::desc("The depths to specialise for")};
  ListOption<int64_t> rows{*this, "rows",
                           llvm::cl::desc("The rows of a linear op")};
  Option<bool> fuse{*this, "fuse",
                    llvm::cl::desc("Fuse ops into each other's kernels"),
                    llvm::cl::init(PipelineOptions().fuse)};
  Option<bool> remarks{*this, "remarks",
                       llvm::cl::desc("Say what is fused or copied, and why")};
  Option<int64_t> splitBatch{
      *this, "split-batch",
      llvm::cl::desc("The largest batch that a GPU spreads over its SMs"),
      llvm::cl::init(PipelineOptions().splitBatch)};
  Option<int64_t> splitVocabulary{
      *this, "split-vocabulary",
      llvm::cl::desc("The least vocabulary that a GPU spreads over its SMs"),
      llvm::cl::init(PipelineOptions().splitVocabulary)};
};

/// How far a pipeline goes.
enum class Goal { Kernels, Commands, Sweeps, LLVM };
} // namespace

static void registerPipeline(StringRef name, StringRef summary, Goal goal) {
  auto build = [goal](OpPassManager &pm, StringRef text,
                      function_ref<LogicalResult(const Twine &)> fail) {
    TextualOptions parsed;
    if (failed(parsed.parseFromString(text)))
      return failure();
    const Target *target = Target::lookup(parsed.target);
    if (!target)
      return fail("unknown target '" + parsed.target.getValue() + "'");
    PipelineOptions options{llvm::to_vector(*parsed.depths),
                            parsed.fuse,
                            parsed.splitBatch,
                            parsed.splitVocabulary,
                            llvm::to_vector(*parsed.rows),
                            parsed.remarks};
    buildCheckPipeline(pm);
    buildFusePipeline(pm, options);
    if (goal >= Goal::Commands)
      buildCommandPipeline(pm, options);
    if (goal >= Goal::Sweeps) {
      buildDecomposePipeline(pm, options.completeFor(*target));
      buildSchedulePipeline(pm, *target, options);
    }
    if (goal >= Goal::LLVM)
      buildLowerPipeline(pm, *target);
    return success();
  };
  registerPassPipeline(name, summary, build,
                       [](auto describe) { describe(TextualOptions()); });
}

void spec::registerPipelines() {
  registerPipeline("spec-to-kernels",
                   "Inline, check, fuse, outline and deduplicate programs",
                   Goal::Kernels);
  registerPipeline("spec-to-commands",
                   "Also turn programs into commands, and plan their arenas",
                   Goal::Commands);
  registerPipeline("spec-to-sweeps",
                   "Specialise, decompose, fuse and plan stages for a target",
                   Goal::Sweeps);
  registerPipeline("spec-to-llvm",
                   "Lower entry points to the LLVM dialect for a target",
                   Goal::LLVM);
}
