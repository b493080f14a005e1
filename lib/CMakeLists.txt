add_spec_library(SpecDialect
  Dialect/Spec/IR/AcceptOp.cpp
  Dialect/Spec/IR/CacheOps.cpp
  Dialect/Spec/IR/DraftOps.cpp
  Dialect/Spec/IR/Effects.cpp
  Dialect/Spec/IR/ElementwiseOps.cpp
  Dialect/Spec/IR/EngineOps.cpp
  Dialect/Spec/IR/EntryPoint.cpp
  Dialect/Spec/IR/LinearOps.cpp
  Dialect/Spec/IR/NormOps.cpp
  Dialect/Spec/IR/Pairing.cpp
  Dialect/Spec/IR/Ports.cpp
  Dialect/Spec/IR/ProcessorOps.cpp
  Dialect/Spec/IR/RecurrentOps.cpp
  Dialect/Spec/IR/ScheduleOps.cpp
  Dialect/Spec/IR/ShardOps.cpp
  Dialect/Spec/IR/SpecDialect.cpp
  Dialect/Spec/IR/SpecOps.cpp
  Dialect/Spec/IR/TreeRows.cpp
  Dialect/Spec/Transforms/FuseArgMax.cpp
  Dialect/Spec/Transforms/Specialize.cpp)

add_spec_library(KernelDialect
  Dialect/Kernel/IR/KernelDialect.cpp
  Dialect/Kernel/IR/KernelOps.cpp
  Dialect/Kernel/Utils/Builder.cpp
  Dialect/Kernel/Utils/Expr.cpp
  Dialect/Kernel/Utils/SmallFloats.cpp)

add_spec_library(RowDialect
  Dialect/Row/IR/RowDialect.cpp
  Dialect/Row/IR/RowOps.cpp
  Dialect/Row/Transforms/Compaction.cpp
  Dialect/Row/Transforms/Distribute.cpp
  Dialect/Row/Transforms/ExpandOps.cpp
  Dialect/Row/Transforms/ExpandThresholds.cpp
  Dialect/Row/Transforms/FuseProducers.cpp
  Dialect/Row/Transforms/MaterializeRows.cpp
  Dialect/Row/Transforms/MergeSweeps.cpp
  Dialect/Row/Transforms/PlacePartials.cpp
  Dialect/Row/Transforms/RoundPlan.cpp
  Dialect/Row/Transforms/ScheduleExchanges.cpp
  Dialect/Row/Transforms/ShardRaces.cpp
  Dialect/Row/Transforms/ShardReductions.cpp
  Dialect/Row/Transforms/ShardThresholds.cpp
  Dialect/Row/Transforms/Shards.cpp
  Dialect/Row/Transforms/SplitReductions.cpp
  Dialect/Row/Transforms/SplitStages.cpp
  Dialect/Row/Transforms/StageAnalysis.cpp
  Dialect/Row/Transforms/Sweeps.cpp
  Dialect/Row/Transforms/Thresholds.cpp
  Dialect/Row/Transforms/Tiles.cpp
  Dialect/Row/Utils/Builder.cpp
  LINK KernelDialect)

add_spec_library(TileDialect
  Dialect/Tile/IR/TileOps.cpp
  Dialect/Tile/Utils/Builder.cpp
  LINK KernelDialect)

add_spec_library(SpecConversion
  Conversion/KernelToLLVM/KernelLowering.cpp
  Conversion/KernelToLLVM/KernelToCPU.cpp
  Conversion/KernelToLLVM/KernelToNVVM.cpp
  Conversion/SpecToKernel/Kernel.cpp
  Conversion/SpecToKernel/Request.cpp
  Conversion/SpecToRow/Accept.cpp
  Conversion/SpecToRow/Candidates.cpp
  Conversion/SpecToRow/Draft.cpp
  Conversion/SpecToRow/DraftTree.cpp
  Conversion/SpecToRow/Filters.cpp
  Conversion/SpecToRow/FlashInfer.cpp
  Conversion/SpecToRow/InverseCDF.cpp
  Conversion/SpecToRow/Ngram.cpp
  Conversion/SpecToRow/Penalties.cpp
  Conversion/SpecToRow/ProcessedLogits.cpp
  Conversion/SpecToRow/Processors.cpp
  Conversion/SpecToRow/Rejection.cpp
  Conversion/SpecToRow/Residual.cpp
  Conversion/SpecToRow/Rules.cpp
  Conversion/SpecToRow/SGLang.cpp
  Conversion/SpecToRow/Sampling.cpp
  Conversion/SpecToRow/SpecToRow.cpp
  Conversion/SpecToRow/TargetOnly.cpp
  Conversion/SpecToRow/TopK.cpp
  Conversion/SpecToRow/Traversal.cpp
  Conversion/SpecToRow/VLLM.cpp
  Conversion/SpecToRow/Vocabularies.cpp
  Conversion/SpecToTile/Activations.cpp
  Conversion/SpecToTile/Append.cpp
  Conversion/SpecToTile/Attention.cpp
  Conversion/SpecToTile/AttentionMerge.cpp
  Conversion/SpecToTile/AttentionStrand.cpp
  Conversion/SpecToTile/AttentionTiling.cpp
  Conversion/SpecToTile/Commit.cpp
  Conversion/SpecToTile/CommitState.cpp
  Conversion/SpecToTile/Confidences.cpp
  Conversion/SpecToTile/DeltaInputs.cpp
  Conversion/SpecToTile/DeltaRule.cpp
  Conversion/SpecToTile/DeltaStrip.cpp
  Conversion/SpecToTile/Embed.cpp
  Conversion/SpecToTile/Linear.cpp
  Conversion/SpecToTile/LinearInputs.cpp
  Conversion/SpecToTile/LinearResults.cpp
  Conversion/SpecToTile/Norm.cpp
  Conversion/SpecToTile/Pack.cpp
  Conversion/SpecToTile/PackRows.cpp
  Conversion/SpecToTile/Padded.cpp
  Conversion/SpecToTile/Path.cpp
  Conversion/SpecToTile/QueryTree.cpp
  Conversion/SpecToTile/Records.cpp
  Conversion/SpecToTile/Rotary.cpp
  Conversion/SpecToTile/RowSource.cpp
  Conversion/SpecToTile/Runs.cpp
  Conversion/SpecToTile/Schedule.cpp
  Conversion/SpecToTile/Shares.cpp
  Conversion/SpecToTile/Sine.cpp
  Conversion/SpecToTile/Slots.cpp
  Conversion/SpecToTile/SpecToTile.cpp
  Conversion/TileCommon/Pieces.cpp
  Conversion/TileCommon/Pointers.cpp
  Conversion/TileCommon/Sharing.cpp
  Conversion/TileToSimd/SimdDot.cpp
  Conversion/TileToSimd/SimdProducts.cpp
  Conversion/TileToSimd/SimdProject.cpp
  Conversion/TileToSimd/SimdStream.cpp
  Conversion/TileToSimd/TileToSimd.cpp
  Conversion/TileToWarps/TileToWarps.cpp
  Conversion/TileToWarps/WarpProducts.cpp
  Conversion/TileToWarps/WarpProject.cpp
  Conversion/TileToWarps/WarpStream.cpp
  Conversion/TileToWarps/WeightPipeline.cpp
  LINK SpecDialect RowDialect TileDialect)

add_spec_library(SpecPipelines
  Target/Pipelines.cpp
  Target/Registration.cpp
  Target/SourceLimits.cpp
  Target/Target.cpp
  LINK SpecConversion)

add_spec_library(SpecCompiler
  Target/Codegen.cpp
  Target/Compiler.cpp
  Target/Header.cpp
  Target/ScratchFolder.cpp
  Target/Table.cpp
  Target/Toolchain.cpp
  LINK SpecPipelines lldELF lldCommon)
target_include_directories(SpecCompiler SYSTEM PRIVATE ${LLD_INCLUDE_DIRS})

add_spec_library(SpecReference
  Reference/Accept.cpp
  Reference/Attention.cpp
  Reference/CacheUpdates.cpp
  Reference/Candidates.cpp
  Reference/Confidences.cpp
  Reference/DeltaRule.cpp
  Reference/Distribution.cpp
  Reference/Drafts.cpp
  Reference/Filters.cpp
  Reference/Interpreter.cpp
  Reference/Linear.cpp
  Reference/Norms.cpp
  Reference/Packed.cpp
  Reference/Processors.cpp
  Reference/RecurrentState.cpp
  Reference/Request.cpp
  Reference/Rules.cpp
  Reference/Schedule.cpp
  Reference/Slots.cpp
  Reference/Verification.cpp
  LINK SpecDialect)

# The planner includes no MLIR, so the precompiled header would only slow it.
add_library(SpecPlanner STATIC
  Planner/Blocks.cpp
  Planner/Config.cpp
  Planner/Cost.cpp
  Planner/Device.cpp
  Planner/Fields.cpp
  Planner/JsonReport.cpp
  Planner/Model.cpp
  Planner/Modules.cpp
  Planner/Plan.cpp
  Planner/Quantization.cpp
  Planner/TextReport.cpp
  Planner/Tree.cpp)
target_link_libraries(SpecPlanner PUBLIC SpecUsesMLIR)
add_dependencies(SpecPlanner SpecIncGen)
spec_unite_folders(SpecPlanner)
