//===- AttentionMerge.cpp - Joins the strands of each row -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Attention.h"
#include "Runs.h"

#include <cmath>

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

namespace {
struct Merged {
  auto tie() { return std::tie(output, lse); }

  Expr output, lse;
};
} // namespace

/// Returns one run of the output of a row's query head.
static Merged merge(Attention &attention, const Runs &runs, Expr row,
                    Expr queryHead, Expr run) {
  kernel::Builder &b = attention.b;
  const AttentionTiling &tiling = attention.tiling;
  TreeAttentionOp op = attention.op;
  kernel::Division headAndMember = kernel::divide(queryHead, tiling.group);
  Expr head = headAndMember.quotient;
  Expr queryRow = row * tiling.group + headAndMember.remainder;

  // The strands and their order follow from the row's own position.
  Expr node = attention.tree.getFirstQuery() + row;
  Expr position = attention.slots.getContext() + attention.tree.getDepth(node);
  Expr first = attention.getWindowStart(position) / tiling.getSegmentSize();
  Expr count =
      kernel::minUnsigned(position / tiling.getSegmentSize() - first + 1,
                          tiling.strands)
          .toIndex();
  auto locate = [&](Expr i) {
    Expr strand = kernel::divide(first + i.toI32(), tiling.strands).remainder;
    return kernel::toIndices({head, strand, queryRow});
  };
  auto readColumn = [&](Expr buffer, Exprs indices) {
    indices.push_back(b.index(0));
    return b.load(buffer, indices);
  };

  Expr sink = op.getSinks() ? b.load(attention.request.getBuffer(op.getSinks()),
                                     queryHead.toIndex())
                                  .toF32()
                            : b.f32(-kernel::kInfinity);
  Expr peak = b.repeat(
      count, {kernel::max(sink, kNoPeak)}, [&](Expr i, const Exprs &state) {
        return Exprs{
            kernel::max(readColumn(attention.peaks, locate(i)), state[0])};
      })[0];
  auto add = [&](Expr i, const Exprs &state) {
    Exprs place = locate(i);
    Expr weight = kernel::mass(readColumn(attention.peaks, place), peak);
    return Exprs{
        kernel::fma(readColumn(attention.totals, place), weight, state[0]),
        kernel::fma(runs.load(attention.sums, place, run), weight, state[1])};
  };
  Exprs found = b.repeat(
      count,
      {kernel::mass(sink, peak), b.constant(runs.getType(b.getF32Type()), 0.0)},
      add);

  Expr total = found[0], seesNothing = kernel::equal(total, 0.0);
  Expr output = found[1] / select(seesNothing, 1.0, total);
  if (op.getVScale())
    output = output * readScale(attention.request, op.getVScale(), head);
  return {output,
          select(seesNothing, -kernel::kInfinity, peak + kernel::log(total))};
}

static Runs getRuns(Attention &attention) {
  return {attention.tiling.headSize, attention.b.getF32Type(),
          attention.options};
}

/// Returns the request's status, which one of the jobs also writes.
static Expr takeStatus(Attention &attention, Value statusBuffer, Expr writes) {
  kernel::Builder &b = attention.b;
  Expr status = b.load(statusBuffer, b.index(0));
  b.when(writes,
         [&] { attention.request.write(attention.op.getStatus(), status); });
  return status;
}

/// Writes the run numbered `item`, among those that the rows have in
/// `numHeads` query heads from `firstHead` on.
static void writeRun(Attention &attention, Expr status, Expr item,
                     kernel::Term firstHead, int64_t numHeads) {
  kernel::Builder &b = attention.b;
  Request &request = attention.request;
  TreeAttentionOp op = attention.op;
  Runs runs = getRuns(attention);
  kernel::Division headAndRun = kernel::divide(item, runs.getCount());
  kernel::Division rowAndHead = kernel::divide(headAndRun.quotient, numHeads);
  Expr row = rowAndHead.quotient, head = rowAndHead.remainder + firstHead;
  Expr run = headAndRun.remainder;
  Merged merged = kernel::branch(
      isOk(status), [&] { return merge(attention, runs, row, head, run); },
      Merged{b.constant(runs.getType(b.getF32Type()), NAN), b.f32(NAN)});

  Exprs place = attention.slots.locateRow(row, head);
  if (request.isReturned(op.getOutput()))
    runs.store(merged.output.to(getElementTypeOrSelf(op.getOutput())),
               request.getBuffer(op.getOutput()), place, run);
  if (request.isReturned(op.getLse()))
    b.when(kernel::equal(run, 0), [&] {
      storeElement(merged.lse, request.getBuffer(op.getLse()), place);
    });
}

void spec::buildMerge(Attention &attention, Value statusBuffer) {
  TreeAttentionOp op = attention.op;
  int64_t heads = op.getNumQueryHeads();
  int64_t perRow = heads * getRuns(attention).getCount();
  Expr status;
  auto begin = [&](Expr job) {
    status = takeStatus(attention, statusBuffer, kernel::equal(job, 0));
    return attention.b.boolean(true);
  };
  shareItems(attention.slots.getNumRows() * perRow,
             (*op.getDepth() + 1) * perRow, attention.options.jobItems, begin,
             [&](Expr item) { writeRun(attention, status, item, 0, heads); });
}

void spec::mergeHead(Attention &attention, Value statusBuffer, Expr head) {
  int64_t group = attention.tiling.group;
  int64_t perRow = group * getRuns(attention).getCount();
  Expr status = takeStatus(attention, statusBuffer, kernel::equal(head, 0));
  tile::threads(attention.slots.getNumRows() * perRow, [&](Expr item) {
    writeRun(attention, status, item, head * group, group);
  });
}
