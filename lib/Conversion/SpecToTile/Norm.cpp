//===- Norm.cpp - RMS norm and layer norm ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Padded.h"
#include "RowSource.h"
#include "Runs.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;

namespace {
/// Sums over each of a job's rows. A row's runs are dealt out in turn to its
/// *shares*, each of which is one thread's. The order of a sum so depends on
/// the row's width and the target alone, and not on the job or its consumer.
class RowSums {
public:
  /// Gets a run of f32s, and returns the terms that it adds to each sum.
  using Terms = function_ref<Exprs(Expr row, Expr run)>;
  /// Gets a row's sums, and returns the numbers to keep.
  using Finish = function_ref<Exprs(Exprs sums)>;

  RowSums(const JobRows &rows, const RowReader &input, int64_t width,
          const RowSourceOptions &options)
      : b(rows.count.getBuilder()), rows(rows), input(input), width(width),
        length(std::min<int64_t>(options.normRun, llvm::PowerOf2Ceil(width))),
        numRuns(llvm::divideCeilSigned(width, length)),
        numShares(std::min<int64_t>(options.normShares,
                                    llvm::bit_floor<uint64_t>(numRuns))) {}

  /// Returns a `[row, count]` buffer of what `finish` makes of `count` sums.
  /// All of the job's threads can then read it.
  Expr build(int64_t count, Terms terms, Finish finish) {
    Expr kept = makeScratch({rows.capacity, count});
    auto keep = [&](Expr row, const Exprs &sums) {
      for (auto [index, number] : llvm::enumerate(finish(sums)))
        storeElement(number, kept, {row, b.index(index)});
    };
    if (numShares == 1) {
      tile::threads(rows.count, [&](Expr row) {
        keep(row, sumShare(row, b.i32(0), count, terms));
      });
    } else {
      Expr partials = makeScratch({count, rows.capacity, numShares});
      tile::threads(rows.count * numShares, [&](Expr item) {
        auto [row, share] = kernel::divide(item, numShares);
        for (auto [index, sum] :
             llvm::enumerate(sumShare(row, share, count, terms)))
          storeElement(sum, partials, {b.index(index), row, share});
      });
      b.barrier();
      tile::threads(rows.count,
                    [&](Expr row) { keep(row, join(partials, row, count)); });
    }
    b.barrier();
    return kept;
  }

private:
  Expr makeScratch(ArrayRef<int64_t> shape) {
    return b.make<tile::ScratchOp>(MemRefType::get(shape, b.getF32Type()));
  }

  /// Adds up `steps` lists of `count` vectors, and then each vector's elements.
  Exprs addUp(Expr steps, int64_t count, int64_t elements,
              function_ref<Exprs(Expr step)> getVectors) {
    Exprs zeros(count,
                b.constant(VectorType::get(elements, b.getF32Type()), 0));
    Exprs totals = b.repeat(steps, zeros, [&](Expr step, Exprs sums) {
      for (auto [sum, term] : llvm::zip_equal(sums, getVectors(step)))
        sum = sum + term;
      return sums;
    });
    return llvm::map_to_vector(totals, [](Expr total) {
      return kernel::fold(total, [](Expr x, Expr y) { return x + y; });
    });
  }

  Exprs sumShare(Expr row, Expr share, int64_t count, Terms terms) {
    Expr steps = (numRuns + numShares - 1 - share) / numShares;
    return addUp(steps, count, length, [&](Expr step) {
      Expr column = (step * numShares + share) * length;
      Exprs all = terms(row, input.read(row, column, length).toF32());
      for (Expr &term : all)
        term = clearPastEnd(term, column, width);
      return all;
    });
  }

  Exprs join(Expr partials, Expr row, int64_t count) {
    int64_t atOnce = std::min<int64_t>(numShares, 32);
    llvm::Align alignment(std::min<int64_t>(16, atOnce * sizeof(float)));
    return addUp(b.i32(numShares / atOnce), count, atOnce, [&](Expr step) {
      return llvm::map_to_vector(llvm::seq(count), [&](int64_t index) {
        return loadRun(partials, {b.index(index), row, step * atOnce}, atOnce,
                       alignment);
      });
    });
  }

  kernel::Builder &b;
  const JobRows &rows;
  const RowReader &input;
  int64_t width, length, numRuns, numShares;
};
} // namespace

static Expr readKept(Expr kept, Expr row, int64_t index) {
  kernel::Builder &b = kept.getBuilder();
  return b.load(kept, {row.toIndex(), b.index(index)});
}

static Expr invertRoot(Expr meanSquare, const APFloat &epsilon) {
  return 1.0 / meanSquare.getBuilder().make<math::SqrtOp>(
                   meanSquare + epsilon.convertToDouble());
}

static Expr readParameter(Request &request, Value parameter, Expr column,
                          int64_t length, const RowSourceOptions &options) {
  return loadAlignedRun(request.getBuffer(parameter), column, length, options)
      .toF32();
}

static RowReader readNormalized(RMSNormOp op, Request &request,
                                const JobRows &rows,
                                const RowSourceOptions &options) {
  RowReader input = openRows(request, op.getX(), rows, options);
  int64_t width = op.getType().getShape().back();
  Expr factors =
      RowSums(rows, input, width, options)
          .build(
              1, [](Expr, Expr x) { return Exprs{x * x}; },
              [&](const Exprs &sums) {
                return Exprs{invertRoot(sums[0] / width, op.getEpsilon())};
              });

  return {
      [=, &request, &options](Expr row, Expr column, int64_t length) mutable {
        Expr x = input.read(row, column, length);
        Expr y = x.toF32() * readKept(factors, row, 0);
        if (op.getRoundFirst())
          y = y.to(x.getElementType()).toF32();
        if (op.getWeight()) {
          Expr weight =
              readParameter(request, op.getWeight(), column, length, options);
          y = y * (op.getPlusOne() ? weight + 1 : weight);
        }
        return y.to(op.getType().getElementType());
      }};
}

/// A large mean has a rounding error that is not small beside the deviations.
/// So the second pass also finds their own mean, which corrects it.
static RowReader readNormalized(LayerNormOp op, Request &request,
                                const JobRows &rows,
                                const RowSourceOptions &options) {
  RowReader input = openRows(request, op.getX(), rows, options);
  int64_t width = op.getType().getShape().back();
  RowSums sums(rows, input, width, options);
  Expr means = sums.build(
      1, [](Expr, Expr x) { return Exprs{x}; },
      [&](const Exprs &totals) { return Exprs{totals[0] / width}; });
  Expr corrections = sums.build(
      2,
      [&](Expr row, Expr x) {
        Expr deviation = x - readKept(means, row, 0);
        return Exprs{deviation, deviation * deviation};
      },
      [&](const Exprs &totals) {
        Expr rest = totals[0] / width, square = totals[1] / width;
        Expr variance = kernel::max(square - rest * rest, 0.0);
        return Exprs{rest, invertRoot(variance, op.getEpsilon())};
      });

  return {[=, &request, &options](Expr row, Expr column,
                                  int64_t length) mutable {
    Expr y = input.read(row, column, length).toF32();
    y = y - readKept(means, row, 0);
    y = y - readKept(corrections, row, 0);
    y = y * readKept(corrections, row, 1);
    if (op.getWeight())
      y = y * readParameter(request, op.getWeight(), column, length, options);
    if (op.getBias())
      y = y + readParameter(request, op.getBias(), column, length, options);
    return y.to(op.getType().getElementType());
  }};
}

namespace {
template <typename OpTy>
struct NormSource : RowSourceInterface::ExternalModel<NormSource<OpTy>, OpTy> {
  Value getMappedRows(Operation *op) const { return cast<OpTy>(op).getX(); }
  RowReader buildReader(Operation *op, Request &request, const JobRows &rows,
                        const RowSourceOptions &options) const {
    return readNormalized(cast<OpTy>(op), request, rows, options);
  }
};
} // namespace

static const LowersAsRowSource<RMSNormOp, NormSource<RMSNormOp>>
    kRMSNormLowering;
static const LowersAsRowSource<LayerNormOp, NormSource<LayerNormOp>>
    kLayerNormLowering;
