//===- Flow.cpp - Follows values through a program ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Spec/Analysis/Flow.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::spec;

bool spec::isLazy(Operation *op) {
  return isa<LogitProcessorOpInterface, HistoryOp, GroupOp, FromMaximaOp,
             arith::ConstantOp>(op);
}

bool spec::isRearrangement(Operation *op) {
  return isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ConcatOp,
             tensor::EmptyOp, tensor::ExpandShapeOp, tensor::ExtractSliceOp,
             tensor::InsertSliceOp, ElementOp>(op);
}

llvm::SmallBitVector spec::getDroppedDims(Operation *slice) {
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(slice))
    return insert.getDroppedDims();
  return cast<tensor::ExtractSliceOp>(slice).getDroppedDims();
}

/// Returns the loop that carries `value`, and the position at which it does.
static std::pair<scf::ForOp, unsigned> findCarrier(Value value) {
  if (auto result = dyn_cast<OpResult>(value))
    return {dyn_cast<scf::ForOp>(result.getOwner()), result.getResultNumber()};
  auto argument = cast<BlockArgument>(value);
  if (argument.getArgNumber() == 0)
    return {};
  return {dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp()),
          argument.getArgNumber() - 1};
}

SmallVector<Value> spec::findSources(Value value) {
  SmallVector<Value> sources;
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t next = 0; next < reached.size();) {
    value = reached[next++];
    Operation *producer = value.getDefiningOp();
    if (auto [loop, index] = findCarrier(value); loop) {
      reached.insert(loop.getInitArgs()[index]);
      reached.insert(loop.getYieldedValues()[index]);
    } else if (producer && isRearrangement(producer)) {
      for (Value operand : producer->getOperands())
        if (!operand.getType().isIndex())
          reached.insert(operand);
    } else {
      sources.push_back(value);
    }
  }
  return sources;
}

SmallVector<Port> spec::collectPorts(Operation *step) {
  SmallVector<Port> ports;
  for (Port port : cast<PortsOpInterface>(step).getPorts()) {
    ProcessorChain chain(port.value);
    auto maxima = chain.raw.getDefiningOp<FromMaximaOp>();
    port.value = maxima ? maxima.getMaxima() : chain.raw;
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
