//===- Request.cpp - One request's operands and results -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Request.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

template <typename T>
static ArrayRef<T> getPart(const std::vector<T> &elements,
                           ArrayRef<int64_t> shape, int64_t request) {
  if (shape.empty())
    return elements;
  int64_t size = llvm::product_of(shape.drop_front());
  return ArrayRef(elements).slice(request * size, size);
}

ArrayRef<int64_t> Request::getIntegers(Value operand) const {
  return getPart(get(operand).integers, getShape(operand), index);
}

ArrayRef<double> Request::getReals(Value operand) const {
  return getPart(get(operand).reals, getShape(operand), index);
}

double Request::getNumber(Value operand) const {
  return get(operand).reals.empty() ? static_cast<double>(getInteger(operand))
                                    : getReals(operand)[0];
}

std::optional<Span> Request::findSpan(Value offsets, int64_t total,
                                      int64_t maxSize) const {
  int64_t first = get(offsets).integers[index];
  int64_t end = get(offsets).integers[index + 1];
  if (first < 0 || end < first || end > total || end - first > maxSize)
    return std::nullopt;
  return Span{first, end - first};
}

SmallVector<int64_t> Request::getRowIndices(int64_t rank, int64_t row) const {
  if (rank == 3)
    return {index, row};
  return {firstPackedRow ? *firstPackedRow + row : index};
}

int64_t Request::locateRow(Value operand, int64_t row) const {
  ArrayRef<int64_t> shape = getShape(operand);
  int64_t place = 0;
  for (auto [own, size] :
       llvm::zip(getRowIndices(shape.size(), row), shape.drop_front()))
    place = (place + own) * size;
  return place;
}

Row Request::getRealRow(Value operand, int64_t row) const {
  const Array &array = get(operand);
  int64_t first = locateRow(operand, row);
  Row reals;
  for (int64_t i : llvm::seq(first, first + array.shape.back()))
    reals.push_back(
        {array.reals[i], array.tolerances.empty() ? 0 : array.tolerances[i]});
  return reals;
}

ArrayRef<int64_t> Request::getIntegerRow(Value operand, int64_t row) const {
  return ArrayRef(get(operand).integers)
      .slice(locateRow(operand, row), getShape(operand).back());
}

int64_t Request::locateDraft(Value operand, int64_t draft) const {
  ArrayRef<int64_t> shape = getShape(operand);
  return shape.size() == 2 ? index * shape[1] + draft
                           : *firstPackedRow + draft + 1;
}

std::vector<double> Request::getResult(Value result, int64_t size) const {
  Result written = results.lookup(result);
  written.values.resize(size, written.padding);
  return written.values;
}
