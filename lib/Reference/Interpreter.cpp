//===- Interpreter.cpp - The f64 reference interpreter --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Reference/Interpreter.h"

#include "NearTies.h"
#include "Rearrangement.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "spec/Dialect/Spec/Analysis/Flow.h"
#include "spec/Support/Limits.h"
#include "spec/library_format.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/FormatVariadic.h"

#include <random>

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;
using llvm::createStringError;
using llvm::Error;

std::optional<int64_t> Inputs::evaluate(const Size &size) const {
  return size
      .substitute([&](unsigned symbol) {
        return symbols.contains(symbol) ? Size(symbols.at(symbol))
                                        : Size::getSymbol(symbol);
      })
      .getConstant();
}

std::optional<StringRef> reference::findObstacle(const EntryPoint &entry) {
  std::optional<StringRef> obstacle;
  entry.function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<GroupOp>(op))
      obstacle =
          "it is one rank of a group; check the source without its shards";
    else if (isa<StepOpInterface>(op) && !isa<ReferenceInterface>(op))
      obstacle = "it has no definition of this op; an engine's op is defined "
                 "by that engine's own function";
    else if (isa<LogitProcessorOpInterface>(op) &&
             !isa<ProcessorReferenceInterface>(op))
      obstacle = "it has no definition of one of the logit processors";
    return obstacle ? WalkResult::interrupt() : WalkResult::advance();
  });
  return obstacle;
}

SmallVector<EntryPoint::Argument, 0>
reference::getOutputs(const EntryPoint &entry) {
  SmallVector<EntryPoint::Argument, 0> outputs(ArrayRef(entry.outputs));
  for (const EntryPoint::Argument &input : entry.inputs)
    if (input.isUpdated())
      outputs.push_back(input);
  return outputs;
}

/// Returns nothing for an overflow or a division by zero.
static std::optional<int64_t> computeOnHost(Operation *op, int64_t a,
                                            int64_t b) {
  using Number = std::optional<int64_t>;
  bool isDefined = b != 0 && (a != INT64_MIN || b != -1);
  return TypeSwitch<Operation *, Number>(op)
      .Case([&](arith::AddIOp) { return llvm::checkedAdd(a, b); })
      .Case([&](arith::SubIOp) { return llvm::checkedSub(a, b); })
      .Case([&](arith::MulIOp) { return llvm::checkedMul(a, b); })
      .Case(
          [&](arith::DivSIOp) { return isDefined ? Number(a / b) : Number(); })
      .Case(
          [&](arith::RemSIOp) { return isDefined ? Number(a % b) : Number(); })
      .Case([&](arith::MinSIOp) { return std::min(a, b); })
      .Case([&](arith::MaxSIOp) { return std::max(a, b); })
      .Case([&](arith::CmpIOp op) {
        return arith::applyCmpPredicate(op.getPredicate(), APInt(64, a),
                                        APInt(64, b));
      })
      .Default([&](Operation *) { return a; });
}

namespace {
class Interpreter {
public:
  Interpreter(const EntryPoint &entry, const Inputs &inputs,
              const RunOptions &options)
      : entry(entry), inputs(inputs), options(options),
        known{{}, inputs.symbols}, random((options.noise + 1) / 2) {}

  llvm::Expected<Run> run();

private:
  /// Values that stand for one memref share its array.
  using Shared = std::shared_ptr<Array>;

  void set(Value value, const Shared &array);
  void set(Value value, Array array) {
    set(value, std::make_shared<Array>(std::move(array)));
  }
  int64_t getInteger(Value value) const {
    return values.at(value)->integers.front();
  }
  SmallVector<int64_t> getShape(Value value) const;

  Error checkRequirements(Operation *op) const;
  Error runArithmetic(Operation *op);
  Error runStep(StepOpInterface step);
  void addNoise(Value value, Array &array);
  Error runLoop(scf::ForOp loop);
  Error run(Block &block);

  const EntryPoint &entry;
  const Inputs &inputs;
  const RunOptions &options;
  /// The inputs' symbols, and those computed since.
  Inputs known;
  std::mt19937_64 random;
  Environment values;
  DenseMap<Value, Shared> arrays;
  DenseMap<Value, std::vector<Shared>> lists;
  int64_t iterations = 0;
  Run outcome;
};
} // namespace

void Interpreter::set(Value value, const Shared &array) {
  values[value] = array.get();
  arrays.insert_or_assign(value, Shared(array));
  if (std::optional<unsigned> symbol = entry.sizes.findSymbol(value))
    known.symbols[*symbol] = getInteger(value);
}

SmallVector<int64_t> Interpreter::getShape(Value value) const {
  return llvm::map_to_vector(
      entry.sizes.getShape(value),
      [&](const Size &size) { return *known.evaluate(size); });
}

Error Interpreter::checkRequirements(Operation *op) const {
  for (const Requirement &requirement : entry.sizes.getRequirements(op)) {
    int64_t left = *known.evaluate(requirement.left);
    int64_t right = *known.evaluate(requirement.right);
    if (requirement.relation == Requirement::Equal ? left != right
                                                   : left > right)
      return createStringError(llvm::formatv(
          /*Validate=*/false, requirement.message.c_str(), left, right));
  }
  return Error::success();
}

Error Interpreter::runArithmetic(Operation *op) {
  Value result = op->getResult(0);
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    if (auto real = dyn_cast<FloatAttr>(constant.getValue()))
      set(result, Array{{}, {real.getValueAsDouble()}, {}});
    else
      set(result, Array{{},
                        {},
                        {cast<IntegerAttr>(constant.getValue())
                             .getValue()
                             .getSExtValue()}});
  } else if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    set(result,
        Array{{}, {}, {getShape(dim.getSource())[*dim.getConstantIndex()]}});
  } else if (isa<arith::SelectOp>(op)) {
    set(result,
        arrays.at(op->getOperand(getInteger(op->getOperand(0)) ? 1 : 2)));
  } else {
    std::optional<int64_t> number =
        computeOnHost(op, getInteger(op->getOperands().front()),
                      getInteger(op->getOperands().back()));
    if (!number ||
        (result.getType().isInteger(32) && !llvm::isInt<32>(*number)))
      return createStringError(describePlace(op) +
                               " overflows, or divides by zero");
    set(result, Array{{}, {}, {*number}});
  }
  return Error::success();
}

void Interpreter::addNoise(Value value, Array &array) {
  Type element = getElementTypeOrSelf(value);
  for (auto [real, tolerance] : llvm::zip(array.reals, array.tolerances))
    if (std::isfinite(tolerance))
      real = roundTo(
          real + (random() % 2 == options.noise % 2 ? tolerance : -tolerance),
          element);
}

Error Interpreter::runStep(StepOpInterface step) {
  ExtentSizes extents = entry.sizes.getExtents(step);
  int64_t count = *known.evaluate(extents.lookup_or(Extent::Batch, 1));
  Batch batch;
  batch.drafts = *known.evaluate(extents.lookup(Extent::Drafts));
  if (Error error = checkNumDrafts(step, batch.drafts))
    return error;
  for (Value operand : step->getOperands())
    if (isa<MemRefType>(operand.getType()))
      batch.written[operand] = *values.at(operand);
  for (Value result : step->getResults())
    batch.written[result] = makeArray(result.getType(), getShape(result));
  auto op = cast<ReferenceInterface>(*step);
  op.evaluate(values, batch);

  ++outcome.numSteps;
  if (op.decidesTokens() || !outcome.decidesTokens)
    outcome.batch = count;
  if (op.decidesTokens()) {
    outcome.decidesTokens = true;
    for (int64_t request : options.suspects)
      if (request < count && !outcome.nearTies.contains(request) &&
          isNearTie(op, values, batch, request))
        outcome.nearTies.insert(request);
    for (auto &[result, array] : batch.written)
      for (double real : array.reals)
        array.tolerances.push_back(kTolerance * (1 + std::abs(real)));
  }

  for (Value operand : step->getOperands())
    if (auto updated = batch.written.find(operand);
        updated != batch.written.end() &&
        hasEffect<MemoryEffects::Write>(step, operand))
      *arrays.at(operand) = updated->second;
  for (Value result : step->getResults()) {
    if (options.noise)
      addNoise(result, batch.written.at(result));
    set(result, std::move(batch.written.at(result)));
  }
  return Error::success();
}

Error Interpreter::runLoop(scf::ForOp loop) {
  auto share = [&](ValueRange all) {
    return llvm::map_to_vector(all, [&](Value own) { return arrays.at(own); });
  };
  auto setAll = [&](ValueRange all, ArrayRef<Shared> shared) {
    for (auto [value, array] : llvm::zip_equal(all, shared))
      set(value, array);
  };
  SmallVector<Shared> carried = share(loop.getInitArgs());
  int64_t step = getInteger(loop.getStep());
  for (std::optional<int64_t> counter = getInteger(loop.getLowerBound());
       counter && *counter < getInteger(loop.getUpperBound());
       counter = llvm::checkedAdd(*counter, step)) {
    if (step <= 0 || ++iterations > SPEC_MAX_ITERATIONS)
      return createStringError(describePlace(loop) + " repeats over " +
                               Twine(SPEC_MAX_ITERATIONS) + " times");
    set(loop.getInductionVar(), Array{{}, {}, {*counter}});
    setAll(loop.getRegionIterArgs(), carried);
    if (Error error = run(*loop.getBody()))
      return error;
    carried = share(loop.getYieldedValues());
  }
  setAll(loop.getResults(), carried);
  return Error::success();
}

Error Interpreter::run(Block &block) {
  for (Operation &op : block) {
    Error error = checkRequirements(&op);
    if (error)
      return error;
    if (isHostArithmetic(&op))
      error = runArithmetic(&op);
    else if (auto step = dyn_cast<StepOpInterface>(op))
      error = runStep(step);
    else if (auto loop = dyn_cast<scf::ForOp>(op))
      error = runLoop(loop);
    else if (auto pick = dyn_cast<ElementOp>(op))
      set(pick, lists.at(pick.getList())[getInteger(pick.getIndex())]);
    else if (isRearrangement(&op) || isa<AssumeDrawnOp>(op))
      set(op.getResult(0), rearrange(&op, values, getShape(op.getResult(0))));
    // The op that takes processed logits applies the processors.
    if (error)
      return error;
  }
  return Error::success();
}

llvm::Expected<Run> Interpreter::run() {
  Block &body = func::FuncOp(entry.function).front();
  for (auto [argument, array] :
       llvm::zip_equal(body.getArguments(), inputs.arrays)) {
    if (!isa<ListType>(argument.getType())) {
      set(argument, array);
      continue;
    }
    for (Array &element : unstack(array))
      lists[argument].push_back(std::make_shared<Array>(std::move(element)));
  }
  if (Error error = run(body))
    return error;

  for (Value result : body.getTerminator()->getOperands())
    outcome.outputs.push_back(*values.at(result));
  for (auto [argument, input] : llvm::zip(body.getArguments(), entry.inputs)) {
    if (!input.isUpdated())
      continue;
    outcome.outputs.push_back(
        input.listLength
            ? stack(llvm::map_to_vector(
                  lists.at(argument),
                  [](const Shared &own) -> const Array * { return own.get(); }))
            : *values.at(argument));
  }
  return std::move(outcome);
}

Error reference::checkNumDrafts(StepOpInterface step, int64_t drafts) {
  int64_t room = step.getDraftCapacity().value_or(kMaxDrafts);
  if (drafts < 0 || drafts > room)
    return createStringError("a request has 0 to " + Twine(room) +
                             " drafts, not " + Twine(drafts));
  return Error::success();
}

llvm::Expected<Run> reference::evaluate(const EntryPoint &entry,
                                        const Inputs &inputs,
                                        const RunOptions &options) {
  return Interpreter(entry, inputs, options).run();
}
