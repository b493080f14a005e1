//===- Append.cpp - Writes a tree's rows into the cache -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "RowSource.h"
#include "Runs.h"
#include "Slots.h"

#include <numeric>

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

static void lowerAppendKV(Request &request, AppendKVOp op, Tuner &tuner) {
  RunOptions options(tuner);
  RowSourceOptions sources(tuner);
  kernel::Builder &b = request.getBuilder();
  SlotOperands operands = op.getSlotOperands();
  operands.rows = findStoredRows(operands.rows);
  Slots slots(request, operands, request.getSize(operands.rows, 1));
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

  int64_t numHeads = operands.getNumHeads();
  auto locate = [&](Expr number) {
    auto [row, head] = kernel::divide(number, numHeads);
    return slots.locateRow(row, head);
  };
  Runs usual(operands.getHeadSize(), b.getF32Type(), options);
  int64_t perJob = std::max<int64_t>(1, options.jobItems / usual.getCount());

  auto write = [&](Expr first, Expr count) {
    JobRows heads{first, count, perJob, locate};
    RowReader keys = openRows(request, op.getKeys(), heads, sources);
    RowReader values = openRows(request, op.getValues(), heads, sources);
    Runs runs = usual.dividing(std::gcd(keys.period, values.period));
    tile::threads(count * runs.getCount(), [&](Expr item) {
      kernel::Division own = kernel::divide(item, runs.getCount());
      kernel::Division place = kernel::divide(first + own.quotient, numHeads);
      Expr run = own.remainder, head = place.remainder;
      Exprs to =
          slots.locate(slots.getContext() + place.quotient, head).indices;
      auto copy = [&](const RowReader &source, Value cache, Value scale) {
        Expr elements =
            source.read(own.quotient, run * runs.getLength(), runs.getLength());
        Expr divisor = scale ? readScale(request, scale, head) : Expr();
        runs.store(quantize(elements, divisor, getElementTypeOrSelf(cache)),
                   request.getBuffer(cache), to, run);
      };
      copy(keys, op.getKCache(), op.getKScale());
      copy(values, op.getVCache(), op.getVScale());
    });
  };
  shareRanges(numRows * numHeads, (*op.getDepth() + 1) * numHeads, perJob,
              check, write);
}

static const LowersToTiles<AppendKVOp, lowerAppendKV> kAppendKVLowering;
