//===- Passes.td - Conversion passes --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_PASSES_TD
#define SPEC_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertSpecToRowPass : Pass<"convert-spec-to-row", "::mlir::ModuleOp"> {
  let summary = "Decompose entry points into kernels of the row dialect";
  let description = [{
    Turns each specialised entry point into the program of one request. Its
    arguments, then its results, become strided buffers. Each algorithm is
    written here once, on whole rows, for every target. Ops on a KV cache or on packed
    weights are left to `convert-spec-to-tile`.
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
    rows. Each algorithm is written here once, and the options give it a
    target's sizes. The defaults are a GPU's.
  }];
  let options = [
    Option<"tileBytes", "tile-bytes", "int64_t", "8192",
           "The most that a tile of keys may take">,
    Option<"segment", "segment", "int64_t", "512",
           "The consecutive positions that one job takes">,
    Option<"strands", "strands", "int64_t", "16",
           "The jobs that share a head's positions, doubled under 8 KV heads">,
    Option<"columnStep", "column-step", "int64_t", "16",
           "A head is padded to a multiple of this">,
    Option<"rowStep", "row-step", "int64_t", "8",
           "A worker's rows are a multiple of this">,
    Option<"maxRows", "max-rows", "int64_t", "8", "The most rows of a worker">,
    Option<"narrowRows", "narrow-rows", "int64_t", "16",
           "If not 0, a worker's rows for 16-bit operands">,
    Option<"f16Operands", "f16-operands", "bool", "true",
           "Whether f16 is multiplied without being widened">,
    Option<"bf16Operands", "bf16-operands", "bool", "true",
           "The same for bf16">,
    Option<"runBytes", "run-bytes", "int64_t", "16",
           "The most that a thread moves at once">,
    Option<"alignedRows", "aligned-rows", "bool", "true",
           "Whether the runtime has checked the alignment of heads">,
    Option<"jobItems", "job-items", "int64_t", "128",
           "The runs that a job of a merge or an append moves">,
    Option<"i8OperandBits", "i8-operand-bits", "int64_t", "8",
           "The bits of an input's code beside i8 weights; 32 is an f32">,
    Option<"i4OperandBits", "i4-operand-bits", "int64_t", "8",
           "The same beside i4 weights">,
    Option<"outputRun", "output-run", "int64_t", "1",
           "The outputs of a panel that a thread takes at once">,
    Option<"sumPadding", "sum-padding", "int64_t", "4",
           "The floats between rows of a panel's sums">,
    Option<"minJobs", "min-jobs", "int64_t", "128",
           "A linear op with fewer panels is split over its inputs">,
    Option<"jobBytes", "job-bytes", "int64_t", "0",
           "The weights that a job takes, if those are several panels">,
    Option<"twinRows", "twin-rows", "int64_t", "0",
           "A variant of up to so many rows streams two panels at once">,
    Option<"jobGroups", "job-groups", "int64_t", "128",
           "The groups of inputs that a job converts, or runs of them that it packs">,
    Option<"stripColumns", "strip-columns", "int64_t", "1",
           "The columns of a recurrent state that a thread takes at once">,
    Option<"unrolledRows", "unrolled-rows", "int64_t", "128",
           "A thread keeps a strip of up to so many rows in registers">,
    Option<"stagedBytes", "staged-bytes", "int64_t", "33792",
           "The most of a tree's keys and queries that a job keeps near">,
    Option<"prefetchRows", "prefetch-rows", "int64_t", "0",
           "How far a commit prefetches a recurrent state; 0 for no prefetches">,
    Option<"normRun", "norm-run", "int64_t", "8",
           "The elements that a thread of a norm or a rotary op takes at once">,
    Option<"normShares", "norm-shares", "int64_t", "128",
           "The most threads that share a norm's sum over one row">,
    Option<"jobElements", "job-elements", "int64_t", "1024",
           "The elements that a job of a norm or a rotary op takes, in whole rows">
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
