//===- Ports.cpp - Operands and results with symbolic shapes --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Spec/IR/Ports.h"

#include "OpSupport.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::spec;

namespace {
struct ExtentInfo {
  StringRef letter, meaning;
  int64_t limit;
  bool isStatic, hasUnitStride, isAlignedOnGPU;
};

/// The first port that gave an extent a static size.
struct Binding {
  const Port *port = nullptr;
  int64_t size = 0;
};
} // namespace

#include "spec/Dialect/Spec/IR/Extents.cpp.inc"

static const ExtentInfo &getInfo(Extent extent) {
  return kExtents[llvm::to_underlying(extent)];
}

StringRef spec::getLetter(Extent extent) { return getInfo(extent).letter; }
StringRef spec::getMeaning(Extent extent) { return getInfo(extent).meaning; }
int64_t spec::getLimit(Extent extent) { return getInfo(extent).limit; }
bool spec::isStatic(Extent extent) { return getInfo(extent).isStatic; }
bool spec::hasUnitStride(Extent extent) {
  return getInfo(extent).hasUnitStride;
}
bool spec::isAlignedOnGPU(Extent extent) {
  return getInfo(extent).isAlignedOnGPU;
}

namespace mlir::spec::detail {
using Shapes = SmallVector<Dims, 2>;

/// Adds a copy of `port` for each of `values`. The rank of `ranked`, or else of
/// the value, chooses a shape. If none fits, the verifier reports the first.
static void addPorts(SmallVectorImpl<Port> &ports, ValueRange values, Port port,
                     const Shapes &shapes, Value ranked) {
  for (Value value : values) {
    auto type = dyn_cast<ShapedType>((ranked ? ranked : value).getType());
    size_t rank = type && type.hasRank() ? type.getRank() : 0;
    const Dims *fitting = llvm::find_if(
        shapes, [&](const Dims &dims) { return dims.size() == rank; });
    port.value = value;
    port.dims = fitting == shapes.end() ? shapes.front() : *fitting;
    ports.push_back(port);
  }
}
} // namespace mlir::spec::detail

#include "spec/Dialect/Spec/IR/SpecPorts.cpp.inc"

std::string spec::formatDims(ArrayRef<Dim> dims) {
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::interleaveComma(dims, os, [&](Dim dim) {
    os << getLetter(dim.extent);
    if (dim.offset)
      os << (dim.offset > 0 ? "+" : "") << dim.offset;
  });
  return "[" + text + "]";
}

std::optional<int64_t> spec::getStaticNumDrafts(PortsOpInterface op) {
  for (const Port &port : op.getPorts()) {
    APInt constant;
    if (port.gives && matchPattern(port.value, m_ConstantInt(&constant)))
      return constant.getSExtValue();
    for (auto [index, dim] : llvm::enumerate(port.dims)) {
      int64_t size = detail::getSizeOrDynamic(port.value, index);
      if (dim.extent == Extent::Drafts && ShapedType::isStatic(size))
        return size - dim.offset;
    }
  }
  return std::nullopt;
}

static LogicalResult verifySize(Operation *op, const Port &port, Dim dim,
                                int64_t size) {
  if (isStatic(dim.extent) && (size < 1 || size > getLimit(dim.extent)))
    return op->emitOpError()
           << "needs a static " << getMeaning(dim.extent) << " from 1 to "
           << getLimit(dim.extent) << ", but '" << port.name << "' is "
           << port.value.getType();
  if (ShapedType::isStatic(size) && size < dim.offset)
    return op->emitOpError()
           << "expects '" << port.name << "' to be " << formatDims(port.dims)
           << ", but it is " << port.value.getType();
  return success();
}

/// Verifiers follow operands back through our ops, which must have no cycle.
static LogicalResult verifyOrder(Operation *op) {
  for (auto [index, operand] : llvm::enumerate(op->getOperands())) {
    auto producer = operand.getDefiningOp<PortsOpInterface>();
    if (producer && !spec::detail::isWrittenBefore(producer, op))
      return spec::detail::emitLateDefinition(op, "operand #" + Twine(index),
                                              operand);
    // MLIR verifies an op that is isolated from above after its users.
    if (auto late = operand.getDefiningOp<MapLogitsOp>();
        late && failed(late->getName().verifyInvariants(late)))
      return failure();
  }
  return success();
}

LogicalResult spec::detail::verifyPorts(Operation *op) {
  if (failed(verifyOrder(op)))
    return failure();
  SmallVector<Port> ports = cast<PortsOpInterface>(op).getPorts();
  llvm::SmallDenseMap<Extent, Binding> bindings;
  for (const Port &port : ports) {
    auto type = dyn_cast<ShapedType>(port.value.getType());
    if (!type)
      continue;
    if (type.getShape().size() != port.dims.size())
      return op->emitOpError()
             << "expects '" << port.name << "' to be " << formatDims(port.dims)
             << ", but it is " << type;

    for (auto [dim, size] : llvm::zip_equal(port.dims, type.getShape())) {
      if (failed(verifySize(op, port, dim, size)))
        return failure();
      if (ShapedType::isDynamic(size) || dim.extent == Extent::Width)
        continue;
      Binding here{&port, size - dim.offset};
      Binding first = bindings.try_emplace(dim.extent, here).first->second;
      if (first.size == here.size)
        continue;
      InFlightDiagnostic error = op->emitOpError();
      error << "has a " << getMeaning(dim.extent) << " of " << first.size
            << " in '" << first.port->name << "', but of " << here.size
            << " in '" << port.name << "'";
      error.attachNote(port.value.getLoc())
          << "'" << port.name << "', which must be " << formatDims(port.dims)
          << ", comes from here";
      return error;
    }
  }
  return success();
}
