//===- TileToWarps.cpp - Jobs become blocks, and workers warps ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "WarpLowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "spec/library_format.h"

namespace mlir::spec {
#define GEN_PASS_DEF_CONVERTTILETOWARPSPASS
#include "spec/Conversion/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

/// The height of a CUDA grid.
static constexpr int64_t kMaxTeams = 65535;
static constexpr int64_t kRegisterBytes = 4;

Expr WarpLowering::buildThread() {
  return b.make<NVVM::ThreadIdXOp>(b.getI32Type());
}

void WarpLowering::lower(tile::JobsOp op) {
  Expr team = b.make<kernel::TeamOp>(), count = b.wrap(op.getCount());
  if (op.getCapacity() <= kMaxTeams)
    return b.when(team < count, [&] { inlineBody(op.getRegion(), team); });
  b.forEach((count - team + (kMaxTeams - 1)) / kMaxTeams, [&](Expr round) {
    inlineBody(op.getRegion(), round * kMaxTeams + team);
  });
}

void WarpLowering::lower(tile::WorkersOp op) {
  // The shuffle shows ptxas that a warp's lanes agree.
  Expr warp = shuffle(buildThread() / kWarpSize, b.i32(0));
  b.when(warp < b.wrap(op.getCount()).toI32(),
         [&] { inlineBody(op.getRegion(), warp.toIndex()); });
}

Exprs WarpLowering::forOwnItems(Value count, const Exprs &state,
                                kernel::Builder::Step body) {
  int64_t threads = launch.workers * kWarpSize;
  Expr thread = buildThread();
  Expr rounds = (b.wrap(count).toI32() - thread + (threads - 1)) / threads;
  return b.repeat(rounds, state, [&](Expr round, const Exprs &now) {
    return body((round * threads + thread).toIndex(), now);
  });
}

void WarpLowering::lower(tile::ThreadsOp op) {
  forOwnItems(op.getCount(), {}, [&](Expr item, const Exprs &) {
    inlineBody(op.getRegion(), item);
    return Exprs();
  });
}

Expr WarpLowering::lower(tile::AnyOp op) {
  Expr own = forOwnItems(
      op.getCount(), {b.boolean(false)}, [&](Expr item, const Exprs &found) {
        return Exprs{found[0] | inlineCopy(op.getRegion(), item)[0]};
      })[0];
  Expr any = b.make<NVVM::BarrierOp>(
      b.getI32Type(), /*barrierId=*/Value(), /*numberOfThreads=*/Value(),
      NVVM::BarrierReductionAttr::get(b.getContext(),
                                      NVVM::BarrierReduction::OR),
      kernel::select(own, b.i32(1), 0));
  return any > 0;
}

Expr WarpLowering::lower(tile::ScratchOp op) {
  return b.make<kernel::ScratchOp>(op.getType());
}

Expr WarpLowering::reduceBlockRow(Expr piece, Combine combine) {
  Expr value =
      combine(kernel::getElement(piece, 0), kernel::getElement(piece, 1));
  for (int64_t distance : {1, 2})
    value = combine(shuffle(value, buildLane() ^ distance), value);
  return value;
}

/// A cell is registers. Where those run short, one that is only read in the
/// loop goes to shared memory, in chunks that are private to a lane.
Cell WarpLowering::buildCell(const CellShape &shape) {
  int64_t bytes = shape.getTileBytes();
  // Column by column, the pieces of one operand of `mma.sync` are neighbours.
  auto getOffset = [=](int64_t row, int64_t column) {
    return (column * shape.rows + row) * shape.pieceBytes;
  };
  if (!shape.isConstant || launch.registers <= kUsualRegisters) {
    Expr first = getPointer(b.allocate(bytes, b.getI8Type()));
    // Left undefined in idle warps, it would hold registers from the kernel's
    // start.
    for (int64_t offset = 0; offset < bytes; offset += kRegisterBytes)
      write(b.i32(0), advance(first, offset), kRegisterBytes);
    return {[=](Expr, int64_t row, int64_t column) {
      return advance(first, getOffset(row, column));
    }};
  }
  launch.registers -= bytes / kRegisterBytes;
  int64_t lanes = shape.workers * kWarpSize;
  Expr first = allocateShared(b, lanes * llvm::alignTo(bytes, kChunkBytes));
  auto locate = [=](Expr, int64_t row, int64_t column) {
    int64_t offset = getOffset(row, column), inChunk = offset % kChunkBytes;
    return advance(advance(first, buildThread() * kChunkBytes),
                   (offset - inChunk) * lanes + inChunk);
  };
  return {locate, lanes * shape.rows * shape.pieceBytes};
}

llvm::MaybeAlign WarpLowering::getPieceAlignment(MemRefType buffer) const {
  int64_t element = getBytes(buffer.getElementType());
  return llvm::Align(
      std::min(layout.pieceSize * element,
               spec_row_alignment(buffer.getShape().back() * element)));
}

/// Returns the launch of a kernel that holds `jobs` alone.
static kernel::Launch planLaunch(tile::JobsOp jobs, kernel::Launch launch,
                                 int64_t workingRegisters) {
  launch.teams = std::min<int64_t>(jobs.getCapacity(), kMaxTeams);
  launch.workers = WarpLowering::kCopyingWarps;
  jobs.walk([&](tile::WorkersOp op) {
    launch.workers = std::max<int64_t>(launch.workers, op.getCapacity());
  });

  jobs.walk([&](memref::AllocaOp cell) {
    // A warp shares a tile, and any other buffer is a thread's own.
    auto tile = dyn_cast<VectorType>(cell.getType().getElementType());
    ShapedType held = tile ? ShapedType(tile) : cell.getType();
    launch.registers = std::max(launch.registers, workingRegisters);
    launch.registers += held.getNumElements() *
                        getBytes(held.getElementType()) /
                        (kRegisterBytes * (tile ? kWarpSize : 1));
  });
  // FMAs take their operands from more registers than tensor cores do.
  jobs.walk([&](tile::StreamOp stream) {
    if (stream.getTileType().getElementType().isF32())
      launch.registers += workingRegisters;
  });
  return launch;
}

/// Makes a kernel of each `tile.jobs`, since only a launch waits for all
/// blocks.
static LogicalResult lowerStages(func::FuncOp kernel,
                                 const kernel::Launch &launch,
                                 int64_t workingRegisters,
                                 SymbolTable &symbols) {
  int64_t numStages = llvm::range_size(kernel.getOps<tile::JobsOp>());
  for (int64_t stage = 0; stage < numStages; ++stage) {
    func::FuncOp copy = kernel.clone();
    copy.setName((kernel.getName() + "_stage" + Twine(stage)).str());
    symbols.insert(copy, kernel->getIterator());
    auto allJobs = llvm::to_vector(copy.getOps<tile::JobsOp>());
    kernel::Launch own = planLaunch(allJobs[stage], launch, workingRegisters);
    for (tile::JobsOp jobs : allJobs)
      if (jobs != allJobs[stage])
        jobs.erase();
    if (failed(WarpLowering(copy, own).run()))
      return failure();
    own.attachTo(copy);
  }
  if (numStages != 0)
    symbols.erase(kernel);
  return success();
}

namespace {
struct ConvertTileToWarpsPass
    : spec::impl::ConvertTileToWarpsPassBase<ConvertTileToWarpsPass> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto kernel : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (std::optional<kernel::Launch> launch = kernel::Launch::get(kernel))
        if (failed(lowerStages(kernel, *launch, workingRegisters, symbols)))
          return signalPassFailure();
  }
};
} // namespace
