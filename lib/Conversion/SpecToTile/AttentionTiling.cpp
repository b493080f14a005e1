//===- AttentionTiling.cpp - How attention is cut into tiles and jobs -----===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "AttentionTiling.h"

using namespace mlir;
using namespace mlir::spec;

AttentionOptions::AttentionOptions(Tuner &tuner)
    : RunOptions(tuner), target(tuner.getTarget()), sources(tuner) {
  constexpr int64_t kMaxWorkerRows = 64;
  int64_t width = target.getVectorWidth();
  // A tile of keys and one of values stay near the size of a CPU's L1 cache.
  tileBytes =
      tuner.choose("tile-bytes", {8192, 2048 * std::max<int64_t>(8, width)});
  segment = tuner.choose("segment", {512, 512});
  strands = tuner.choose("strands", {16, 8});
  // A CPU transposes keys in squares of words, which may hold two elements.
  columnStep = tuner.choose("column-step", {16, 2 * width});
  rowStep = tuner.choose("row-step", {8, 1}, 1, kMaxWorkerRows);
  maxRows = tuner.choose("max-rows", {8, 6}, rowStep, kMaxWorkerRows);
  narrowRows = tuner.choose("narrow-rows", {16, 0}, 0, kMaxWorkerRows);
  fewElements = tuner.choose("few-elements", {2048, 2048}, 0);
}

/// A block's nodes are then the bits of a word.
static constexpr int64_t kMaxBlockRows = 64;
static constexpr int64_t kMaxTileSize = 64;

/// Returns the rows of a worker that pad `rows` least. Fewer than four would
/// load an operand too often.
static int64_t chooseWorkerRows(int64_t rows, int64_t step, int64_t most) {
  int64_t best = llvm::alignTo(rows, step);
  if (best <= most)
    return best;
  best = most;
  for (int64_t size = most; size >= 4; size -= step)
    if (llvm::alignTo(rows, size) < llvm::alignTo(rows, best))
      best = size;
  return best;
}

AttentionTiling::AttentionTiling(TreeAttentionOp op,
                                 const AttentionOptions &options) {
  SlotOperands operands = op.getSlotOperands();
  kvHeads = operands.getNumHeads();
  group = op.getNumQueryHeads() / kvHeads;
  headSize = operands.getHeadSize();
  paddedHeadSize = llvm::alignTo(headSize, options.columnStep);

  operand = getElementTypeOrSelf(op.getQuery());
  bool isNarrow = options.target.multipliesNarrow(operand);
  if (!isNarrow)
    operand = Float32Type::get(op.getContext());

  int64_t rowBytes = paddedHeadSize * operand.getIntOrFloatBitWidth() / 8;
  int64_t minTileSize =
      std::max(options.rowStep, isNarrow ? options.narrowRows : 0);
  tileSize = std::clamp<int64_t>(
      llvm::bit_floor<uint64_t>(options.tileBytes / rowBytes), minTileSize,
      kMaxTileSize);
  segmentTiles = llvm::divideCeilSigned(options.segment, tileSize);
  // Few heads need more strands to fill the machine.
  strands = options.strands * (kvHeads < 8 ? 2 : 1);

  maxQueryRows = (*op.getDepth() + 1) * group;
  int64_t blockRows = std::min(maxQueryRows, kMaxBlockRows);
  workerRows =
      isNarrow && options.narrowRows
          ? options.narrowRows
          : chooseWorkerRows(blockRows, options.rowStep, options.maxRows);
  workers = std::min(llvm::divideCeilSigned(blockRows, workerRows),
                     kMaxBlockRows / workerRows);
  hasFewRows = maxQueryRows <= getBlockRows() &&
               maxQueryRows * headSize <= options.fewElements;
}

Expr AttentionTiling::countTilesBefore(Expr strand, Expr position) const {
  Expr tile = kernel::divide(position, tileSize).quotient;
  auto [rounds, inRound] = kernel::divide(tile, strands * segmentTiles);
  Expr whole = rounds * segmentTiles;
  return whole +
         kernel::clamp(inRound - strand * segmentTiles, 0, segmentTiles);
}

Expr AttentionTiling::locateTile(Expr strand, Expr n) const {
  auto [rounds, inSegment] = kernel::divide(n, segmentTiles);
  return ((rounds * strands + strand) * segmentTiles + inSegment) * tileSize;
}
