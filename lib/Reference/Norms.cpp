//===- Norms.cpp - Norms and rotary position embedding --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Evaluation.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

/// The error of a kernel's sine or cosine.
static constexpr double kSineError = 0x1p-22;

/// Returns the array in which each row of the last dimension of `x` is
/// `map(number, row)`, rounded to the elements of `type`.
static Array
mapRows(const Array &x, ShapedType type,
        function_ref<std::vector<Approx>(int64_t, ArrayRef<double>)> map) {
  Array y{x.shape, {}, {}};
  size_t width = x.shape.back();
  for (size_t number = 0; number < x.reals.size() / width; ++number) {
    for (Approx element :
         map(number, ArrayRef(x.reals).slice(number * width, width))) {
      element = roundWithError(element, type.getElementType());
      y.reals.push_back(element.value);
      y.tolerances.push_back(element.error);
    }
  }
  return y;
}

/// Returns the mean of `term(x)` over a row. A kernel keeps at least 8 partial
/// sums, and then adds those up as a tree.
static Approx findMean(ArrayRef<double> row,
                       function_ref<Approx(double)> term) {
  Approx sum;
  double magnitude = 0;
  for (double x : row) {
    Approx own = term(x);
    sum = sum + own;
    magnitude += std::abs(own.value);
  }
  auto count = static_cast<double>(row.size());
  sum.error += (8 + count / 16) * FLT_EPSILON * magnitude;
  sum = inF32(sum);
  return inF32({sum.value / count, sum.error / count});
}

static Approx findInverseRoot(Approx meanSquare, const APFloat &epsilon) {
  Approx square = inF32(meanSquare + Approx{epsilon.convertToDouble()});
  double inverse = 1 / std::sqrt(square.value);
  return inF32(
      {inverse, inverse * (square.error / square.value + FLT_EPSILON)});
}

static void evaluateRMSNorm(RMSNormOp op, const Environment &values,
                            Batch &batch) {
  auto normalize = [&](int64_t, ArrayRef<double> row) {
    Approx factor =
        findInverseRoot(findMean(row, [](double x) { return inF32({x * x}); }),
                        op.getEpsilon());
    std::vector<Approx> result;
    for (auto [i, x] : llvm::enumerate(row)) {
      Approx y = inF32(Approx{x} * factor);
      if (op.getRoundFirst())
        y = roundWithError(y, op.getX().getType().getElementType());
      if (op.getWeight()) {
        double weight = values.lookup(op.getWeight())->reals[i];
        y = inF32(y * inF32({op.getPlusOne() ? 1 + weight : weight}));
      }
      result.push_back(y);
    }
    return result;
  };
  batch.written[op.getResult()] =
      mapRows(*values.lookup(op.getX()), op.getType(), normalize);
}

static const DefinedWhole<RMSNormOp, evaluateRMSNorm> kRMSNormReference;

static void evaluateLayerNorm(LayerNormOp op, const Environment &values,
                              Batch &batch) {
  auto normalize = [&](int64_t, ArrayRef<double> row) {
    Approx mean = findMean(row, [](double x) { return Approx{x}; });
    // A kernel measures from its own mean, and then corrects for that mean's
    // error. So only the rounding of these distances is left.
    auto reach = [&](double x) {
      return std::abs(x - mean.value) + mean.error;
    };
    double ofCenter =
        findMean(row, [&](double x) { return inF32({reach(x)}); }).error;
    double ofVariance = findMean(row, [&](double x) {
                          return inF32({reach(x) * reach(x)});
                        }).error;
    double variance = findMean(row, [&](double x) {
                        return inF32({std::pow(x - mean.value, 2)});
                      }).value;
    Approx factor =
        findInverseRoot({variance, 4 * ofVariance}, op.getEpsilon());

    std::vector<Approx> result;
    for (auto [i, x] : llvm::enumerate(row)) {
      Approx y = inF32({x - mean.value, ofCenter + FLT_EPSILON * reach(x)});
      y = inF32(y * factor);
      if (op.getWeight())
        y = inF32(y * Approx{values.lookup(op.getWeight())->reals[i]});
      if (op.getBias())
        y = inF32(y + Approx{values.lookup(op.getBias())->reals[i]});
      result.push_back(y);
    }
    return result;
  };
  batch.written[op.getResult()] =
      mapRows(*values.lookup(op.getX()), op.getType(), normalize);
}

static const DefinedWhole<LayerNormOp, evaluateLayerNorm> kLayerNormReference;

static void evaluateRotary(RotaryOp op, const Environment &values,
                           Batch &batch) {
  int64_t heads = op.getType().getShape().take_back(2).front();
  int64_t pairs = op.getNumPairs();
  Approx scale{op.getScale() ? values.lookup(op.getScale())->reals[0] : 1};
  auto turn = [&](int64_t number, ArrayRef<double> head) {
    auto position = static_cast<float>(
        values.lookup(op.getPositions())->integers[number / heads]);
    std::vector<Approx> result;
    for (double x : head)
      result.push_back({x});
    for (auto [i, frequency] :
         llvm::enumerate(values.lookup(op.getFrequencies())->reals)) {
      double angle = position * static_cast<float>(frequency);
      if (std::abs(angle) > kMaxAngle)
        angle = NAN;
      Approx cosine = inF32(Approx{std::cos(angle), kSineError} * scale);
      Approx sine = inF32(Approx{std::sin(angle), kSineError} * scale);
      size_t first = op.getInterleaved() ? 2 * i : i;
      size_t second = first + (op.getInterleaved() ? 1 : pairs);
      Approx a{head[first]}, b{head[second]};
      result[first] = inF32(inF32(a * cosine) - inF32(b * sine));
      result[second] = inF32(inF32(b * cosine) + inF32(a * sine));
    }
    return result;
  };
  batch.written[op.getResult()] =
      mapRows(*values.lookup(op.getX()), op.getType(), turn);
}

static const DefinedWhole<RotaryOp, evaluateRotary> kRotaryReference;
