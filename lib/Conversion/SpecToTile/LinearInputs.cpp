//===- LinearInputs.cpp - Converts or quantises a linear op's inputs ------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Linear.h"
#include "Padded.h"
#include "RowSource.h"
#include "Runs.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "spec/library_format.h"

using namespace mlir;
using namespace mlir::spec;

/// Returns the narrowest type that holds the inputs exactly, among those that
/// the target multiplies by these weights.
static Type chooseOperand(Type input, Packing packing,
                          const LinearOptions &options) {
  Builder types(input.getContext());
  if (packing.isQuantized()) {
    int64_t bits =
        packing.getBits() == 8 ? options.i8OperandBits : options.i4OperandBits;
    return bits == 32 ? Type(types.getF32Type()) : types.getIntegerType(bits);
  }
  bool isNative = options.target.multipliesNarrow(input);
  return input == packing.getFormat() && isNative ? input : types.getF32Type();
}

/// Rows take an odd number of cache lines, so they fall into different sets.
static MemRefType getRowsType(int64_t rows, int64_t length, Type element) {
  int64_t perLine = 512 / element.getIntOrFloatBitWidth();
  return MemRefType::get(
      {rows, (llvm::divideCeilSigned(length, perLine) | 1) * perLine}, element);
}

static Expr reduce(vector::CombiningKind kind, Expr elements) {
  return elements.getBuilder().make<vector::ReductionOp>(kind, elements);
}

/// Returns a group's codes as i32s, and its factors.
static std::pair<Expr, Expr> quantize(Expr inputs, Packing packing) {
  constexpr double kMaxCode = 127;
  kernel::Builder &b = inputs.getBuilder();
  // Compared as integers, a NaN is the greatest.
  Expr bits = reduce(vector::CombiningKind::MAXSI,
                     inputs.bitcast(b.getI32Type()) & INT32_MAX);
  Expr peak = kernel::max(bits, llvm::bit_cast<int32_t>(
                                    static_cast<float>(Packing::kMinMagnitude)))
                  .bitcast(b.getF32Type());
  Expr isFinite = peak < kernel::kInfinity;
  Expr codes = roundToInteger(inputs * (kMaxCode / peak));
  Expr scale = kernel::select(isFinite, peak / kMaxCode,
                              std::numeric_limits<double>::quiet_NaN());
  Expr offset =
      reduce(vector::CombiningKind::ADD, codes) * -packing.getZeroCode();
  return {codes, kernel::fromElements({scale.bitcast(b.getI32Type()), offset})};
}

StagedInputs::StagedInputs(Request &request, PackedType weights, Type input,
                           int64_t rows, const LinearOptions &options)
    : packing(weights.getPacking()) {
  int64_t numGroups = weights.getNumGroups();
  operands = request.allocate(getRowsType(
      rows, numGroups * kGroup, chooseOperand(input, packing, options)));
  if (packing.isQuantized())
    factors = request.allocate(
        getRowsType(rows, 2 * numGroups, request.getBuilder().getI32Type()));
}

StagedInputs::Group StagedInputs::convert(Expr values) const {
  Expr own;
  if (factors)
    std::tie(values, own) = quantize(values.toF32(), packing);
  return {values.to(operands.getElementType()), own};
}

void StagedInputs::store(const Group &converted, Expr row, Expr group) const {
  if (factors)
    storeRun(converted.factors, factors, {row, group * 2}, llvm::Align(8));
  storeRun(converted.operands, operands, {row, group * kGroup},
           llvm::Align(16));
}

tile::Inputs spec::prepareInputs(Request &request, LinearOp op,
                                 const RowBlock &block,
                                 const LinearOptions &options) {
  kernel::Builder &b = request.getBuilder();
  PackedType type = op.getWeight().getType();
  Packing packing = type.getPacking();
  Value x = op.getX();
  bool isStored = findStoredRows(x) == x;
  Type input = getElementTypeOrSelf(x);
  Type operand = chooseOperand(input, packing, options);
  int64_t width = type.getNumInputs();
  if (isStored && options.target.hasAlignedRows() &&
      spec_row_alignment(width * input.getIntOrFloatBitWidth() / 8) == 16 &&
      operand == input && !packing.isQuantized() && op.getType().getRank() == 2)
    return {request.getBuffer(x), /*factors=*/{}, block.getFirst(),
            block.getCount()};

  int64_t rows = block.getCapacity(), numGroups = type.getNumGroups();
  StagedInputs staged(request, type, input, rows, options);
  auto stage = [&](Expr values, Expr row, Expr group) {
    staged.store(staged.convert(values), row, group);
  };
  auto always = [&](Expr) { return b.boolean(true); };

  if (isStored) {
    auto stageStored = [&](Expr item) {
      auto [row, group] = kernel::divide(item, numGroups);
      stage(loadAlignedRun(request.getBuffer(x),
                           block.locate(row, group * kGroup), kGroup,
                           options.sources),
            row, group);
    };
    shareItems(block.getCount() * numGroups, rows * numGroups,
               options.jobGroups, always, stageStored);
    return staged.getRows(b.i32(0), block.getCount());
  }

  // A producer needs whole rows, so no two jobs share one.
  int64_t perJob = std::clamp<int64_t>(options.jobGroups / numGroups, 1, rows);
  auto locate = [&](Expr row) {
    Exprs indices = block.locate(row, b.i32(0));
    indices.pop_back();
    return indices;
  };
  auto stageComputed = [&](Expr first, Expr count) {
    RowReader reader =
        openRows(request, x, {first, count, perJob, locate}, options.sources);
    tile::threads(count * numGroups, [&](Expr item) {
      auto [row, group] = kernel::divide(item, numGroups);
      Expr values = reader.read(row, group * kGroup, kGroup);
      stage(clearPastEnd(values, group * kGroup, width), first + row, group);
    });
  };
  shareRanges(block.getCount(), rows, perJob, always, stageComputed);
  return staged.getRows(b.i32(0), block.getCount());
}
