//===- Views.cpp - Tensors as parts of buffers ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Views.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "spec/Dialect/Command/IR/Command.h"

using namespace mlir;
using namespace mlir::spec;

//===----------------------------------------------------------------------===//
// View
//===----------------------------------------------------------------------===//

View View::getDense(Value buffer, Type element, const Shape &sizes,
                    const Size &rowLength) {
  Shape strides(sizes.size(), 1);
  for (size_t dim = sizes.size() - 1; dim > 0; --dim)
    strides[dim - 1] =
        dim + 1 == sizes.size() ? rowLength : strides[dim] * sizes[dim];
  return {buffer, element, /*offset=*/0, sizes, strides};
}

bool View::isAt(const View &other) const {
  return buffer == other.buffer && offset == other.offset &&
         llvm::all_of(llvm::seq(sizes.size()), [&](size_t dim) {
           return sizes[dim] == 1 || strides[dim] == other.strides[dim];
         });
}

View View::slice(size_t dim, const Size &first, const Size &count,
                 int64_t step) const {
  View part = *this;
  part.offset = offset + first * strides[dim];
  part.sizes[dim] = count;
  part.strides[dim] = strides[dim] * step;
  return part;
}

View View::expand(ArrayRef<ReassociationIndices> groups,
                  const Shape &shape) const {
  View expanded{buffer, element, offset, shape, Shape(shape.size())};
  for (auto [group, whole] : llvm::zip_equal(groups, strides)) {
    Size stride = whole;
    for (int64_t dim : llvm::reverse(group)) {
      expanded.strides[dim] = stride;
      stride = stride * shape[dim];
    }
  }
  return expanded;
}

View View::collapse(ArrayRef<ReassociationIndices> groups,
                    SmallVectorImpl<std::pair<Size, Size>> &conditions) const {
  View collapsed{buffer, element, offset, {}, {}};
  for (const ReassociationIndices &group : groups) {
    Size size = 1, stride = strides[group.back()];
    for (int64_t dim : llvm::reverse(group)) {
      if (sizes[dim] == 1)
        continue;
      if (size == 1)
        stride = strides[dim];
      if (strides[dim] != stride * size)
        conditions.emplace_back(strides[dim], stride * size);
      size = size * sizes[dim];
    }
    collapsed.sizes.push_back(size);
    collapsed.strides.push_back(stride);
  }
  return collapsed;
}

//===----------------------------------------------------------------------===//
// ViewBuilder
//===----------------------------------------------------------------------===//

ViewBuilder::ViewBuilder(Location loc, Block *program, const Sizes &sizes)
    : ImplicitLocOpBuilder(loc, program, program->end()), program(program),
      sizes(sizes), values(sizes.getSymbols().size()) {
  for (unsigned symbol : llvm::seq(values.size()))
    usualValues.push_back(Size::getSymbol(symbol));
}

Size ViewBuilder::addLayoutSymbol(Value value, const Size &usual) {
  values.push_back(value);
  usualValues.push_back(usual);
  return Size::getSymbol(values.size() - 1);
}

Size ViewBuilder::getUsual(const Size &size) const {
  return size.substitute([&](unsigned symbol) { return usualValues[symbol]; });
}

View ViewBuilder::getUsual(View view) const {
  view.offset = getUsual(view.offset);
  for (Size &stride : view.strides)
    stride = getUsual(stride);
  return view;
}

bool ViewBuilder::variesInLoop(const Size &size) const {
  return size.hasSymbol([&](unsigned symbol) {
    Value computed = sizes.getSymbols()[symbol].computed;
    return computed &&
           isa<scf::ForOp>(computed.getParentBlock()->getParentOp());
  });
}

Value ViewBuilder::getIndex(int64_t constant) {
  // No size is near the two keys that a map reserves.
  Value &known = constants[constant];
  if (!known) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(program);
    known = arith::ConstantIndexOp::create(*this, constant);
  }
  return known;
}

Value ViewBuilder::build(const Size &size) {
  Value sum;
  // The constant comes first, and is added last.
  for (const auto &[factors, coefficient] : llvm::reverse(size.getTerms())) {
    Value term;
    for (unsigned symbol : factors)
      term = term ? arith::MulIOp::create(*this, term, values[symbol])
                  : values[symbol];
    if (!term)
      term = getIndex(coefficient);
    else if (coefficient != 1)
      term = arith::MulIOp::create(*this, term, getIndex(coefficient));
    sum = sum ? arith::AddIOp::create(*this, sum, term) : term;
  }
  return sum ? sum : getIndex(0);
}

Value ViewBuilder::build(const View &view) {
  auto buildAll = [&](const Shape &shape) {
    return llvm::map_to_vector(shape, [&](const Size &s) { return build(s); });
  };
  Value offset = build(view.offset * view.getElementBytes());
  SmallVector<Value> shape = buildAll(view.sizes);
  return command::ViewOp::create(*this, view.buffer, offset, shape,
                                 buildAll(view.strides));
}

void ViewBuilder::require(const Requirement &requirement) {
  Value left = build(requirement.left);
  command::RequireOp::create(*this, left, build(requirement.right),
                             requirement.message,
                             requirement.relation == Requirement::AtMost);
}

View ViewBuilder::viewArgument(Value buffer, Type element, const Shape &shape) {
  View view = View::getDense(buffer, element, shape, shape.back());
  auto op = command::StridesOp::create(
      *this, SmallVector<Type>(shape.size(), getIndexType()), buffer);
  for (auto [stride, value] : llvm::zip_equal(view.strides, op.getStrides()))
    stride = addLayoutSymbol(value, stride);
  return view;
}

View ViewBuilder::layOutTemporary(Value buffer, Type element,
                                  const Shape &shape) const {
  // Padding a shorter row would cost a reshape more than it saves a sweep.
  constexpr int64_t kSectorBytes = 32, kLongRowBytes = 1024;
  int64_t bytes = element.getIntOrFloatBitWidth() / 8;
  int64_t length = shape.back().getConstant().value_or(0);
  bool isPadded = shape.size() > 1 && length >= kLongRowBytes / bytes;
  return View::getDense(buffer, element, shape,
                        isPadded
                            ? Size(llvm::alignTo(length, kSectorBytes / bytes))
                            : shape.back());
}

View ViewBuilder::allocate(Type element, const Shape &shape, bool isDense) {
  View view = isDense ? View::getDense({}, element, shape, shape.back())
                      : layOutTemporary({}, element, shape);
  Value bytes;
  {
    InsertionGuard guard(*this);
    setInsertionPoint(prologueEnd);
    bytes = build(view.strides[0] * shape[0] * view.getElementBytes());
  }
  view.buffer = command::AllocOp::create(*this, bytes);
  return view;
}

bool ViewBuilder::suits(const View &view,
                        const KernelSource::Parameter &parameter) const {
  View usual = getUsual(view);
  auto isAligned = [&](const Size &elements) {
    return (elements * view.getElementBytes())
        .isMultipleOf(parameter.gpuAlignment);
  };
  Size dense = 1;
  for (size_t back : llvm::seq(view.sizes.size())) {
    size_t dim = view.sizes.size() - 1 - back;
    if (view.sizes[dim] == 1)
      continue;
    if ((back < parameter.denseDims && usual.strides[dim] != dense) ||
        (back != 0 && !isAligned(usual.strides[dim])))
      return false;
    dense = dense * view.sizes[dim];
  }
  return isAligned(usual.offset);
}
