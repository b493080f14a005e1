//===- KernelSource.cpp - A function that becomes one kernel --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Spec/Analysis/KernelSource.h"

#include "spec/Dialect/Spec/Analysis/Flow.h"
#include "spec/library_format.h"

using namespace mlir;
using namespace mlir::spec;

bool spec::fusesProducer(OpOperand &operand) {
  auto user = dyn_cast<FusingOpInterface>(operand.getOwner());
  return user && !user.refuseProducer(operand);
}

/// Whether the kernel of another op of the function computes `op`.
static bool isAbsorbed(Operation *op) {
  if (!op->use_empty() && llvm::all_of(op->getUses(), fusesProducer))
    return true;
  return llvm::any_of(op->getOpOperands(), [](OpOperand &operand) {
    auto producer = operand.get().getDefiningOp<FusingOpInterface>();
    return producer && !fusesProducer(operand) &&
           !producer.refuseConsumer(operand);
  });
}

StepOpInterface KernelSource::findStep(func::FuncOp function) {
  auto steps =
      llvm::filter_to_vector(function.getOps<StepOpInterface>(),
                             [](Operation *op) { return !isAbsorbed(op); });
  return steps.size() == 1 ? steps.front() : StepOpInterface();
}

/// Returns the ports of all the ops, on the values that are in memory.
static SmallVector<Port> collectKernelPorts(func::FuncOp function) {
  SmallVector<Port> ports;
  for (Operation *step : function.getOps<StepOpInterface>())
    llvm::append_range(ports, collectPorts(step));
  for (auto op : function.getOps<ToMaximaOp>())
    for (Port &port : ports)
      if (port.value == op.getLogits())
        port.value = op.getMaxima();
  return ports;
}

static void constrain(KernelSource::Parameter &parameter, ArrayRef<Dim> dims) {
  Extent last = dims.back().extent;
  if (!parameter.extent || hasUnitStride(last))
    parameter.extent = last;
  unsigned denseDims = hasUnitStride(last);
  // A state is one block of memory.
  if (dims.size() > 1 && dims.end()[-2].extent == Extent::KeySize)
    denseDims = 2;
  parameter.denseDims = std::max(parameter.denseDims, denseDims);
  if (!isAlignedOnGPU(last))
    return;
  auto type = cast<ShapedType>(parameter.type);
  parameter.gpuAlignment = spec_row_alignment(
      type.getShape().back() * type.getElementTypeBitWidth() / 8);
}

static LogicalResult verifyIsOneKernel(func::FuncOp function) {
  constexpr StringRef kWayRound = "; run spec-to-commands on a whole program";
  if (!function.getBody().hasOneBlock() || !KernelSource::findStep(function))
    return function.emitError("a kernel holds one step op, and what fuses "
                              "with it")
           << kWayRound;
  for (Operation &op : function.front().without_terminator())
    if (!isa<StepOpInterface, ToMaximaOp>(op) && !isLazy(&op))
      return op.emitOpError("cannot be part of a kernel") << kWayRound;
  Operation *terminator = function.front().getTerminator();
  DenseSet<Value> returned;
  for (Value result : terminator->getOperands())
    if (!isa_and_present<StepOpInterface, ToMaximaOp>(result.getDefiningOp()) ||
        !returned.insert(result).second)
      return terminator->emitError("a kernel returns results of its step ops, "
                                   "each at most once")
             << kWayRound;
  return success();
}

FailureOr<KernelSource> KernelSource::analyze(func::FuncOp function) {
  if (failed(verifyIsOneKernel(function)))
    return failure();
  KernelSource kernel{function, findStep(function), {}};
  DenseMap<Value, unsigned> positions;
  auto add = [&](ValueRange values) {
    for (Value value : values) {
      positions[value] = kernel.parameters.size();
      kernel.parameters.push_back({getStorageType(value.getType())});
    }
  };
  add(function.getArguments());
  add(function.front().getTerminator()->getOperands());

  // The listed values of one type and shape are one list.
  std::map<std::pair<const void *, std::string>, SmallVector<unsigned>> lists;
  for (const Port &port : collectKernelPorts(function)) {
    auto found = positions.find(port.value);
    if (found == positions.end() && !port.dims.empty() &&
        port.value.getDefiningOp() &&
        port.value.getDefiningOp()->hasTrait<OpTrait::ConstantLike>())
      return emitError(port.value.getLoc())
             << "'" << port.name << "' must be an argument of the entry "
             << "point: a library holds no tensors";
    if (found == positions.end() || port.dims.empty())
      continue;
    constrain(kernel.parameters[found->second], port.dims);
    if (port.isListed)
      lists[{port.value.getType().getAsOpaquePointer(), formatDims(port.dims)}]
          .push_back(found->second);
  }
  for (const auto &[key, list] : lists) {
    unsigned first = *llvm::min_element(list);
    for (unsigned position : list)
      if (position != first)
        kernel.parameters[position].like = first;
  }

  for (const Dispatch::Temporary &temporary :
       Dispatch::describe(kernel.step, ExtentSizes()).temporaries)
    kernel.parameters.push_back(
        {temporary.type, /*extent=*/std::nullopt, /*denseDims=*/1});
  return kernel;
}

GroupOp spec::findGroup(func::FuncOp function) {
  auto ops = function.getOps<GroupOp>();
  return ops.empty() ? GroupOp() : *ops.begin();
}
