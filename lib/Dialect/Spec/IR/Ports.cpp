//===- Ports.cpp - Operands and results with symbolic shapes --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Spec/IR/Ports.h"

#include "OpSupport.h"
#include "mlir/IR/Matchers.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;

namespace {
struct ExtentName {
  StringRef letter;
  StringRef meaning;
};

/// The first port that gave an extent a static size.
struct Binding {
  const Port *port = nullptr;
  int64_t size = 0;
};
} // namespace

static ExtentName getName(Extent extent) {
  switch (extent) {
  case Extent::Batch:
  case Extent::Sequences:
    return {"B", "batch size"};
  case Extent::Drafts:
    return {"N", "number of drafts"};
  case Extent::Rows:
    return {"T", "number of packed rows"};
  case Extent::History:
    return {"H", "history length"};
  case Extent::Stops:
    return {"S", "number of stop tokens"};
  case Extent::Pages:
    return {"pages", "number of pages"};
  case Extent::PageSize:
    return {"page_size", "page size"};
  case Extent::TableWidth:
    return {"P", "page table width"};
  case Extent::PageIndices:
    return {"I", "number of page indices"};
  case Extent::Links:
    return {"L", "number of parents"};
  case Extent::Budgets:
    return {"K", "greatest budget"};
  case Extent::Slots:
    return {"slots", "number of slots"};
  case Extent::States:
    return {"states", "number of states"};
  case Extent::Records:
    return {"R", "number of records"};
  case Extent::Journal:
    return {"I", "journal length"};
  case Extent::Vocabulary:
    return {"V", "vocabulary size"};
  case Extent::Words:
    return {"W", "number of mask words"};
  case Extent::Children:
    return {"K", "number of children"};
  case Extent::Frontier:
    return {"F", "frontier size"};
  case Extent::Candidates:
    return {"C", "number of candidates"};
  case Extent::Kept:
    return {"M", "number of kept nodes"};
  case Extent::QueryHeads:
    return {"Hq", "number of query heads"};
  case Extent::KVHeads:
    return {"Hkv", "number of KV heads"};
  case Extent::HeadSize:
    return {"D", "head size"};
  case Extent::Width:
    return {"X", "row width"};
  case Extent::Inputs:
    return {"in", "number of inputs"};
  case Extent::Outputs:
    return {"out", "number of outputs"};
  case Extent::Panels:
    return {"panels", "number of panels"};
  case Extent::PanelWords:
    return {"words", "panel size"};
  case Extent::Bins:
    return {"bins", "number of bins"};
  case Extent::Numbers:
    return {"n", "number of elements"};
  case Extent::Lines:
    return {"rows", "number of rows"};
  case Extent::Columns:
    return {"columns", "number of columns"};
  case Extent::ValueHeads:
    return {"Hv", "number of value heads"};
  case Extent::KeySize:
    return {"Dk", "key size"};
  case Extent::ValueSize:
    return {"Dv", "value size"};
  case Extent::Channels:
    return {"C", "number of channels"};
  case Extent::Taps:
    return {"W", "convolution width"};
  case Extent::RecordSize:
    return {"record", "record size"};
  }
  llvm_unreachable("unknown extent");
}

std::string spec::formatDims(ArrayRef<Dim> dims) {
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::interleaveComma(dims, os, [&](Dim dim) {
    os << getName(dim.extent).letter;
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
  if (isStatic(dim.extent) && (size < 1 || size > kMaxVocabulary))
    return op->emitOpError() << "needs a static " << getName(dim.extent).meaning
                             << " from 1 to " << kMaxVocabulary << ", but '"
                             << port.name << "' is " << port.value.getType();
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
      error << "has a " << getName(dim.extent).meaning << " of " << first.size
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
