//===- Request.cpp - One request's view of the tensors --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Conversion/SpecToKernel/Request.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "spec/Dialect/Row/IR/Row.h"

using namespace mlir;
using namespace mlir::spec;

Request::Request(kernel::Builder &b, const IRMapping &buffers,
                 kernel::Launch &launch)
    : b(b), buffers(buffers), launch(launch),
      index(b.make<kernel::RequestOp>()) {}

static ArrayRef<int64_t> getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

static Type getRowType(Value tensor) {
  return RankedTensorType::get(getShape(tensor).back(),
                               getElementTypeOrSelf(tensor));
}

PackedRows Request::locatePackedRows(Value offsets, Expr maxDrafts,
                                     Expr capacity) {
  Expr first = read(offsets).toIndex(), end = read(offsets, 1).toIndex();
  Expr count = end - first, status = b.i32(SPEC_REQUEST_OK);
  for (Expr holds : {first >= 0, first <= end, end <= capacity,
                     count - 1 <= maxDrafts.toIndex()})
    status = require(status, holds, SPEC_REQUEST_BAD_ROW_OFFSETS);
  firstPackedRow = first;
  return {first, count, status};
}

Expr Request::pickBuffer(ValueRange values, Expr number) {
  auto choices = llvm::map_to_vector(
      values, [&](Value value) { return buffers.lookup(value); });
  return b.make<kernel::PickOp>(choices[0].getType(), number.toIndex(),
                                choices);
}

Expr Request::getSize(Value tensor, int64_t dim) {
  return b.make<memref::DimOp>(buffers.lookup(tensor), dim);
}

Expr Request::read(Value parameter, int64_t offset) {
  Value source = buffers.lookup(parameter);
  if (!isa<MemRefType>(source.getType()))
    return b.wrap(source);
  return b.load(source, index + offset);
}

Expr Request::readAt(Value tensor, ArrayRef<Expr> indices) {
  Exprs all{index};
  llvm::append_range(all, indices);
  return b.load(buffers.lookup(tensor), all);
}

Expr Request::readForDraft(Value tensor, Expr row) {
  if (getShape(tensor).size() == 2)
    return readAt(tensor, row - 1);
  return b.load(buffers.lookup(tensor), firstPackedRow + row);
}

SmallVector<Value> Request::locateRow(Value tensor, Expr row) {
  if (getShape(tensor).size() == 3)
    return {index, row, b.index(0)};
  return {firstPackedRow ? firstPackedRow + row : index, b.index(0)};
}

Expr Request::readRow(Value tensor, Expr row) {
  Value buffer = buffers.lookup(tensor);
  return b.make<row::LoadOp>(getRowType(buffer), buffer,
                             locateRow(tensor, row));
}

Expr Request::readRowAt(Value tensor, ArrayRef<Expr> indices) {
  Value buffer = buffers.lookup(tensor);
  SmallVector<Value> all = kernel::toValues(indices);
  all.push_back(b.index(0));
  return b.make<row::LoadOp>(getRowType(buffer), buffer, all);
}

Expr Request::readBits(Value tensor, Expr row, int64_t length) {
  return b.make<row::LoadBitsOp>(RankedTensorType::get(length, b.getI1Type()),
                                 buffers.lookup(tensor),
                                 locateRow(tensor, row));
}

Expr Request::readPerToken(Value tensor) {
  SmallVector<Value> indices{index, b.index(0)};
  return b.make<row::LoadOp>(
      getRowType(tensor), buffers.lookup(tensor),
      ArrayRef(indices).take_back(getShape(tensor).size()));
}

void Request::write(Value result, Expr value, ArrayRef<Expr> indices) {
  if (!isReturned(result))
    return;
  Exprs all{index};
  llvm::append_range(all, indices);
  b.store(value.to(getElementTypeOrSelf(result)), buffers.lookup(result), all);
}

Expr Request::allocate(MemRefType type) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfterValue(index);
  return b.make<kernel::WorkspaceOp>(type, launch.reserve(type));
}

Expr spec::isOk(Expr status) { return kernel::equal(status, SPEC_REQUEST_OK); }

Expr spec::require(Expr status, Expr holds, spec_request_status failure) {
  Expr failsNow = kernel::logicalNot(holds);
  return kernel::select(failsNow & isOk(status), failure, status);
}
