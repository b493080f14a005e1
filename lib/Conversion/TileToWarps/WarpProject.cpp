//===- WarpProject.cpp - Packed weights on a GPU --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Each of a block's four warps takes 16 outputs of the panel. Their weights are
// the large operand of `mma.sync`, and 8 rows the small one. Lane `4 * g + t`
// has the sums of outputs 2g and 2g + 1, for rows 2t and 2t + 1 of each 8.

#include "WarpLowering.h"
#include "WeightPipeline.h"

using namespace mlir;
using namespace mlir::spec;

/// One `mma.sync` takes a *slice* of this many bytes of each row's inputs.
static constexpr int64_t kSliceBytes = 32;

namespace {
class WarpProjector {
public:
  WarpProjector(kernel::Builder &b, tile::ProjectOp op, Expr thread)
      : b(b), op(op), packing(op.getFormat()),
        operand(op.getInputs().getType().getElementType()),
        numBlocks(llvm::divideCeilSigned(op.getCapacity(), kBlockSize)),
        pipeline(b, op, thread), lane(thread & (kWarpSize - 1)),
        laneRow((thread & 3) * 2),
        laneOutput((thread >> 5) * 16 + (lane >> 2) * 2) {}

  void build() {
    Exprs sums(4 * numBlocks, b.f32(0));
    sums = pipeline.run(sums, [&](const Stage &stage, const Exprs &now) {
      return operand.isF32() ? addByFma(stage, now)
                             : addOnTensorCores(stage, now);
    });
    for (int64_t i = 0; i < 2 * numBlocks; ++i) {
      Expr row = laneRow + (i / 2 * kBlockSize + i % 2);
      int64_t first = i / 2 * 4 + i % 2;
      b.when(row < b.wrap(op.getNumRows()).toI32(), [&] {
        write(kernel::fromElements({sums[first], sums[first + 2]}),
              getPointer(b.wrap(op.getSums()),
                         {b.wrap(op.getLayer()), row, laneOutput}),
              2 * kWordBytes);
      });
    }
    b.barrier();
  }

private:
  /// Returns the words of this lane's two outputs.
  Expr readLine(const Stage &stage, Expr line) {
    return read(advance(stage.lines.at(line), laneOutput * kWordBytes),
                VectorType::get(2, b.getI32Type()), 2 * kWordBytes);
  }

  /// Returns the large operand of a slice.
  Exprs readWeights(const Stage &stage, Expr slice) {
    bool isHalved = packing.getBits() == 4;
    Expr line = slice * (isHalved ? 4 : 8) + (lane & 3);
    Expr first = readLine(stage, line);
    Expr second =
        isHalved ? (first >> 4) & 0x0F0F0F0F : readLine(stage, line + 4);
    if (isHalved)
      first = first & 0x0F0F0F0F;
    return {kernel::getElement(first, 0), kernel::getElement(first, 1),
            kernel::getElement(second, 0), kernel::getElement(second, 1)};
  }

  /// Adds a slice, which is a group, to the sums of one block of rows.
  void addCodes(const Stage &stage, Expr group, int64_t block,
                ArrayRef<Expr> weights, ArrayRef<Expr> inputs,
                MutableArrayRef<Expr> sums) {
    Expr factors = read(stage.factors.at(laneRow + block * kBlockSize, group),
                        VectorType::get(4, b.getI32Type()), 4 * kWordBytes);
    Exprs ofRow, offsets;
    for (int64_t i : {0, 2}) {
      ofRow.push_back(kernel::getElement(factors, i).bitcast(b.getF32Type()));
      offsets.push_back(kernel::getElement(factors, i + 1));
    }
    Expr pair = read(advance(stage.scales.at(group), laneOutput * 2),
                     b.getI32Type(), kWordBytes);
    Exprs scales{pair << 16, pair & 0xFFFF0000};
    Exprs exact =
        multiplyFragments(operand, weights, inputs,
                          {offsets[0], offsets[1], offsets[0], offsets[1]});
    for (int64_t i = 0; i < 4; ++i) {
      Expr scale = scales[i / 2].bitcast(b.getF32Type()) * ofRow[i % 2];
      sums[i] = kernel::fma(exact[i].toF32(), scale, sums[i]);
    }
  }

  Exprs addOnTensorCores(const Stage &stage, const Exprs &sums) {
    // One `ldmatrix` gives two slices. ptxas would hoist the loads of a longer
    // round until it had to spill.
    int64_t numPairs = pipeline.getInputBytes() / (2 * kSliceBytes);
    int64_t roundPairs = numBlocks <= 2 ? numPairs : 1;
    auto addPair = [&](Expr pair, MutableArrayRef<Expr> all) {
      Exprs weights[] = {readWeights(stage, pair * 2),
                         readWeights(stage, pair * 2 + 1)};
      Expr offset = pair * (2 * kSliceBytes) + (lane >> 3) * (kSliceBytes / 2);
      for (int64_t block = 0; block < numBlocks; ++block) {
        Expr row = stage.inputs.at((lane & 7) + block * kBlockSize);
        Exprs inputs = loadBlocks(advance(row, offset), /*transposes=*/false);
        MutableArrayRef<Expr> own = all.slice(4 * block, 4);
        for (int64_t i : {0, 1}) {
          ArrayRef<Expr> slice = ArrayRef(inputs).slice(2 * i, 2);
          if (packing.isQuantized())
            addCodes(stage, pair * 2 + i, block, weights[i], slice, own);
          else
            llvm::copy(multiplyFragments(operand, weights[i], slice, own),
                       own.begin());
        }
      }
    };
    return repeatRolled(b.i32(numPairs / roundPairs), sums,
                        [&](Expr round, Exprs now) {
                          for (int64_t i = 0; i < roundPairs; ++i)
                            addPair(round * roundPairs + i, now);
                          return now;
                        });
  }

  Exprs addByFma(const Stage &stage, const Exprs &sums) {
    constexpr int64_t kRun = 4;
    int64_t perWord = packing.getInputsPerWord();
    int64_t numRuns = pipeline.getInputBytes() / (kRun * kWordBytes);
    int64_t roundRuns = numBlocks <= 2 ? 4 : 1;
    auto addRun = [&](Expr run, MutableArrayRef<Expr> all) {
      Exprs weights;
      for (int64_t k = 0; k < kRun; ++k) {
        Expr words = readLine(stage, run * (kRun / perWord) + k / perWord);
        Expr bits = words >> k % perWord * packing.getBits();
        weights.push_back(widen(bits.to(b.getIntegerType(packing.getBits())),
                                packing.getFormat(), operand));
      }
      for (int64_t i = 0; i < 2 * numBlocks; ++i) {
        Expr row = stage.inputs.at(laneRow + (i / 2 * kBlockSize + i % 2));
        Expr inputs = read(advance(row, run * (kRun * kWordBytes)),
                           VectorType::get(kRun, operand), kRun * kWordBytes);
        for (int64_t j = 0; j < 2 * kRun; ++j) {
          Expr &sum = all[i / 2 * 4 + j % 2 * 2 + i % 2];
          Expr input = kernel::getElement(inputs, j / 2);
          sum = kernel::fma(input, kernel::getElement(weights[j / 2], j % 2),
                            sum);
        }
      }
    };
    return repeatRolled(b.i32(numRuns / roundRuns), sums,
                        [&](Expr round, Exprs now) {
                          for (int64_t i = 0; i < roundRuns; ++i)
                            addRun(round * roundRuns + i, now);
                          return now;
                        });
  }

  kernel::Builder &b;
  tile::ProjectOp op;
  Packing packing;
  Type operand;
  /// Blocks of 8 rows.
  int64_t numBlocks;
  WeightPipeline pipeline;
  Expr lane, laneRow, laneOutput;
};
} // namespace

LogicalResult WarpLowering::lower(tile::ProjectOp op) {
  MemRefType inputs = op.getInputs().getType();
  if (op.getTwin())
    return op.emitOpError("cannot have a twin on a GPU");
  if (op.getFormat().isInteger() && !inputs.getElementType().isInteger(8))
    return op.emitOpError("needs i8 codes on a GPU");
  if (inputs.getShape().back() * getBytes(inputs.getElementType()) % 16 != 0 ||
      op.getSums().getType().getShape().back() % 2 != 0 ||
      launch.workers != kCopyingWarps)
    return op.emitOpError("needs aligned rows and four warps on a GPU");
  // Shared memory holds only two such blocks, so registers need not hold three.
  constexpr int64_t kMostRegisters = 255;
  if (op.getFormat().isInteger() && op.getCapacity() > 32)
    launch.registers = kMostRegisters;
  WarpProjector(b, op, buildThread()).build();
  return success();
}
