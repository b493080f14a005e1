//===- Append.cpp - Writes a tree's rows into the cache -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Runs.h"
#include "Slots.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

/// Returns `elements` as a cache of `stored` holds them. `scale` may be null.
static Expr quantize(Expr elements, Expr scale, Type stored) {
  if (!scale && elements.getElementType() == stored)
    return elements;
  elements = elements.toF32();
  if (scale)
    elements = elements / scale;
  // FP8 has no infinity, and would overflow to NaN.
  if (auto fp8 = dyn_cast<Float8E4M3FNType>(stored)) {
    double most =
        APFloat::getLargest(fp8.getFloatSemantics()).convertToDouble();
    elements = select(elements > most, most, elements);
    elements = select(elements < -most, -most, elements);
  }
  return elements.to(stored);
}

void spec::buildProgram(Request &request, AppendKVOp op,
                        const TileOptions &options) {
  kernel::Builder &b = request.getBuilder();
  SlotOperands operands = op.getSlotOperands();
  Slots slots(request, operands, request.getSize(op.getKeys(), 1));
  Expr numRows = slots.getNumRows(), status = slots.getStatus();
  status = checkScale(request, status, op.getKScale());
  status = checkScale(request, status, op.getVScale());
  status =
      require(status, slots.measure(numRows, numRows), SPEC_REQUEST_BAD_LENGTH);
  status = select(numRows > 0, status, slots.getStatus());

  // Each job checks every page, so that a request changes all or nothing.
  auto check = [&](Expr job) {
    auto checkPages = [&] {
      Expr first = slots.getContext();
      return require(status, logicalNot(slots.lacksAny(first, first + numRows)),
                     SPEC_REQUEST_BAD_PAGE);
    };
    Expr hasRows = numRows > 0;
    Expr verdict = kernel::branch(hasRows & isOk(status), checkPages, status);
    b.when(kernel::equal(job, 0),
           [&] { request.write(op.getStatus(), verdict); });
    return isOk(verdict);
  };

  Runs runs(operands.getHeadSize(), b.getF32Type(), options);
  int64_t numHeads = operands.getNumHeads();
  auto write = [&](Expr item) {
    auto [rowAndHead, run] = kernel::divide(item, runs.getCount());
    auto [row, head] = kernel::divide(rowAndHead, numHeads);
    Exprs from = slots.locateRow(row, head);
    Exprs to = slots.locate(slots.getContext() + row, head).indices;
    for (auto [source, cache, scale] :
         {std::tuple<Value, Value, Value>{op.getKeys(), op.getKCache(),
                                          op.getKScale()},
          std::tuple<Value, Value, Value>{op.getValues(), op.getVCache(),
                                          op.getVScale()}}) {
      Expr elements = runs.load(request.getBuffer(source), from, run);
      Expr divisor = scale ? readScale(request, scale, head) : Expr();
      runs.store(quantize(elements, divisor, getElementTypeOrSelf(cache)),
                 request.getBuffer(cache), to, run);
    }
  };
  int64_t perRow = numHeads * runs.getCount();
  shareItems(numRows * perRow, (*op.getDepth() + 1) * perRow, options.jobItems,
             check, write);
}
