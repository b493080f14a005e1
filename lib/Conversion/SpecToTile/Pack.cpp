//===- Pack.cpp - Rounds weights and lays them out in blocks --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A thread packs one group of a few outputs. It holds a vector for each input
// with an element for each output, so that a group's scale takes no reduction.

#include "Padded.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

namespace {
struct Quantized {
  Exprs codes;
  /// The bits of bf16s.
  Expr scales;
};
} // namespace

static Quantized quantize(ArrayRef<Expr> weights, int64_t zero) {
  kernel::Builder &b = weights[0].getBuilder();
  Expr high = b.constant(weights[0].getType(), 0.0), low = high, poison = high;
  for (Expr weight : weights) {
    high = kernel::max(weight, high);
    low = select(weight < low, weight, low);
    poison = kernel::fma(weight, 0.0, poison);
  }
  low = 0.0 - low;

  // The greater side gets the code that has no opposite.
  Expr isFlipped = high > low;
  Expr ofGreater = select(isFlipped, high, low) / zero;
  Expr ofLesser = select(isFlipped, low, high) / (zero - 0.5);
  Expr size =
      kernel::max(kernel::max(ofGreater, ofLesser), Packing::kMinMagnitude);
  Expr bits = (size.bitcast(b.getI32Type()) + 0xFFFF) >> 16;
  bits = select(isFlipped, bits | 0x8000, bits);
  Expr inverse = 1.0 / (bits << 16).bitcast(b.getF32Type());

  constexpr int64_t kNaN = 0x7FC0;
  Quantized result{{}, select(kernel::equal(poison, 0.0), bits, kNaN)};
  for (Expr weight : weights)
    result.codes.push_back(kernel::minUnsigned(
        roundToInteger(weight * inverse) + zero, 2 * zero - 1));
  return result;
}

/// Views the bytes of a vector of integers as other integers.
static Expr regroup(Expr vector, int64_t bits) {
  kernel::Builder &b = vector.getBuilder();
  int64_t length = kernel::getLength(vector) *
                   vector.getElementType().getIntOrFloatBitWidth() / bits;
  return b.make<vector::BitCastOp>(
      VectorType::get(length, b.getIntegerType(bits)), vector);
}

namespace {
class Packer {
public:
  Packer(Request &request, PackOp op, int64_t lanes)
      : b(request.getBuilder()), source(request.getBuffer(op.getWeight())),
        packed(request.getBuffer(op.getPacked())),
        packing(op.getType().getPacking()), lanes(lanes),
        isTransposed(op.getTransposed()) {}

  /// `first` counts the outputs of the panel.
  void pack(Expr panel, Expr first, Expr group) {
    Expr output = panel * kPanel + first, input = group * kGroup;
    Exprs fields = isTransposed ? readAlongOutputs(output, input)
                                : readAlongInputs(output, input);
    Expr block = group * packing.getBlockWords();
    if (packing.isQuantized()) {
      Quantized quantized =
          quantize(llvm::map_to_vector(
                       fields, [&](Expr bits) { return toFloats(bits); }),
                   packing.getZeroCode());
      fields = quantized.codes;
      storeRun(regroup(quantized.scales.to(b.getI16Type()), 32), packed,
               {panel, block + packing.getScalesOffset() / Packing::kWordBytes +
                           (first >> 1)});
    } else if (packing.getFormat() != source.getElementType()) {
      for (Expr &field : fields)
        field = toField(toFloats(field).to(packing.getFormat()));
    }

    for (int64_t line = 0; line < packing.getNumLines(); ++line) {
      Expr words = fields[packing.getInput(line, 0)];
      for (int64_t i = 1; i < packing.getInputsPerWord(); ++i)
        words = words | fields[packing.getInput(line, i)]
                            << i * packing.getBits();
      storeRun(words, packed, {panel, block + first + line * kPanel});
    }
  }

private:
  int64_t getSourceBits() const {
    return source.getElementType().getIntOrFloatBitWidth();
  }

  /// A *field* is the bits of a weight, in the low end of an i32.
  Expr toField(Expr values) {
    unsigned width = values.getElementType().getIntOrFloatBitWidth();
    Expr bits = values.bitcast(b.getIntegerType(width));
    return width == 32
               ? bits
               : b.make<arith::ExtUIOp>(
                     kernel::withElements(bits.getType(), b.getI32Type()),
                     bits);
  }

  Expr toFloats(Expr field) {
    return field.to(b.getIntegerType(getSourceBits()))
        .bitcast(source.getElementType())
        .toF32();
  }

  /// A row past the last reads as the padding of the first.
  Expr readRun(Expr row, Expr column, int64_t length) {
    ArrayRef<int64_t> shape = cast<MemRefType>(source.getType()).getShape();
    Expr exists = row < shape[0];
    return loadPaddedBits(
        source, {select(exists, row, 0), select(exists, column, shape[1])},
        length);
  }

  Exprs readAlongOutputs(Expr output, Expr input) {
    return llvm::map_to_vector(llvm::seq(kGroup), [&](int64_t i) {
      return toField(readRun(input + i, output, lanes));
    });
  }

  Exprs readAlongInputs(Expr output, Expr input) {
    int64_t perWord = 32 / getSourceBits();
    Exprs fields;
    for (int64_t first = 0; first < kGroup; first += lanes * perWord) {
      Exprs square = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t i) {
        return regroup(readRun(output + i, input + first, lanes * perWord), 32);
      });
      tile::transpose(square);
      for (Expr words : square)
        fields.append(perWord == 1 ? Exprs{words}
                                   : Exprs{words & 0xFFFF, words >> 16});
    }
    return fields;
  }

  kernel::Builder &b;
  Expr source, packed;
  Packing packing;
  int64_t lanes;
  bool isTransposed;
};

struct PackOptions {
  explicit PackOptions(Tuner &tuner)
      : outputRun(tuner.chooseAmong("pack-run",
                                    {1, tuner.getTarget().getVectorWidth()},
                                    {1, 2, 4, 8, 16})),
        jobRuns(tuner.choose("pack-job-runs", {128, 512})) {}

  /// The outputs of a panel that a thread takes at once.
  int64_t outputRun;
  /// The runs that a job packs.
  int64_t jobRuns;
};
} // namespace

static void lowerPack(Request &request, PackOp op, Tuner &tuner) {
  PackOptions options(tuner);
  kernel::Builder &b = request.getBuilder();
  // Two outputs' scales share a word.
  int64_t lanes = std::max<int64_t>(2, options.outputRun),
          runs = kPanel / lanes;
  // A job's blocks follow the rows of the source.
  int64_t along = op.getType().getNumGroups(),
          across = op.getType().getNumPanels();
  if (op.getTransposed())
    std::swap(along, across);
  int64_t jobBlocks =
      std::min(along, llvm::divideCeilSigned(options.jobRuns, runs));
  int64_t rowJobs = llvm::divideCeilSigned(along, jobBlocks);
  // A GPU's neighbouring threads must write neighbouring words. A CPU's thread
  // does better to keep to a few rows, which its prefetcher can follow.
  bool keepsToRows = options.outputRun > 1 && !op.getTransposed();

  Packer packer(request, op, lanes);
  tile::jobs(b.index(across * rowJobs), across * rowJobs, [&](Expr job) {
    kernel::Division where = kernel::divide(job, rowJobs);
    Expr first = where.remainder * jobBlocks;
    Expr count = kernel::minUnsigned(along - first, jobBlocks);
    tile::threads(count * runs, [&](Expr item) {
      auto [block, run] =
          kernel::divide(item, keepsToRows ? count : b.i32(runs));
      if (keepsToRows)
        std::swap(block, run);
      Expr panel = where.quotient, group = first + block;
      if (op.getTransposed())
        std::swap(panel, group);
      packer.pack(panel, run * lanes, group);
    });
  });
}

static const LowersToTiles<PackOp, lowerPack> kPackLowering;
