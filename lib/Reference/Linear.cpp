//===- Linear.cpp - A linear layer on packed weights ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Evaluation.h"
#include "Packed.h"
#include "spec/Support/Limits.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

/// The error of a kernel's activation, relative to its argument.
static constexpr double kActivationError = 1e-5;
/// No activation is steeper.
static constexpr double kMaxSlope = 1.13;

static void quantizeGroup(MutableArrayRef<double> group) {
  constexpr float kMaxCode = 127;
  float peak = kLeastMagnitude;
  for (double x : group)
    peak = std::max(peak, std::abs(static_cast<float>(x)));
  float inverse = kMaxCode / peak;
  double scale = peak / kMaxCode;
  for (double &x : group)
    x = std::isfinite(x) ? std::rint(static_cast<float>(x) * inverse) * scale
                         : NAN;
}

/// Returns the rows of x, as the weights meet them.
static std::vector<std::vector<double>> readRows(const Array &x,
                                                 PackedType weight) {
  std::vector<std::vector<double>> rows;
  int64_t size = weight.getNumInputs();
  for (auto first = x.reals.begin(); first != x.reals.end(); first += size) {
    MutableArrayRef<double> row = rows.emplace_back(first, first + size);
    if (!weight.getFormat().isInteger())
      continue;
    for (int64_t input = 0; input < size; input += kGroupSize)
      quantizeGroup(row.drop_front(input).take_front(kGroupSize));
  }
  return rows;
}

namespace {
/// The weights and the bias of one output.
struct Neuron {
  Neuron(const Environment &values, TypedValue<PackedType> packed,
         int64_t output, Value biases = {}, int64_t biasIndex = 0)
      : weights(unpack(packed.getType(), *values.lookup(packed), output)),
        bias(biases ? values.lookup(biases)->reals[biasIndex] : 0) {}

  Approx apply(ArrayRef<double> x) const {
    double sum = bias, magnitude = std::abs(bias);
    for (auto [input, weight] : llvm::zip_equal(x, weights)) {
      sum += input * weight;
      magnitude += std::abs(input * weight);
    }
    // A tensor core truncates the sum once for 8 products. Rounding after each
    // product errs both ways, and loses less. Denormals may be flushed.
    auto terms = static_cast<double>(x.size());
    return inF32(
        {sum, (16 + terms / 8) * FLT_EPSILON * magnitude + terms * FLT_MIN});
  }

  std::vector<double> weights;
  double bias;
};
} // namespace

static double activate(Activation activation, double z) {
  using llvm::numbers::pi;
  switch (activation) {
  case Activation::Gelu:
    return z * (1 + std::erf(z / llvm::numbers::sqrt2)) / 2;
  case Activation::GeluTanh:
    return z * (1 + std::tanh(std::sqrt(2 / pi) * (z + 0.044715 * z * z * z))) /
           2;
  case Activation::Silu:
    return z / (1 + std::exp(-z));
  case Activation::Relu:
    return z < 0 ? 0 : z;
  }
  llvm_unreachable("unknown activation");
}

static Approx activate(Activation activation, Approx z) {
  double own =
      std::isfinite(z.value) ? kActivationError * std::abs(z.value) : 0;
  return inF32({activate(activation, z.value), kMaxSlope * z.error + own});
}

template <typename OpTy>
static Approx respond(OpTy op, const Neuron &gate,
                      const std::optional<Neuron> &up, ArrayRef<double> row) {
  Approx z = gate.apply(row);
  if (std::optional<Activation> activation = op.getActivation())
    z = activate(*activation, z);
  if (up)
    z = inF32(z * up->apply(row));
  return roundWithError(z, op.getType().getElementType());
}

static void evaluateLinear(LinearOp op, const Environment &values,
                           Batch &batch) {
  const Array &x = *values.lookup(op.getX());
  PackedType type = op.getWeight().getType();
  std::vector<std::vector<double>> rows = readRows(x, type);

  Array y{x.shape, {}, {}};
  int64_t outputs = y.shape.back() = type.getNumOutputs();
  y.reals.resize(rows.size() * outputs);
  y.tolerances.resize(y.reals.size());
  for (int64_t output : llvm::seq(outputs)) {
    Neuron gate(values, op.getWeight(), output, op.getBias(), output);
    std::optional<Neuron> up;
    if (op.getUp())
      up.emplace(values, op.getUp(), output, op.getUpBias(), output);
    for (auto [index, row] : llvm::enumerate(rows)) {
      Approx z = respond(op, gate, up, row);
      y.reals[index * outputs + output] = z.value;
      y.tolerances[index * outputs + output] = z.error;
    }
  }
  batch.written[op.getY()] = std::move(y);
}

static const DefinedWhole<LinearOp, evaluateLinear> kLinearReference;

static void evaluateGroupedLinear(GroupedLinearOp op, const Environment &values,
                                  Batch &batch) {
  const Array &x = *values.lookup(op.getX());
  const Array &experts = *values.lookup(op.getExperts());
  std::vector<std::vector<double>> rows = readRows(x, op.getWeight().getType());
  int64_t outputs = op.getType().getDimSize(2);
  auto padded = static_cast<int64_t>(llvm::alignTo(outputs, kPanelOutputs));

  Array y{{experts.shape[0], experts.shape[1], outputs}, {}, {}};
  for (auto [pair, expert] : llvm::enumerate(experts.integers)) {
    ArrayRef<double> row =
        rows[x.shape.size() == 3 ? pair : pair / op.getNumChosen()];
    for (int64_t output : llvm::seq(outputs)) {
      Approx z{NAN};
      if (expert >= 0 && expert < op.getNumExperts()) {
        int64_t own = expert * op.getNumMatrices() * padded + output;
        std::optional<Neuron> up;
        if (op.getGated())
          up.emplace(values, op.getWeight(), own + padded);
        Neuron gate(values, op.getWeight(), own, op.getBias(),
                    expert * outputs + output);
        z = respond(op, gate, up, row);
      }
      y.reals.push_back(z.value);
      y.tolerances.push_back(z.error);
    }
  }
  batch.written[op.getY()] = std::move(y);
}

static const DefinedWhole<GroupedLinearOp, evaluateGroupedLinear>
    kGroupedLinearReference;
