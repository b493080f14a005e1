//===- Pipelines.h - From the spec dialect to the LLVM dialect ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_TARGET_PIPELINES_H
#define SPEC_TARGET_PIPELINES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "spec/Target/Target.h"

namespace mlir::spec {

struct PipelineOptions {
  /// Returns these options, with the defaults that depend on the target.
  PipelineOptions completeFor(const Target &target) const;

  /// Empty for the default depths.
  SmallVector<int64_t> depths;
  /// Whether ops run inside their neighbours' kernels, and processors inside
  /// the sweeps that consume them. Results have the same bits either way.
  bool fuse = true;
  /// The largest batch at which a GPU spreads a request over its SMs.
  int64_t splitBatch = 63;
  /// The least vocabulary for which it does. One block sweeps less in one
  /// round.
  int64_t splitVocabulary = 16385;
  /// Empty for the default rows of a linear op.
  SmallVector<int64_t> rows = {};
  /// Whether passes say what they fuse and copy, and why.
  bool remarks = false;
};

/// Whether `module` lowers to other code for `target` than for `lower`, a level
/// of the same CPU.
bool lowersDifferently(ModuleOp module, const Target &target,
                       const Target &lower);

/// Each entry point becomes one function that `EntryPoint` can describe, and
/// that the reference can run.
void buildCheckPipeline(OpPassManager &pm);

/// Its ops become calls of kernels, of which equal ones are merged.
void buildFusePipeline(OpPassManager &pm, const PipelineOptions &options);

/// It becomes a `command.program` with one arena.
void buildCommandPipeline(OpPassManager &pm, const PipelineOptions &options);

/// Kernels become programs on whole rows. This knows no target.
void buildDecomposePipeline(OpPassManager &pm, const PipelineOptions &options);

/// Kernels on whole rows become sweeps, stages and buffers for `target`.
void buildSchedulePipeline(OpPassManager &pm, const Target &target,
                           const PipelineOptions &options);

/// Scheduled kernels become the LLVM dialect, and NVVM for a GPU.
void buildLowerPipeline(OpPassManager &pm, const Target &target);

/// Registers `spec-to-kernels`, `spec-to-commands`, `spec-to-sweeps` and
/// `spec-to-llvm`.
void registerPipelines();

} // namespace mlir::spec

#endif // SPEC_TARGET_PIPELINES_H
