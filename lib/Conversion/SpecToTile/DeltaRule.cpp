//===- DeltaRule.cpp - Checks a request, and shares out its heads ---------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "DeltaRule.h"

#include "Padded.h"

#include <cmath>

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

/// A job keeps a copy of its columns, in a GPU's shared memory.
static constexpr int64_t kMaxJobElements = 1 << 14;
/// The threads of a GPU's block, each of which keeps a column in registers.
static constexpr int64_t kMaxJobColumns = 128;

DeltaRule::DeltaRule(Request &request, TreeDeltaRuleOp op,
                     const RecurrenceOptions &options)
    : b(request.getBuilder()), request(request), op(op), options(options),
      shape(op.getStateOperands().getShape()),
      rows(request, op.getSlotOperands(), request.getSize(op.getQkv(), 1)),
      tree(request, op.getTreeAttr(), op.getParents(), rows),
      records(request, op.getStateOperands(), options) {
  auto allocate = [&](ArrayRef<int64_t> ofOneRow) {
    SmallVector<int64_t> sizes{op.getDepthAttr().getInt() + 1};
    llvm::append_range(sizes, ofOneRow);
    return request.allocate(MemRefType::get(sizes, b.getF32Type()));
  };
  queries = allocate({shape.keyHeads, shape.keySize});
  values = allocate({shape.valueHeads, shape.valueSize});
  rates = allocate(shape.valueHeads);
  overlaps = allocate(shape.keyHeads);
}

Expr DeltaRule::getParent(Expr record) const {
  Expr pending = records.getPending();
  if (tree.isChain())
    return record - 1;
  return kernel::branch(
      record > pending,
      [&] { return pending + tree.getParent(record - pending); }, record - 1);
}

Expr DeltaRule::getDepth(Expr record) const {
  Expr pending = records.getPending();
  return kernel::branch(
      record > pending,
      [&] { return pending + tree.getDepth(record - pending); }, record);
}

Expr DeltaRule::getAncestor(Expr record, Expr ownDepth, Expr depth) const {
  Expr pending = records.getPending();
  auto findInTree = [&] {
    return pending + tree.getAncestor(record - pending, ownDepth - pending,
                                      depth - pending);
  };
  return kernel::branch(depth > pending, findInTree, depth);
}

/// Makes the checks that read no record and no parent.
static Expr checkScalars(const DeltaRule &rule) {
  Expr status =
      require(rule.rows.getStatus(), rule.tree.fits(), SPEC_REQUEST_BAD_TREE);
  status = require(status, rule.records.hasState(), SPEC_REQUEST_BAD_PAGE);
  status = require(status, rule.records.hasRoomFor(rule.tree.getNumNodes()),
                   SPEC_REQUEST_BAD_LENGTH);
  return select(rule.rows.getNumRows() > 0, status, rule.rows.getStatus());
}

static Expr checkTensors(const DeltaRule &rule, Expr status) {
  Expr numEarlier = rule.getFirstNew();
  status = require(status, rule.records.areValid(numEarlier),
                   SPEC_REQUEST_BAD_LENGTH);
  Expr isMalformed = rule.tree.isMalformed();
  Expr differs = tile::any(numEarlier, [&](Expr record) {
    return logicalNot(rule.records.isChild(record, rule.getParent(record)));
  });
  return require(status, logicalNot(isMalformed | differs),
                 SPEC_REQUEST_BAD_TREE);
}

/// Returns the most columns that a job can take, of those that divide a head's.
static int64_t chooseJobColumns(const DeltaShape &shape) {
  int64_t most = std::min(kMaxJobColumns, kMaxJobElements / shape.keySize);
  while (shape.valueSize % most != 0)
    --most;
  return most;
}

static void fillWithNaN(DeltaRule &rule, Expr head, Expr firstColumn,
                        int64_t numColumns) {
  Value output = rule.op.getOutput();
  if (!rule.request.isReturned(output))
    return;
  Expr nan =
      rule.b.constant(VectorType::get(1, getElementTypeOrSelf(output)), NAN);
  tile::threads(rule.rows.getNumRows() * numColumns, [&](Expr item) {
    auto [row, column] = kernel::divide(item, numColumns);
    storeRun(nan, rule.request.getBuffer(output),
             rule.rows.locateRow(row, {head, firstColumn + column}));
  });
}

static void lowerTreeDeltaRule(Request &request, TreeDeltaRuleOp op,
                               Tuner &tuner) {
  RecurrenceOptions options(tuner);
  kernel::Builder &b = request.getBuilder();
  DeltaRule rule(request, op, options);
  const DeltaShape &shape = rule.shape;
  Expr status = checkScalars(rule), numRows = rule.rows.getNumRows();
  Expr hasRows = numRows > 0;
  Expr isLive = isOk(status) & hasRows;
  Expr statusBuffer = request.allocate(MemRefType::get(1, b.getI32Type()));

  // Each job checks the whole request, so that it records all or nothing.
  tile::jobs(select(isLive, numRows * shape.keyHeads, 1),
             (*op.getDepth() + 1) * shape.keyHeads, [&](Expr job) {
               Expr verdict = kernel::branch(
                   isLive, [&] { return checkTensors(rule, status); }, status);
               b.when(kernel::equal(job, 0),
                      [&] { b.store(verdict, statusBuffer, b.index(0)); });
               b.when(hasRows & isOk(verdict), [&] {
                 auto [row, keyHead] = kernel::divide(job, shape.keyHeads);
                 buildDeltaInputs(rule, row, keyHead);
               });
             });

  int64_t numColumns = chooseJobColumns(shape);
  int64_t jobsPerHead = shape.valueSize / numColumns;
  int64_t numJobs = shape.valueHeads * jobsPerHead;
  tile::jobs(select(hasRows, b.i32(numJobs), 1), numJobs, [&](Expr job) {
    Expr verdict = b.load(statusBuffer, b.index(0));
    Expr isFirst = kernel::equal(job, 0);
    kernel::Division headAndPart = kernel::divide(job, jobsPerHead);
    Expr head = headAndPart.quotient;
    Expr firstColumn = headAndPart.remainder * numColumns;
    b.when(isFirst, [&] { request.write(op.getStatus(), verdict); });
    b.when(hasRows & isOk(verdict), [&] {
      b.when(isFirst,
             [&] { rule.records.setValid(rule.getFirstNew() + numRows); });
      buildDeltaStrips(rule, head, firstColumn, numColumns);
    });
    b.when(logicalNot(isOk(verdict)), [&] {
      b.when(isFirst, [&] { rule.records.dropTree(); });
      fillWithNaN(rule, head, firstColumn, numColumns);
    });
  });
}

static const LowersToTiles<TreeDeltaRuleOp, lowerTreeDeltaRule>
    kTreeDeltaRuleLowering;
