file(GLOB spec_dialect CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  Dialect/Spec/*/*.cpp)
add_spec_library(SpecDialect ${spec_dialect} Support/Size.cpp)

add_spec_library(CommandDialect
  Dialect/Command/CommandDialect.cpp
  Dialect/Command/DropPrograms.cpp
  Dialect/Command/PlanArena.cpp)

add_spec_library(KernelDialect
  Dialect/Kernel/IR/KernelDialect.cpp
  Dialect/Kernel/IR/KernelOps.cpp
  Dialect/Kernel/Utils/Builder.cpp
  Dialect/Kernel/Utils/Expr.cpp
  Dialect/Kernel/Utils/MathExpansions.cpp
  Dialect/Kernel/Utils/Sine.cpp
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

add_spec_library(SpecTarget Target/Target.cpp)

# An op brings its own lowering and its own reference, so a new file in these
# folders needs no mention anywhere.
file(GLOB conversions CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  Conversion/*/*.cpp)
add_spec_library(SpecConversion ${conversions}
  LINK SpecDialect CommandDialect RowDialect TileDialect SpecTarget)
spec_link_whole(SpecConversion)

file(GLOB references CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  Reference/*.cpp)
add_spec_library(SpecReference ${references} LINK SpecDialect)
spec_link_whole(SpecReference)

add_spec_library(SpecPipelines
  Target/Pipelines.cpp
  Target/Registration.cpp
  Target/SourceLimits.cpp
  LINK SpecConversion)

add_spec_library(SpecCompiler
  Target/Codegen.cpp
  Target/Commands.cpp
  Target/Compiler.cpp
  Target/Header.cpp
  Target/ScratchFolder.cpp
  Target/StoredLibrary.cpp
  Target/Table.cpp
  Target/Toolchain.cpp
  LINK SpecPipelines lldELF lldCommon)
target_include_directories(SpecCompiler SYSTEM PRIVATE ${LLD_INCLUDE_DIRS})

# These include no MLIR, so the precompiled header would only slow them.
function(add_plain_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    ${folder}/*.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC SpecUsesMLIR ${ARGN})
  add_dependencies(${name} SpecIncGen)
  spec_unite_folders(${name})
endfunction()
add_plain_library(SpecModel Model)
add_plain_library(SpecPlanner Planner SpecModel)

file(GLOB import CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  Model/Import/*.cpp)
add_spec_library(SpecImport ${import} LINK SpecModel SpecDialect KernelDialect)
