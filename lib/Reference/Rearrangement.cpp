//===- Rearrangement.cpp - Slices, reshapes and concatenation -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Rearrangement.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

Array reference::makeArray(Type type, ArrayRef<int64_t> shape) {
  Array array{SmallVector<int64_t>(shape), {}, {}};
  if (isa<FloatType>(getElementTypeOrSelf(getStorageType(type))))
    array.reals.resize(llvm::product_of(shape));
  else
    array.integers.resize(llvm::product_of(shape));
  return array;
}

std::vector<Array> reference::unstack(const Array &list) {
  std::vector<Array> elements(list.shape.front());
  for (auto [index, element] : llvm::enumerate(elements)) {
    auto getPart = [&, index = index](const auto &all) {
      size_t size = all.size() / elements.size();
      return ArrayRef(all).slice(index * size, size).vec();
    };
    element = {SmallVector<int64_t>(ArrayRef(list.shape).drop_front()),
               getPart(list.reals), getPart(list.integers)};
  }
  return elements;
}

Array reference::stack(ArrayRef<const Array *> elements) {
  Array list{{static_cast<int64_t>(elements.size())}, {}, {}};
  llvm::append_range(list.shape, elements.front()->shape);
  for (const Array *element : elements) {
    llvm::append_range(list.reals, element->reals);
    llvm::append_range(list.integers, element->integers);
    llvm::append_range(list.tolerances, element->tolerances);
    list.tolerances.resize(list.reals.size() + list.integers.size());
  }
  return list;
}

static void copyElement(const Array &from, int64_t source, Array &to,
                        int64_t target) {
  if (from.reals.empty())
    to.integers[target] = from.integers[source];
  else
    to.reals[target] = from.reals[source];
  if (from.tolerances.empty() && to.tolerances.empty())
    return;
  to.tolerances.resize(llvm::product_of(to.shape));
  to.tolerances[target] = from.tolerances.empty() ? 0 : from.tolerances[source];
}

namespace {
/// A strided block of an array's elements.
struct Box {
  /// Returns the place in an array of `shape` of each element, in order.
  std::vector<int64_t> locateIn(ArrayRef<int64_t> shape) const {
    std::vector<int64_t> places{0};
    for (size_t dim : llvm::seq(shape.size())) {
      std::vector<int64_t> outer = std::exchange(places, {});
      for (int64_t place : outer)
        for (int64_t index : llvm::seq(sizes[dim]))
          places.push_back(place * shape[dim] + offsets[dim] +
                           index * steps[dim]);
    }
    return places;
  }

  SmallVector<int64_t> offsets, sizes, steps;
};
} // namespace

static Box getBox(OffsetSizeAndStrideOpInterface op,
                  const Environment &values) {
  auto read = [&](ArrayRef<OpFoldResult> all) {
    return llvm::map_to_vector(all, [&](OpFoldResult one) {
      if (auto value = dyn_cast<Value>(one))
        return values.at(value)->integers.front();
      return cast<IntegerAttr>(cast<Attribute>(one)).getInt();
    });
  };
  return {read(op.getMixedOffsets()), read(op.getMixedSizes()),
          read(op.getMixedStrides())};
}

static void insertInto(Array &whole, const Box &box, const Array &part) {
  for (auto [index, place] : llvm::enumerate(box.locateIn(whole.shape)))
    copyElement(part, index, whole, place);
}

Array reference::rearrange(Operation *op, const Environment &values,
                           ArrayRef<int64_t> shape) {
  Array result = makeArray(op->getResult(0).getType(), shape);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    const Array &whole = *values.at(slice.getSource());
    for (auto [index, place] :
         llvm::enumerate(getBox(slice, values).locateIn(whole.shape)))
      copyElement(whole, place, result, index);
  } else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op)) {
    result = *values.at(insert.getDest());
    insertInto(result, getBox(insert, values), *values.at(insert.getSource()));
  } else if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    Box box{SmallVector<int64_t>(shape.size(), 0),
            {},
            SmallVector<int64_t>(shape.size(), 1)};
    for (Value input : concat.getInputs()) {
      box.sizes = values.at(input)->shape;
      insertInto(result, box, *values.at(input));
      box.offsets[concat.getDim()] += box.sizes[concat.getDim()];
    }
  } else if (isa<tensor::EmptyOp>(op)) {
    result.tolerances.assign(llvm::product_of(shape), INFINITY);
  } else {
    result = *values.at(op->getOperand(0));
    result.shape.assign(shape);
  }
  return result;
}
