//===- WeightPipeline.cpp - Streams a panel through shared memory ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "WeightPipeline.h"

#include "WarpLowering.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::spec;

static constexpr int64_t kStepLines = 32, kFactorBytes = 8;
/// The width of all banks of shared memory.
static constexpr int64_t kBankBytes = 128;
static constexpr int64_t kThreads = WarpLowering::kCopyingWarps * kWarpSize;

WeightPipeline::WeightPipeline(kernel::Builder &b, tile::ProjectOp op,
                               Expr thread)
    : b(b), op(op), thread(thread), packing(op.getFormat()),
      stepGroups(kStepLines / packing.getNumLines()) {
  auto place = [&](int64_t rows, int64_t bytes, int64_t padding) {
    int64_t stride = bytes + padding;
    int64_t offset = std::exchange(stageBytes, stageBytes + rows * stride);
    return Area{offset, rows, bytes, kChunkBytes, stride, kChunkBytes};
  };
  int64_t rows = llvm::alignTo(op.getCapacity(), kBlockSize);
  int64_t element = getBytes(op.getInputs().getType().getElementType());
  lines = place(kStepLines, Packing::kLineBytes, 2 * kChunkBytes);
  inputs =
      place(rows, stepGroups * Packing::kGroupInputs * element, kChunkBytes);
  if (packing.isQuantized()) {
    scales = place(stepGroups, 2 * Packing::kPanelOutputs, 0);
    Area groups =
        place(stepGroups, llvm::alignTo(rows * kFactorBytes, kBankBytes),
              kBankBytes / stepGroups);
    factors = {groups.offset, rows,         stepGroups * kFactorBytes,
               kFactorBytes,  kFactorBytes, groups.rowStride};
  }
  numStages = chooseNumStages();
  memory = allocateShared(b, numStages * stageBytes);
}

int64_t WeightPipeline::chooseNumStages() {
  // What a block may have on every GPU.
  constexpr int64_t kSharedBytes = int64_t{99} * 1024;
  // With fewer jobs an SM has a single block, which must cover the latency
  // alone.
  constexpr uint64_t kManyJobs = 256;
  bool hasMany = op->getParentOfType<tile::JobsOp>().getCapacity() >= kManyJobs;
  int64_t room = kSharedBytes - kernel::getPaddedSize(op.getSums().getType());
  return std::clamp<int64_t>(room / stageBytes, 2, hasMany ? 4 : 7);
}

Stage WeightPipeline::getStage(Expr step) const {
  Expr first =
      advance(memory, kernel::divide(step, numStages).remainder * stageBytes);
  auto locate = [&](const Area &area) {
    return SharedRows{advance(first, area.offset), area.rowStride,
                      area.pieceStride};
  };
  return {locate(lines), locate(inputs), locate(scales), locate(factors)};
}

void WeightPipeline::copy(const Area &area, const SharedRows &to,
                          function_ref<Source(Expr, Expr)> locate) {
  int64_t size = area.pieceBytes, perRow = area.bytes / size,
          rowsAtOnce = kThreads / perRow;
  kernel::Division own = kernel::divide(thread, perRow);
  for (int64_t first = 0; first < area.rows; first += rowsAtOnce) {
    Expr row = own.quotient + first, byte = own.remainder * size;
    b.when(first + rowsAtOnce <= area.rows ? b.boolean(true) : row < area.rows,
           [&] {
             Source source = locate(row, byte);
             copyAsync(to.at(row, own.remainder),
                       toAddressSpace(source.address,
                                      unsigned(NVVM::NVVMMemorySpace::Global)),
                       size, source.exists);
           });
  }
}

void WeightPipeline::fetch(Expr step) {
  auto get = [&](Value index) { return b.wrap(index).toI32(); };
  Stage stage = getStage(step);
  Expr done = step * stepGroups, left = get(op.getNumGroups()) - done;
  Expr group = get(op.getFirstGroup()) + done;
  Expr weights =
      getPointer(b.wrap(op.getWeights()),
                 {get(op.getPanel()), group * packing.getBlockWords()});
  auto ofWeights = [&](Expr block, Expr byte) {
    return Source{advance(weights, block * packing.getBlockBytes() + byte),
                  block < left};
  };
  auto ofRows = [&](Value buffer, int64_t groupBytes) {
    return [&, buffer, groupBytes](Expr row, Expr byte) {
      auto type = cast<MemRefType>(buffer.getType());
      int64_t rowBytes =
          type.getShape().back() * getBytes(type.getElementType());
      Expr offset = group * groupBytes + byte;
      Expr exists = row < get(op.getNumRows());
      exists = exists & (byte < left * groupBytes);
      exists = exists & (offset < rowBytes);
      Expr first = getPointer(b.wrap(buffer), get(op.getFirstRow()) + row);
      return Source{advance(first, offset), exists};
    };
  };

  copy(lines, stage.lines, [&](Expr row, Expr byte) {
    auto [block, line] = kernel::divide(row, packing.getNumLines());
    return ofWeights(block, line * Packing::kLineBytes + byte);
  });
  copy(inputs, stage.inputs, ofRows(op.getInputs(), inputs.bytes / stepGroups));
  if (!packing.isQuantized())
    return;
  copy(scales, stage.scales, [&](Expr block, Expr byte) {
    return ofWeights(block, byte + packing.getScalesOffset());
  });
  copy(factors, stage.factors, ofRows(op.getFactors(), kFactorBytes));
}

Exprs WeightPipeline::run(
    const Exprs &state,
    function_ref<Exprs(const Stage &, const Exprs &)> consume) {
  Expr numSteps =
      (b.wrap(op.getNumGroups()).toI32() + (stepGroups - 1)) / stepGroups;
  // Steps past the last commit an empty group, to wait alike.
  auto start = [&](Expr step) {
    b.when(step < numSteps, [&] { fetch(step); });
    NVVM::CpAsyncCommitGroupOp::create(b);
  };
  b.forEach(b.i32(numStages - 1), start);
  return b.repeat(numSteps, state, [&](Expr step, const Exprs &now) {
    NVVM::CpAsyncWaitGroupOp::create(b, numStages - 2);
    // Past this, every warp is also done with the stage that is filled next.
    b.barrier();
    start(step + (numStages - 1));
    return consume(getStage(step), now);
  });
}
