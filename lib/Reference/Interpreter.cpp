//===- Interpreter.cpp - The f64 reference interpreter --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Reference/Interpreter.h"

#include "CacheOps.h"
#include "Linear.h"
#include "Norms.h"
#include "Ops.h"
#include "Packed.h"
#include "Recurrence.h"
#include "Scheduling.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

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
  return spec::decidesTokens(entry.step);
}

std::optional<StringRef> reference::findObstacle(const EntryPoint &entry) {
  if (findGroup(entry.function))
    return "it is one rank of a group; check the source without its shards";
  if (isEngineOp(entry.step))
    return "the engine's own function defines its result";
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
  /// Runs an op that decides nothing, and returns the call's outputs.
  std::vector<Array> runWhole() const;

private:
  Batch startBatch() const;
  std::vector<Array> runOnArrays() const;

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
    logits = evaluateOp(head, values);
    values[head.getY()] = &logits;
  }
}

Outcome Interpreter::run(int64_t index, Lean lean, Lean draftLawLean) const {
  Request request(values, index);
  request.lean = lean;
  request.draftLawLean = draftLawLean;
  TypeSwitch<Operation *>(entry.step)
      .Case<DraftOp, DraftSiblingsOp, DraftTopKOp, DraftNgramOp, ExpandOp,
            RerankOp, AcceptOp>([&](auto op) {
        request.append(op.getStatus(), evaluateOp(op, request));
      })
      .DefaultUnreachable("unknown step");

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
    if (port.value.getDefiningOp() != entry.step)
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

std::vector<Array> Interpreter::runOnArrays() const {
  Batch batch = startBatch();
  TypeSwitch<Operation *>(entry.step)
      .Case<TreeAttentionOp, AppendKVOp, CommitKVOp, TreeDeltaRuleOp,
            CommitStateOp, EmbedOp, PackRowsOp, RecordConfidenceOp>(
          [&](auto op) {
            for (auto [index, status] :
                 llvm::enumerate(batch.written.at(op.getStatus()).integers))
              status = evaluateOp(op, Request(values, index), batch);
          })
      .Case<ScheduleOp, TopConfidenceOp, CalibrateOp>(
          [&](auto op) { evaluateOp(op, values, batch); })
      .DefaultUnreachable("unknown step");
  if (isa<RecordConfidenceOp, TopConfidenceOp, CalibrateOp>(entry.step))
    for (auto &[value, array] : batch.written)
      for (double real : array.reals)
        array.tolerances.push_back(kTolerance * std::abs(real) + FLT_MIN);

  std::vector<Array> arrays;
  Block *body = entry.step->getBlock();
  for (Value result : body->getTerminator()->getOperands())
    arrays.push_back(std::move(batch.written.at(result)));
  for (Value argument : body->getArguments())
    if (isa<MemRefType>(argument.getType()))
      arrays.push_back(std::move(batch.written.at(argument)));
  return arrays;
}

std::vector<Array> Interpreter::runWhole() const {
  return TypeSwitch<Operation *, std::vector<Array>>(entry.step)
      .Case<PackOp, LinearOp, RMSNormOp, LayerNormOp, RotaryOp>(
          [&](auto op) { return std::vector{evaluateOp(op, values)}; })
      .Default([&](Operation *) { return runOnArrays(); });
}

static bool holdsReals(const EntryPoint::Argument &output) {
  return isa<FloatType>(getElementTypeOrSelf(output.type));
}

std::vector<Array> reference::evaluate(const EntryPoint &entry,
                                       const Inputs &inputs) {
  Interpreter interpreter(entry, inputs);
  if (!decidesTokens(entry))
    return interpreter.runWhole();
  std::vector<Array> arrays;
  arrays.reserve(entry.outputs.size());
  for (const EntryPoint::Argument &output : entry.outputs)
    arrays.push_back({inputs.getShape(output.type, output.dims), {}, {}});
  for (int64_t index : llvm::seq(inputs.extents.lookup(Extent::Batch))) {
    Outcome outcome = interpreter.run(index);
    for (auto [array, output, part] :
         llvm::zip_equal(arrays, entry.outputs, outcome.outputs)) {
      if (holdsReals(output))
        llvm::append_range(array.reals, part);
      else
        llvm::append_range(array.integers, part);
    }
  }
  return arrays;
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
