//===- Interpreter.cpp - The f64 reference interpreter --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Reference/Interpreter.h"

#include "Evaluation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

#include <deque>

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

SmallVector<int64_t> Inputs::getShape(Type type, ArrayRef<Dim> dims) const {
  SmallVector<int64_t> shape(cast<ShapedType>(type).getShape());
  for (auto [size, dim] : llvm::zip_equal(shape, dims))
    if (!isStatic(dim.extent))
      size = extents.lookup(dim.extent) + dim.offset;
  return shape;
}

uint64_t reference::encodeReal(double value, Type type) {
  APFloat rounded(value);
  bool losesInfo = false;
  rounded.convert(cast<FloatType>(type).getFloatSemantics(),
                  APFloat::rmNearestTiesToEven, &losesInfo);
  return rounded.bitcastToAPInt().getZExtValue();
}

double reference::decodeReal(uint64_t bits, Type type) {
  auto real = cast<FloatType>(type);
  return APFloat(real.getFloatSemantics(), APInt(real.getWidth(), bits))
      .convertToDouble();
}

double reference::roundTo(double value, Type type) {
  return decodeReal(encodeReal(value, type), type);
}

bool reference::decidesTokens(const EntryPoint &entry) {
  return cast<ReferenceInterface>(entry.step).decidesTokens();
}

std::optional<StringRef> reference::findObstacle(const EntryPoint &entry) {
  if (findGroup(entry.function))
    return "it is one rank of a group; check the source without its shards";
  if (!isa<ReferenceInterface>(entry.step))
    return "it has no definition of this op; an engine's op is defined by that "
           "engine's own function";
  if (!llvm::all_of(
          func::FuncOp(entry.function).getOps<LogitProcessorOpInterface>(),
          [](Operation *op) { return isa<ProcessorReferenceInterface>(op); }))
    return "it has no definition of one of the logit processors";
  return std::nullopt;
}

SmallVector<EntryPoint::Argument>
reference::getOutputs(const EntryPoint &entry) {
  auto outputs = llvm::to_vector(entry.outputs);
  for (const EntryPoint::Argument &input : entry.inputs)
    if (input.isUpdated())
      outputs.push_back(input);
  return outputs;
}

namespace {
/// What one request gives.
struct Outcome {
  /// Its part of each output.
  std::vector<std::vector<double>> outputs;
  bool sawNearTie;
};

/// Runs the requests of one call, one at a time.
class Interpreter {
public:
  Interpreter(const EntryPoint &entry, const Inputs &inputs);
  Interpreter(const Interpreter &) = delete;

  Outcome run(int64_t index, Lean lean = kExact,
              Lean draftLawLean = kExact) const;
  /// Returns the outputs of the whole call.
  std::vector<Array> runWhole() const;

private:
  Batch startBatch() const;

  const EntryPoint &entry;
  const Inputs &inputs;
  std::deque<Array> constants;
  Array logits;
  Environment values;
};
} // namespace

Interpreter::Interpreter(const EntryPoint &entry, const Inputs &inputs)
    : entry(entry), inputs(inputs) {
  func::FuncOp function = entry.function;
  for (auto [argument, array] :
       llvm::zip_equal(function.getArguments(), inputs.arrays))
    values[argument] = &array;
  for (auto constant : function.getOps<arith::ConstantOp>()) {
    Array &scalar = constants.emplace_back();
    if (auto real = dyn_cast<FloatAttr>(constant.getValue()))
      scalar.reals = {real.getValueAsDouble()};
    if (auto integer = dyn_cast<IntegerAttr>(constant.getValue()))
      scalar.integers = {integer.getValue().trySExtValue().value_or(0)};
    values[constant] = &scalar;
  }
  if (LinearOp head = entry.head) {
    Batch batch;
    cast<ReferenceInterface>(*head).evaluate(values, batch);
    logits = std::move(batch.written.at(head.getY()));
    values[head.getY()] = &logits;
  }
}

Outcome Interpreter::run(int64_t index, Lean lean, Lean draftLawLean) const {
  Request request(values, index);
  request.lean = lean;
  request.draftLawLean = draftLawLean;
  cast<ReferenceInterface>(entry.step).decide(request);

  Outcome outcome{{}, request.referee.sawNearTie()};
  Operation *terminator = entry.step->getBlock()->getTerminator();
  for (auto [result, output] :
       llvm::zip_equal(terminator->getOperands(), entry.outputs)) {
    SmallVector<int64_t> shape = inputs.getShape(output.type, output.dims);
    outcome.outputs.push_back(request.getResult(
        result, llvm::product_of(ArrayRef(shape).drop_front())));
  }
  return outcome;
}

Batch Interpreter::startBatch() const {
  Batch batch;
  batch.drafts = inputs.extents.lookup(Extent::Drafts);
  for (const Port &port : cast<PortsOpInterface>(entry.step).getPorts()) {
    Type type = port.value.getType();
    if (isa<MemRefType>(type))
      batch.written[port.value] = *values.lookup(port.value);
    if (port.value.getDefiningOp() != entry.step || !isa<ShapedType>(type))
      continue;
    Array &result = batch.written[port.value];
    result.shape = inputs.getShape(type, port.dims);
    if (isa<FloatType>(getElementTypeOrSelf(type)))
      result.reals.resize(llvm::product_of(result.shape));
    else
      result.integers.resize(llvm::product_of(result.shape));
  }
  return batch;
}

std::vector<Array> Interpreter::runWhole() const {
  Batch batch = startBatch();
  cast<ReferenceInterface>(entry.step).evaluate(values, batch);

  std::vector<Array> arrays;
  Block *body = entry.step->getBlock();
  for (Value result : body->getTerminator()->getOperands())
    arrays.push_back(std::move(batch.written.at(result)));
  for (Value argument : body->getArguments())
    if (isa<MemRefType>(argument.getType()))
      arrays.push_back(std::move(batch.written.at(argument)));
  return arrays;
}

static bool holdsReals(const EntryPoint::Argument &output) {
  return isa<FloatType>(getElementTypeOrSelf(output.type));
}

std::vector<Array> reference::evaluate(const EntryPoint &entry,
                                       const Inputs &inputs) {
  return Interpreter(entry, inputs).runWhole();
}

static bool agree(const EntryPoint &entry, const Outcome &a, const Outcome &b) {
  for (auto [output, first, second] :
       llvm::zip_equal(entry.outputs, a.outputs, b.outputs)) {
    // The other half of the tolerance is left for a kernel's own rounding.
    double tolerance = holdsReals(output) ? kTolerance / 2 : 0;
    for (auto [x, y] : llvm::zip_equal(first, second))
      if (!isClose(x, y, tolerance))
        return false;
  }
  return true;
}

bool reference::isNearTie(const EntryPoint &entry, const Inputs &inputs,
                          int64_t request) {
  Interpreter interpreter(entry, inputs);
  Outcome exact = interpreter.run(request);
  for (Lean lean : {kKeepFewer, kKeepMore}) {
    for (Lean draftLawLean : {kKeepFewer, kKeepMore}) {
      Outcome leaning = interpreter.run(request, lean, draftLawLean);
      if (leaning.sawNearTie || !agree(entry, leaning, exact))
        return true;
    }
  }
  return exact.sawNearTie;
}

bool reference::isClose(double actual, double right, double tolerance) {
  if (std::isnan(right))
    return std::isnan(actual);
  if (std::isinf(right))
    return actual == right;
  return std::abs(actual - right) <= tolerance * (1 + std::abs(right));
}
