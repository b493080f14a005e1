//===- Rotary.cpp - Rotary position embedding -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Padded.h"
#include "RowSource.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "spec/Dialect/Kernel/Utils/Sine.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

#include <numeric>

using namespace mlir;
using namespace mlir::spec;
using kernel::select;
using kernel::SineAndCosine;

/// Returns the vector whose element i is element `pick(i)` of `vector`.
static Expr permute(Expr vector, int64_t length,
                    function_ref<int64_t(int64_t)> pick) {
  return vector.getBuilder().make<vector::ShuffleOp>(
      vector, vector, llvm::map_to_vector(llvm::seq(length), pick));
}

namespace {
/// A job's rows are heads. Those of one token share its sines and cosines,
/// which the job's threads find first.
class Rotation {
public:
  Rotation(RotaryOp op, Request &request, const JobRows &rows,
           const RowSourceOptions &options)
      : b(request.getBuilder()), op(op), rows(rows),
        input(openRows(request, op.getX(), rows, options)),
        numHeads(op.getType().getShape().take_back(2).front()),
        numPairs(op.getNumPairs()), firstToken(rows.first / numHeads) {
    fillTable(request, options);
  }

  /// No run then holds two kinds of element: first, second or unturned ones.
  int64_t getPeriod() {
    return std::gcd(op.getInterleaved() ? 2 * numPairs : numPairs,
                    op.getType().getShape().back());
  }

  Expr operator()(Expr row, Expr column, int64_t length) {
    Expr own = input.read(row, column, length);
    if (2 * numPairs == op.getType().getShape().back())
      return turn(own, row, column);
    // As floats, 16-bit values would cross a branch through library calls.
    Type element = own.getElementType();
    Type bits = b.getIntegerType(element.getIntOrFloatBitWidth());
    return kernel::branch(
               column < 2 * numPairs,
               [&] { return turn(own, row, column).bitcast(bits); },
               own.bitcast(bits))
        .bitcast(element);
  }

private:
  enum Function { kSine, kCosine };

  llvm::Align getAlignment(int64_t length) const {
    return llvm::Align(
        std::gcd<int64_t>(16, std::gcd(length, numPairs) * sizeof(float)));
  }

  void fillTable(Request &request, const RowSourceOptions &options) {
    int64_t maxTokens = (rows.capacity + numHeads - 2) / numHeads + 1;
    table = b.make<tile::ScratchOp>(
        MemRefType::get({maxTokens, 2, numPairs}, b.getF32Type()));
    // A request may have no rows, and then has no position to read.
    Expr end = (rows.first + rows.count + (numHeads - 1)) / numHeads;
    int64_t length = std::gcd(numPairs, options.angleRun);
    tile::threads((end - firstToken) * (numPairs / length), [&](Expr item) {
      auto [token, run] = kernel::divide(item, numPairs / length);
      Exprs ofToken = rows.locate((firstToken + token) * numHeads);
      ofToken.pop_back();
      Expr position = b.load(request.getBuffer(op.getPositions()),
                             kernel::toIndices(ofToken));
      Expr pair = run * length;
      Expr frequencies =
          loadRun(request.getBuffer(op.getFrequencies()), pair, length);
      auto [sine, cosine] = findSineAndCosine(frequencies * position.toF32());
      for (auto [function, values] :
           {std::pair(kSine, sine), std::pair(kCosine, cosine)})
        storeRun(op.getScale() ? values * request.read(op.getScale()) : values,
                 table, {token, b.index(function), pair}, getAlignment(length));
    });
    b.barrier();
  }

  SineAndCosine lookUp(Expr row, Expr pair, int64_t length) {
    Expr token = (rows.first + row) / numHeads - firstToken;
    auto read = [&](Function function) {
      return loadRun(table, {token, b.index(function), pair}, length,
                     getAlignment(length));
    };
    return {read(kSine), read(kCosine)};
  }

  /// Each element becomes `own * cosine + partner * sine`, with the sine
  /// negated for the first of a pair.
  Expr turn(Expr own, Expr row, Expr column) {
    int64_t length = kernel::getLength(own);
    Expr x = own.toF32(), partner, signs;
    SineAndCosine factors;
    if (op.getInterleaved()) {
      auto twice = [&](Expr ofPairs) {
        return permute(ofPairs, length, [](int64_t i) { return i / 2; });
      };
      factors = lookUp(row, column >> 1, length / 2);
      factors = {twice(factors.sine), twice(factors.cosine)};
      partner = permute(x, length, [](int64_t i) { return i ^ 1; });
      signs = permute(kernel::fromElements({b.f32(-1), b.f32(1)}), length,
                      [](int64_t i) { return i % 2; });
    } else {
      Expr isFirst = column < numPairs;
      Expr pair = select(isFirst, column, column - numPairs);
      factors = lookUp(row, pair, length);
      partner = input.read(row, select(isFirst, pair + numPairs, pair), length)
                    .toF32();
      signs = select(isFirst, b.f32(-1), 1);
    }
    Expr kept = x * factors.cosine;
    return (kept + partner * (factors.sine * signs)).to(own.getElementType());
  }

  kernel::Builder &b;
  RotaryOp op;
  JobRows rows;
  RowReader input;
  int64_t numHeads, numPairs;
  Expr firstToken;
  /// `[token, function, pair]`, times the scale.
  Expr table;
};

struct RotarySource
    : RowSourceInterface::ExternalModel<RotarySource, RotaryOp> {
  Value getMappedRows(Operation *op) const { return cast<RotaryOp>(op).getX(); }
  RowReader buildReader(Operation *op, Request &request, const JobRows &rows,
                        const RowSourceOptions &options) const {
    Rotation rotation(cast<RotaryOp>(op), request, rows, options);
    return {rotation, rotation.getPeriod()};
  }
};
} // namespace

static const LowersAsRowSource<RotaryOp, RotarySource> kRotaryLowering;
