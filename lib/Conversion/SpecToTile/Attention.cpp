//===- Attention.cpp - Checks a request, and shares out its attention -----===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Attention.h"

#include "Runs.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

static SlotOperands getStoredOperands(TreeAttentionOp op) {
  SlotOperands operands = op.getSlotOperands();
  operands.rows = findStoredRows(operands.rows);
  return operands;
}

Attention::Attention(Request &request, TreeAttentionOp op,
                     const AttentionOptions &options)
    : b(request.getBuilder()), request(request), op(op), options(options),
      tiling(op, options),
      slots(request, getStoredOperands(op),
            request.getSize(findStoredRows(op.getQuery()), 1)),
      tree(request, op.getTreeAttr(), op.getParents(), slots) {
  auto allocate = [&](int64_t width) {
    return request.allocate(MemRefType::get(
        {tiling.kvHeads, tiling.strands, tiling.maxQueryRows, width},
        b.getF32Type()));
  };
  peaks = allocate(1);
  totals = allocate(1);
  sums = allocate(tiling.paddedHeadSize);
}

Expr Attention::getWindowStart(Expr position) const {
  Value window = TreeAttentionOp(op).getWindow();
  return window ? kernel::max(position - request.read(window) + 1, 0)
                : b.i32(0);
}

/// Makes the checks that take no sweep of a tensor. Those make it safe to
/// start.
static Expr checkScalars(Attention &attention) {
  Request &request = attention.request;
  TreeAttentionOp op = attention.op;
  Slots &slots = attention.slots;
  const QueryTree &tree = attention.tree;
  Expr status = require(slots.getStatus(), tree.fits(), SPEC_REQUEST_BAD_TREE);
  for (auto [parameter, least, most] :
       {std::tuple<Value, kernel::Term, kernel::Term>{op.getScale(), -FLT_MAX,
                                                      FLT_MAX},
        {op.getSoftcap(), FLT_TRUE_MIN, FLT_MAX},
        {op.getWindow(), 1, INT32_MAX}})
    if (parameter)
      status = require(status,
                       kernel::isWithin(request.read(parameter), least, most),
                       SPEC_REQUEST_INVALID_PARAMETER);
  status = checkScale(request, status, op.getKScale());
  status = checkScale(request, status, op.getVScale());
  status =
      require(status, slots.measure(tree.getNumNodes(), tree.getNumNodes()),
              SPEC_REQUEST_BAD_LENGTH);
  return select(slots.getNumRows() > 0, status, slots.getStatus());
}

static Expr checkTensors(const Attention &attention, Expr status) {
  status = require(status, logicalNot(attention.tree.isMalformed()),
                   SPEC_REQUEST_BAD_TREE);
  Expr context = attention.slots.getContext();
  Expr first = attention.getWindowStart(context);
  Expr lacksPage =
      attention.slots.lacksAny(first, context + attention.tree.getNumNodes());
  return require(status, logicalNot(lacksPage), SPEC_REQUEST_BAD_PAGE);
}

/// Whether a value in one of `count` slots from `first` on is infinite or NaN.
static Expr hasWildValue(Attention &attention, Expr head, Expr first,
                         Expr count) {
  kernel::Builder &b = attention.b;
  Runs runs(attention.tiling.headSize, b.getF32Type(), attention.options);
  Expr cache = attention.request.getBuffer(attention.op.getVCache());
  return tile::any(count * runs.getCount(), [&](Expr item) {
    kernel::Division slotAndRun = kernel::divide(item, runs.getCount());
    tile::Place place =
        attention.slots.locate(first + slotAndRun.quotient, head);
    auto test = [&] {
      Expr values =
          runs.load(cache, place.indices, slotAndRun.remainder).toF32();
      return kernel::anyOf(logicalNot(kernel::equal(values * 0.0, 0.0)));
    };
    return kernel::branch(place.exists, test, b.boolean(false));
  });
}

/// A row gives the positions that it does not see a weight of 0, which would
/// not keep an infinity or a NaN out of its sums. If there is one, each node
/// goes alone.
static void buildBlock(Attention &attention, const Queries &queries, Expr head,
                       Expr strand, Expr block) {
  const AttentionTiling &tiling = attention.tiling;
  Expr first = block * tiling.getBlockRows();
  Expr end = kernel::minUnsigned(first + tiling.getBlockRows(),
                                 attention.slots.getNumRows() * tiling.group);
  Expr lastNode = attention.getNode(end - 1);
  Expr context = attention.slots.getContext();
  Expr hasSeveral = attention.getNode(first) < lastNode;
  Expr meetsTree =
      hasSeveral & tiling.meets(strand, context, context + lastNode);
  Expr goesAlone = hasWildValue(attention, head, context + 1,
                                select(meetsTree, lastNode, 0));
  if (attention.op.getWindow()) {
    // Deeper rows do not see the oldest positions that the root does.
    Expr oldest = attention.getWindowStart(context);
    Expr seenByAll = kernel::minUnsigned(
        attention.getWindowStart(context + lastNode), context + 1);
    Expr meetsEdge = hasSeveral & tiling.meets(strand, oldest, seenByAll);
    goesAlone =
        goesAlone | hasWildValue(attention, head, oldest,
                                 select(meetsEdge, seenByAll - oldest, 0));
  }
  kernel::iterate(
      first, [&](Expr row) { return row < end; },
      [&](Expr row) {
        Expr nextNode =
            row + tiling.group - kernel::divide(row, tiling.group).remainder;
        Expr next = select(goesAlone, kernel::minUnsigned(nextNode, end), end);
        buildStrand(attention, queries, head, strand, row, next - 1);
        return next;
      });
}

/// A head is merged by the last to finish, among its strands and the job that
/// checks. There is only one block.
static void mergeIfLast(Attention &attention, Value statusBuffer, Expr job,
                        Expr numStrands) {
  kernel::Builder &b = attention.b;
  int64_t heads = attention.tiling.kvHeads;
  int64_t firstCounter = attention.request.reserveCounters(heads);
  Expr checks = kernel::equal(job, 0);
  Expr first = select(checks, 0, kernel::divide(job - 1, heads).remainder);
  b.forEach(select(checks, b.i32(heads), 1), [&](Expr i) {
    Expr head = first.toI32() + i;
    b.when(arrive(head + firstCounter, numStrands + 1),
           [&] { mergeHead(attention, statusBuffer, head); });
  });
}

static void lowerTreeAttention(Request &request, TreeAttentionOp op,
                               Tuner &tuner) {
  AttentionOptions options(tuner);
  kernel::Builder &b = request.getBuilder();
  Attention attention(request, op, options);
  const AttentionTiling &tiling = attention.tiling;
  Expr status = checkScalars(attention), numRows = attention.slots.getNumRows();
  Expr isLive = isOk(status);
  isLive = isLive & (numRows > 0);
  Expr statusBuffer = request.allocate(MemRefType::get(1, b.getI32Type()));

  int64_t blockRows = tiling.getBlockRows();
  Expr numBlocks = (numRows * tiling.group + (blockRows - 1)) / blockRows;
  Expr lastSlot =
      attention.slots.getContext() + attention.tree.getNumNodes() - 1;
  Expr numStrands = kernel::minUnsigned(lastSlot / tiling.getSegmentSize() + 1,
                                        tiling.strands);
  Expr numJobs = select(isLive, numBlocks * numStrands * tiling.kvHeads, 0);
  int64_t maxJobs = llvm::divideCeilSigned(tiling.maxQueryRows, blockRows) *
                    tiling.strands * tiling.kvHeads;

  auto findQueries = prepareQueries(attention);
  bool mergesOnArrival = options.target.isGPU() && tiling.hasFewRows;
  // One more job checks the pages and parents meanwhile. The others skip a bad
  // page and mend a bad parent, and the merge then drops their work.
  tile::jobs(numJobs + 1, maxJobs + 1, [&](Expr job) {
    b.when(kernel::equal(job, 0), [&] {
      auto check = [&] { return checkTensors(attention, status); };
      Expr verdict = kernel::branch(isLive, check, status);
      b.store(verdict, statusBuffer, b.index(0));
    });
    b.when(job > 0, [&] {
      // Neighbouring jobs read the same pages.
      auto [strandAndHead, block] = kernel::divide(job - 1, numBlocks);
      auto [strand, head] = kernel::divide(strandAndHead, tiling.kvHeads);
      buildBlock(attention, findQueries(head), head, strand, block);
    });
    if (mergesOnArrival)
      mergeIfLast(attention, statusBuffer, job, select(isLive, numStrands, 0));
  });
  if (!mergesOnArrival)
    buildMerge(attention, statusBuffer);
}

static bool attentionDiffers(TreeAttentionOp op, const Target &target,
                             const Target &lower) {
  Type operand = getElementTypeOrSelf(op.getQuery());
  return target.multipliesNarrow(operand) != lower.multipliesNarrow(operand);
}

static const LowersToTiles<TreeAttentionOp, lowerTreeAttention,
                           attentionDiffers>
    kTreeAttentionLowering;
