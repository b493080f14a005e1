//===- Passes.td - Conversion passes --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_PASSES_TD
#define SPEC_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertSpecToCommandPass
    : Pass<"convert-spec-to-command", "::mlir::ModuleOp"> {
  let summary = "Turn each entry point into commands that dispatch its kernels";
  let description = [{
    Each tensor becomes a view of an argument, an output or a temporary. Slices
    and reshapes only change a view. A kernel writes its result straight into
    the output, concatenation or slice that it will become, where the layout
    allows. A loop updates a tensor in place if it only inserts slices, and
    otherwise alternates between two buffers. Anything else is copied by a
    kernel that this pass adds.
  }];
  let options = [
    Option<"remarks", "remarks", "bool", "false", "Say what is copied, and why">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::command::CommandDialect",
                           "::mlir::scf::SCFDialect"];
}

def ConvertSpecToRowPass : Pass<"convert-spec-to-row", "::mlir::ModuleOp"> {
  let summary = "Decompose entry points into kernels of the row dialect";
  let description = [{
    Turns each specialised entry point into the program of one request. Its
    arguments, then its results, become strided buffers. An op brings its own
    program through `RowLoweringInterface`, written once on whole rows for every
    target. Ops with a `TileLoweringInterface` are left to
    `convert-spec-to-tile`, and an op with neither is an error.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::row::RowDialect",
    "::mlir::scf::SCFDialect"
  ];
}

defvar TileDialects = [
  "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
  "::mlir::memref::MemRefDialect", "::mlir::kernel::KernelDialect",
  "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
];

def ConvertSpecToTilePass : Pass<"convert-spec-to-tile", "::mlir::ModuleOp"> {
  let summary = "Decompose attention, cache and linear ops into tile kernels";
  let description = [{
    Turns each specialised entry point on a KV cache or a recurrent state into
    the program of one request, and each linear op into that of one block of
    rows. An op brings its own program through `TileLoweringInterface`. That is
    written once, and chooses its sizes for the target. Each size has a name,
    which is beside the op's lowering: `tune=segment=256,strands=4` sets two of
    attention's.
  }];
  let options = [
    Option<"targetName", "target", "std::string", [{"sm_80"}],
           "The target whose sizes the ops take, as for spec-compile">,
    ListOption<"settings", "tune", "std::string",
               "Overrides some of those sizes, each as name=number">
  ];
  let dependentDialects =
      !listconcat(TileDialects, ["::mlir::tile::TileDialect"]);
}

def ConvertTileToWarpsPass : Pass<"convert-tile-to-warps", "::mlir::ModuleOp"> {
  let summary = "Map tile kernels onto the warps of an NVIDIA GPU";
  let description = [{
    Each `tile.jobs` becomes a stage. Tiles become the fragments of `mma.sync`,
    and stay in registers. A stream copies with `cp.async` into two swizzled
    buffers of shared memory, which contractions read with `ldmatrix`.
  }];
  let options = [
    Option<"workingRegisters", "working-registers", "int64_t", "92",
           "What a lane needs besides its cells, for scores and addresses">
  ];
  let dependentDialects = !listconcat(TileDialects, [
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect"]);
}

def ConvertTileToSimdPass
    : Pass<"convert-tile-to-simd", "::mlir::func::FuncOp"> {
  let summary = "Map tile kernels onto the vector units of a CPU";
  let description = [{
    Each `tile.jobs` becomes a sweep. A stream packs its tiles on the stack, and
    a contraction becomes loops over register tiles. Operands of bf16 need the
    dot products of AVX512-BF16, and integers need AVX2. A `tile.project` has a
    register tile for each number of rows up to 6.
  }];
  let options = [
    Option<"width", "width", "int64_t", "8", "The f32s in a register">,
    Option<"registers", "registers", "int64_t", "16", "The vector registers">,
    Option<"vnni", "vnni", "bool", "false", "Whether there is AVX512-VNNI">,
    Option<"streamsIntoL1", "streams-into-l1", "bool", "false",
           "Prefetch weights into L1, as several streams">
  ];
  let dependentDialects = !listconcat(TileDialects, [
    "::mlir::LLVM::LLVMDialect", "::mlir::row::RowDialect"]);
}

class KernelToLLVMPass<string name, list<string> dialects = []>
    : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = !listconcat(dialects, [
    "::mlir::LLVM::LLVMDialect", "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ]);
}

def ConvertKernelToNVVMPass
    : KernelToLLVMPass<"convert-kernel-to-nvvm", ["::mlir::NVVM::NVVMDialect"]> {
  let summary = "Map distributed kernels onto an NVIDIA GPU";
  let description = [{
    A team is a block, a worker a warp and a lane a thread. The grid's x is the
    request and its y the team. Scratch is shared memory.
  }];
}

def ConvertKernelToCPUPass : KernelToLLVMPass<"convert-kernel-to-cpu"> {
  let summary = "Map distributed kernels onto a CPU";
  let description = [{
    The calling thread runs a kernel's scalar code, and hands each long sweep to
    the parallel-for that it was given. Scratch is on its stack.
  }];
  let options = [
    Option<"minParallelChunks", "min-parallel-chunks", "int64_t", "8",
           "The shortest sweep that is worth waking threads for">,
    Option<"nativeF16", "native-f16", "bool", "true",
           "Whether the CPU can widen f16 in hardware">
  ];
}

#endif // SPEC_CONVERSION_PASSES_TD
