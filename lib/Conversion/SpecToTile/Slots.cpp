//===- Slots.cpp - Where a request's rows and cache slots are -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Slots.h"

#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

Slots::Slots(Request &request, SlotOperands operands, Expr paddedRows)
    : b(request.getBuilder()), request(request), operands(operands),
      status(b.i32(SPEC_REQUEST_OK)) {
  if (!operands.rowOffsets) {
    numRows = paddedRows.toI32();
    return;
  }
  Expr capacity =
      operands.rows ? request.getSize(operands.rows, 0) : b.index(INT64_MAX);
  PackedRows rows = request.locatePackedRows(
      operands.rowOffsets, request.read(operands.maxDrafts), capacity);
  status = rows.status;
  firstRow = rows.first;
  numRows = select(isOk(status), rows.count.toI32(), 0);
}

Exprs Slots::locateRow(Expr row, ArrayRef<Expr> rest) const {
  Exprs indices = firstRow ? Exprs{firstRow + row.toIndex()}
                           : Exprs{request.getIndex(), row.toIndex()};
  indices.append(kernel::toIndices(rest));
  return indices;
}

Expr Slots::measure(Expr treeRows, Expr numSlots) {
  // No slot reaches this, so greater sizes need not be told apart, and their
  // products cannot overflow.
  constexpr int64_t kMany = INT32_MAX;
  Expr isSound = b.boolean(true), numPages = b.index(1), size = b.index(kMany);
  if (operands.cache) {
    size = kernel::minUnsigned(
        request.getSize(operands.cache, operands.getSlotDim()), kMany);
    if (operands.pageTable)
      numPages = request.getSize(operands.pageTable, 1);
    if (operands.pageIndices) {
      firstPage = request.read(operands.pageOffsets).toIndex();
      Expr end = request.read(operands.pageOffsets, 1).toIndex();
      isSound = kernel::isWithin(firstPage, 0, end);
      isSound = isSound & (end <= request.getSize(operands.pageIndices, 0));
      numPages = end - firstPage;
    }
  }
  Expr capacity = kernel::minUnsigned(numPages, kMany) * size, length;
  if (operands.contextLens) {
    length = request.read(operands.contextLens).toIndex();
  } else {
    Expr onLastPage = request.read(operands.lastPageLens).toIndex();
    isSound = isSound & kernel::isWithin(onLastPage, 1, size);
    length = capacity - size + onLastPage;
    length = length - treeRows.toIndex();
  }
  pageSize = size.toI32();
  context = length.toI32();
  isSound = isSound & kernel::isWithin(length, 0, kMaxContext);
  return isSound & (length + numSlots.toIndex() <= capacity);
}

Expr Slots::readPage(Expr number) const {
  if (operands.pageTable)
    return request.readAt(operands.pageTable, number.toIndex()).toIndex();
  return b
      .load(request.getBuffer(operands.pageIndices),
            firstPage + number.toIndex())
      .toIndex();
}

Expr Slots::isPage(Expr page) const {
  return kernel::isWithin(page, 0, request.getSize(operands.cache, 0) - 1);
}

tile::Place Slots::locate(Expr slot, Expr head) const {
  Expr exists = b.boolean(true), page = request.getIndex();
  if (isPaged()) {
    auto [number, onPage] = kernel::divide(slot, pageSize);
    page = readPage(number);
    exists = isPage(page);
    slot = onPage;
  }
  return {exists, kernel::toIndices(operands.isHND ? Exprs{page, head, slot}
                                                   : Exprs{page, slot, head})};
}

Expr Slots::lacksAny(Expr first, Expr end) const {
  if (!isPaged())
    return b.boolean(false);
  Expr firstNumber = first / pageSize;
  return tile::any((end - 1) / pageSize + 1 - firstNumber, [&](Expr i) {
    return logicalNot(isPage(readPage(firstNumber + i)));
  });
}

Expr spec::readScale(Request &request, Value scale, Expr head) {
  Expr source = request.getBuffer(scale);
  return isa<ShapedType>(scale.getType())
             ? request.getBuilder().load(source, head.toIndex())
             : source;
}

Expr spec::checkScale(Request &request, Expr status, Value scale) {
  if (!scale)
    return status;
  auto perHead = dyn_cast<ShapedType>(scale.getType());
  auto check = [&](Expr head, const Exprs &state) {
    Expr value = readScale(request, scale, head);
    return Exprs{require(state[0],
                         kernel::isWithin(value, FLT_TRUE_MIN, FLT_MAX),
                         SPEC_REQUEST_INVALID_PARAMETER)};
  };
  return request.getBuilder().repeat(perHead ? perHead.getDimSize(0) : 1,
                                     {status}, check)[0];
}
