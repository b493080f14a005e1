//===- EntryPoint.cpp - The signature of an entry point -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Spec/IR/EntryPoint.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "spec/Dialect/Spec/IR/Spec.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::spec;

/// Names reach C headers, symbol tables and PTX.
static bool isIdentifier(StringRef name) {
  return !name.empty() && !llvm::isDigit(name.front()) &&
         llvm::all_of(name,
                      [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

static bool isHead(Operation *op) {
  return isa<LinearOp>(op) && !op->use_empty() &&
         llvm::all_of(op->getUsers(), llvm::IsaPred<PortsOpInterface>);
}

static FailureOr<Operation *> findStep(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("an entry point needs a body of one block");
  Operation *found = nullptr;
  for (Operation &op : function.front().without_terminator()) {
    // G3
    if (isa<GroupOp>(op) && &op != findGroup(function))
      return op.emitOpError("is a second group, but an entry point has one");
    if (isa<LogitProcessorOpInterface, HistoryOp, GroupOp, arith::ConstantOp>(
            op) ||
        isHead(&op))
      continue;
    if (!isa<StepOpInterface>(op))
      return op.emitOpError("cannot be part of an entry point, which holds "
                            "only spec ops and constants");
    if (found) {
      InFlightDiagnostic error =
          op.emitOpError("needs an entry point of its own: each has one draft, "
                         "accept, cache, linear or scheduling op");
      error.attachNote(found->getLoc()) << "this one came first";
      return error;
    }
    found = &op;
  }
  if (!found)
    return function.emitError(
        "an entry point needs a draft, accept, cache, linear or scheduling op");
  return found;
}

/// Returns the ports of `step` and of the processors that feed it, with
/// raw logits in place of processed ones.
static SmallVector<Port> collectPorts(Operation *step) {
  SmallVector<Port> ports;
  for (Port port : cast<PortsOpInterface>(step).getPorts()) {
    ProcessorChain chain(port.value);
    port.value = chain.raw;
    ports.push_back(port);
    for (LogitProcessorOpInterface processor : chain.processors) {
      llvm::append_range(ports, processor.getPorts());
      for (Value operand : processor->getOperands())
        if (isa<HistoryType, GroupType>(operand.getType()))
          if (auto source = operand.getDefiningOp<PortsOpInterface>())
            llvm::append_range(ports, source.getPorts());
    }
  }
  return ports;
}

/// Returns the linear op whose result is logits in `ports`, or null, and adds
/// the ports of its operands.
static FailureOr<LinearOp> addHead(func::FuncOp function,
                                   SmallVector<Port> &ports) {
  LinearOp head;
  for (LinearOp op : function.getOps<LinearOp>()) {
    if (op.getArgmax() && !op.feedsArgMax())
      return op.emitOpError("has argmax, but more of its result matters");
    if (!isHead(op)) {
      if (op.getType().getRank() != 2)
        return op.emitOpError(
            "needs an 'x' of [B, in], unless it gives logits");
      continue;
    }
    auto isResult = [&](const Port &port) { return port.value == op.getY(); };
    Port *logits = llvm::find_if(ports, isResult);
    if (head || llvm::count_if(ports, isResult) != 1 ||
        logits->dims.back().extent != Extent::Vocabulary ||
        !logits->name.ends_with("logits"))
      return op.emitOpError("needs an entry point of its own: one linear op "
                            "may give a draft or accept op its logits");
    head = op;
    SmallVector<Port> own = op.getPorts();
    own.pop_back();
    // Its rows are laid out as the logits' are.
    llvm::copy(ArrayRef(logits->dims).drop_back(), own.front().dims.begin());
    ports.append(own);
  }
  return head;
}

static bool haveSameDims(const Port &a, const Port &b) {
  return formatDims(a.dims) == formatDims(b.dims);
}

namespace {
/// Matches a function's arguments and results with ports.
class SignatureBuilder {
public:
  explicit SignatureBuilder(ArrayRef<Port> ports) : ports(ports) {}

  LogicalResult verifySources() const {
    for (const Port &port : ports)
      if (port.value.getDefiningOp<arith::ConstantOp>() && !port.dims.empty())
        return emitError(port.value.getLoc())
               << "'" << port.name << "' must be an argument of the entry "
               << "point: only scalars may be constants";
    return success();
  }

  FailureOr<EntryPoint::Argument> describe(Value value, StringAttr chosenName) {
    const Port *first = nullptr;
    for (const Port &port : ports) {
      if (port.value != value)
        continue;
      if (first && !haveSameDims(*first, port))
        return emitError(value.getLoc())
               << "one argument cannot be both '" << first->name << "' "
               << formatDims(first->dims) << " and '" << port.name << "' "
               << formatDims(port.dims);
      first = first ? first : &port;
    }
    if (!first)
      return emitError(value.getLoc(), "this argument of the entry point never "
                                       "reaches the op that it returns from");

    std::string name = (chosenName ? chosenName.strref() : first->name).str();
    if (chosenName && (!isIdentifier(name) || names.contains(name)))
      return emitError(value.getLoc(), "spec.name ")
             << chosenName << " must be a C identifier that is not in use";
    for (int suffix = 2; !names.insert(name).second; ++suffix)
      name = (first->name + "_" + Twine(suffix)).str();
    bool holdsTokens = first->name.ends_with("tokens");
    std::optional<unsigned> like;
    if (first->isListed) {
      auto [head, isFirst] = listHeads.try_emplace(
          first->name, cast<BlockArgument>(value).getArgNumber());
      if (!isFirst)
        like = head->second;
    }
    auto packed = dyn_cast<PackedType>(value.getType());
    return EntryPoint::Argument{
        name,
        packed ? packed.getStorageType() : value.getType(),
        first->dims,
        first->gives,
        holdsTokens ? getDeclaredOrigin(value) : DrawnAttr(),
        like,
        packed};
  }

private:
  SmallVector<Port> ports;
  llvm::StringSet<> names;
  /// The first argument of each list, by its port's name.
  llvm::StringMap<unsigned> listHeads;
};
} // namespace

/// Silence must not pass the check that a wrong answer would fail.
static LogicalResult verifyOriginIsKnown(Operation *step) {
  auto accept = dyn_cast<AcceptOp>(step);
  if (!accept || !accept.readsDraftLaw() || accept.getLossy() ||
      !findOrigins(accept.getDraftsMutable()).empty())
    return success();
  InFlightDiagnostic error = accept.emitOpError("is lossless under the ");
  error << stringifyRule(accept.getRule())
        << " rule only for some drafts, so it must know how they were drawn";
  error.attachNote(accept.getDrafts().getLoc())
      << "give this argument an attribute such as {spec.drawn = "
         "#spec.drawn<sampled>}";
  return error;
}

static EntryPoint::Argument describeTemporary(SignatureBuilder &builder,
                                              LinearOp head) {
  EntryPoint::Argument logits = *builder.describe(head.getY(), {});
  if (head.getArgmax()) {
    SmallVector<int64_t> shape(head.getType().getShape());
    shape.back() = 2 * head.getWeight().getType().getNumPanels();
    logits.type =
        RankedTensorType::get(shape, IntegerType::get(head.getContext(), 32));
  }
  return logits;
}

static EntryPoint::Argument describeKeys(MLIRContext *context) {
  EntryPoint::Argument keys;
  keys.name = "keys";
  keys.type = RankedTensorType::get({2, ShapedType::kDynamic},
                                    IntegerType::get(context, 64));
  keys.dims = {{Extent::Numbers}, {Extent::Slots}};
  return keys;
}

FailureOr<EntryPoint> EntryPoint::analyze(func::FuncOp function) {
  if (!isIdentifier(function.getName()))
    return function.emitError("an entry point's name must be a C identifier");
  FailureOr<Operation *> step = findStep(function);
  if (failed(step))
    return failure();
  SmallVector<Port> ports = collectPorts(*step);
  FailureOr<LinearOp> head = addHead(function, ports);
  if (failed(head))
    return failure();
  SignatureBuilder builder(ports);
  if (failed(builder.verifySources()) || failed(verifyOriginIsKnown(*step)))
    return failure();

  EntryPoint entry{function, *step, *head, {}, {}, {}};
  for (BlockArgument argument : function.getArguments()) {
    auto name = function.getArgAttrOfType<StringAttr>(
        argument.getArgNumber(), SpecDialect::NameAttrHelper::getNameStr());
    FailureOr<Argument> input = builder.describe(argument, name);
    if (failed(input))
      return failure();
    entry.inputs.push_back(*input);
  }

  Operation *terminator = function.front().getTerminator();
  if (terminator->getNumOperands() == 0)
    return terminator->emitError("an entry point must return a result");
  DenseSet<Value> returned;
  for (Value result : terminator->getOperands()) {
    if (result.getDefiningOp() != *step || !returned.insert(result).second)
      return terminator->emitError(
          "an entry point returns results of its "
          "draft, accept, cache, linear or scheduling op, each at most once");
    FailureOr<Argument> output = builder.describe(result, /*chosenName=*/{});
    if (failed(output))
      return failure();
    entry.outputs.push_back(*output);
  }
  if (entry.head)
    entry.temporaries.push_back(describeTemporary(builder, entry.head));
  if (isa<ScheduleOp>(entry.step))
    entry.temporaries.push_back(describeKeys(function.getContext()));
  return entry;
}

LinearOp spec::findLinear(func::FuncOp function) {
  auto ops = function.getOps<LinearOp>();
  return ops.empty() ? LinearOp() : *ops.begin();
}

GroupOp spec::findGroup(func::FuncOp function) {
  auto ops = function.getOps<GroupOp>();
  return ops.empty() ? GroupOp() : *ops.begin();
}
