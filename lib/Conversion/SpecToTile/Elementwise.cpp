//===- Elementwise.cpp - A formula on tensors of any strides --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Elementwise.h"

#include "Padded.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "spec/Conversion/SpecToKernel/Formula.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;

namespace {
/// A run in a buffer of any strides. It moves as one vector if it can, and
/// otherwise an element at a time.
class StridedRun {
public:
  StridedRun(Expr buffer, ArrayRef<Expr> indices, int64_t length,
             const Target &target)
      : b(buffer.getBuilder()), buffer(buffer), indices(indices),
        length(length), element(buffer.getElementType()),
        layout(memref::ExtractStridedMetadataOp::create(b, buffer)) {
    int64_t bytes = length * element.getIntOrFloatBitWidth() / 8;
    if (target.isGPU())
      alignment = llvm::Align(std::min<int64_t>(bytes, 16));
  }

  /// Elements past the row's end are arbitrary.
  Expr load() {
    // As floats, 16-bit values would cross a branch through library calls on
    // x86.
    auto loadWhole = [&] {
      return toIntegerBits(loadRun(getDense(), indices, length, alignment));
    };
    auto gather = [&] {
      Type bits = b.getIntegerType(element.getIntOrFloatBitWidth());
      return foldLanes(b.constant(VectorType::get(length, bits), 0),
                       [&](Expr lane, Expr run) {
                         Expr one = toIntegerBits(b.load(buffer, locate(lane)));
                         return b.make<vector::InsertOp>(
                             one, run, getAsOpFoldResult(lane));
                       });
    };
    Expr bits = length == 1 ? gather()
                            : kernel::branch(isOneVector(), loadWhole, gather);
    return bits.bitcast(element);
  }

  void store(Expr elements) {
    Expr bits = toIntegerBits(elements);
    auto storeWhole = [&] {
      storeRun(bits.bitcast(element), getDense(), indices, alignment);
      return bits;
    };
    auto scatter = [&] {
      return foldLanes(bits, [&](Expr lane, Expr same) {
        Expr one = b.make<vector::ExtractOp>(bits, getAsOpFoldResult(lane));
        storeRun(kernel::fromElements(one).bitcast(element), buffer,
                 locate(lane));
        return same;
      });
    };
    length == 1 ? scatter()
                : kernel::branch(isOneVector(), storeWhole, scatter);
  }

private:
  Expr getRowLength() { return b.wrap(layout.getSizes().back()); }

  Expr isOneVector() {
    Expr isAdjacent = kernel::equal(b.wrap(layout.getStrides().back()), 1);
    Expr holds = isAdjacent & (indices.back() + length <= getRowLength());
    if (alignment)
      holds = holds & b.make<kernel::IsAlignedOp>(getDense(),
                                                  kernel::toValues(indices),
                                                  alignment->value());
    return holds;
  }

  /// Returns the buffer, with a type that says that its last stride is 1.
  Expr getDense() {
    SmallVector<OpFoldResult> strides = layout.getStrides();
    strides.back() = b.getIndexAttr(1);
    return b.make<memref::ReinterpretCastOp>(
        buffer, layout.getOffset(),
        memref::getMixedSizes(b, b.getLoc(), buffer), strides);
  }

  /// A lane past the row's end stands for the last element.
  Exprs locate(Expr lane) {
    Exprs place = indices;
    Expr column = place.back() + lane;
    place.back() = kernel::minUnsigned(column, getRowLength() - 1);
    return place;
  }

  /// Visits the lanes from the last on, so that one past the row's end is
  /// overwritten. A GPU's runs are short, and its registers cannot be indexed.
  Expr foldLanes(Expr state, function_ref<Expr(Expr lane, Expr)> visit) {
    constexpr int64_t kMaxUnrolled = 4;
    if (length > kMaxUnrolled)
      return b.repeat(length, {state}, [&](Expr i, const Exprs &now) {
        return Exprs{visit((length - 1) - i, now[0])};
      })[0];
    for (int64_t lane : llvm::reverse(llvm::seq(length)))
      state = visit(b.index(lane), state);
    return state;
  }

  kernel::Builder &b;
  Expr buffer;
  Exprs indices;
  int64_t length;
  Type element;
  memref::ExtractStridedMetadataOp layout;
  /// What a GPU needs in order to move the run at once.
  llvm::MaybeAlign alignment;
};
} // namespace

void spec::writeFormulaRun(Request &request, ElementwiseOp op,
                           const FormulaRun &run, const Target &target) {
  kernel::Builder &b = request.getBuilder();
  Exprs indices = kernel::toIndices(run.indices);
  int64_t lastDim = op.getType().getRank() - 1;
  auto read = [&](unsigned number) {
    Value input = op.getInputs()[number];
    if (input == run.given)
      return run.givenElements;
    Expr source = request.getBuffer(input);
    SmallVector<int64_t> dims = op.getOperandDims(number);
    Exprs own =
        llvm::map_to_vector(dims, [&](int64_t dim) { return indices[dim]; });
    if (dims.empty())
      return source;
    if (dims.back() != lastDim)
      return b.load(source, own);
    return StridedRun(source, own, run.length, target).load();
  };
  auto getIndex = [&](int64_t dim) {
    Expr first = indices[dim].toI32();
    if (dim != lastDim)
      return first;
    return first + b.make<arith::ConstantOp>(b.getI32VectorAttr(
                       llvm::to_vector(llvm::seq<int32_t>(run.length))));
  };
  Expr results = buildFormula(
      b, op, VectorType::get(run.length, op.getType().getElementType()),
      {read, getIndex});
  StridedRun(request.getBuffer(op.getResult()), indices, run.length, target)
      .store(results);
}

static Expr countPieces(Expr total, kernel::Term piece) {
  return kernel::divide(total + piece - 1, piece).quotient;
}

/// Returns how many jobs there may be. A GPU launches so many blocks even where
/// a dynamic size turns out small, and that many keep its memory busy.
static int64_t getJobCapacity(RankedTensorType type, int64_t runLength,
                              int64_t runsPerJob) {
  constexpr int64_t kMaxJobs = 1024;
  if (!type.hasStaticShape())
    return kMaxJobs;
  uint64_t runs = llvm::divideCeil(type.getShape().back(), runLength);
  for (int64_t size : type.getShape().drop_back())
    runs = llvm::SaturatingMultiply<uint64_t>(runs, size);
  return std::clamp<uint64_t>(llvm::divideCeil(runs, runsPerJob), 1, kMaxJobs);
}

/// The whole tensor is one request, whose runs are numbered row by row.
static void lowerElementwise(Request &request, ElementwiseOp op, Tuner &tuner) {
  RankedTensorType type = op.getType();
  // The elements that a thread takes at once, and that are worth a job.
  int64_t length = tuner.chooseAmong(
      "formula-run", {4, 2 * tuner.getTarget().getVectorWidth()},
      {1, 2, 4, 8, 16, 32, 64});
  int64_t jobElements = tuner.choose("formula-job", {512, 16384});
  if (int64_t columns = type.getShape().back(); columns > 0)
    length = std::min<int64_t>(length, llvm::bit_floor<uint64_t>(columns));
  int64_t perJob = std::max<int64_t>(1, jobElements / length);
  int64_t capacity = getJobCapacity(type, length, perJob);

  Exprs sizes =
      llvm::map_to_vector(llvm::seq(type.getRank()), [&](int64_t dim) {
        return request.getSize(op.getResult(), dim);
      });
  sizes.back() = countPieces(sizes.back(), length);
  Expr numRuns = sizes[0];
  for (Expr size : llvm::drop_begin(sizes))
    numRuns = numRuns * size;
  Expr numPieces = countPieces(numRuns, perJob);
  Expr share = kernel::max(countPieces(numPieces, capacity), 1) * perJob;

  tile::jobs(countPieces(numRuns, share), capacity, [&](Expr job) {
    Expr first = job.toIndex() * share;
    tile::threads(kernel::minUnsigned(numRuns - first, share), [&](Expr item) {
      Exprs indices(sizes.size());
      indices[0] = first + item.toIndex();
      for (size_t dim = sizes.size() - 1; dim > 0; --dim) {
        kernel::Division place = kernel::divide(indices[0], sizes[dim]);
        indices[dim] = place.remainder;
        indices[0] = place.quotient;
      }
      indices.back() = indices.back() * length;
      writeFormulaRun(request, op, {indices, length}, tuner.getTarget());
    });
  });
}

static const LowersToTiles<ElementwiseOp, lowerElementwise>
    kElementwiseLowering;
