//===- Commit.cpp - Moves the accepted path into place --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Path.h"
#include "Runs.h"
#include "Slots.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

namespace {
/// Job 0 reports and advances, each cache has a job, and the last ones gather.
/// Each checks the whole request, so that it changes all or nothing.
class CommitBuilder {
public:
  CommitBuilder(Request &request, CommitKVOp op, const RunOptions &options)
      : b(request.getBuilder()), request(request), op(op), options(options),
        operands(op.getSlotOperands()),
        numDrafts(request.getSize(op.getPath(), 1).toI32()),
        slots(request, operands, numDrafts + 1) {}

  void build() {
    int64_t firstGatherJob = 1 + op.getCaches().size();
    int64_t numJobs = firstGatherJob + op.getGather().size() * kJobsPerGather;
    tile::jobs(b.i32(numJobs), numJobs, [&](Expr job) {
      Expr status = check();
      Expr isLive = isOk(status) & logicalNot(isPadding);
      b.when(kernel::equal(job, 0), [&] {
        request.write(op.getStatus(), status);
        advance(isLive);
      });
      if (operands.cache)
        b.when(isLive & kernel::isWithin(job, 1, firstGatherJob - 1),
               [&] { moveSlots(job - 1); });
      for (size_t i = 0; i < op.getGather().size(); ++i) {
        Expr share = job - (firstGatherJob + i * kJobsPerGather);
        b.when(kernel::isWithin(share, 0, kJobsPerGather - 1),
               [&] { gather(i, share, isLive); });
      }
    });
  }

private:
  static constexpr int64_t kJobsPerGather = 8;

  Expr readPath(Expr i) { return request.readAt(op.getPath(), i.toIndex()); }

  Expr check() {
    bool knowsRows =
        operands.rows || operands.rowOffsets || operands.lastPageLens;
    Path path =
        Path::scan(request, op.getPath(),
                   knowsRows ? slots.getNumRows() - 1 : b.i32(kMaxDrafts));
    length = path.length;
    Expr given = op.getCounts() ? request.read(op.getCounts()).toI64()
                                : length.toI64() + 1;
    count = given.toI32();
    isPadding = kernel::equal(slots.getNumRows(), 0);
    isPadding = isPadding | kernel::equal(given, 0);

    Expr status =
        require(slots.getStatus(), path.fits(given), SPEC_REQUEST_BAD_PATH);
    status = require(status, slots.measure(slots.getNumRows(), path.last + 1),
                     SPEC_REQUEST_BAD_LENGTH);
    if (op.getHistory()) {
      Expr last = (slots.getContext() + count).toIndex();
      status = require(status, last < request.getSize(op.getHistory(), 1),
                       SPEC_REQUEST_BAD_LENGTH);
    }
    status = select(isPadding, slots.getStatus(), status);
    if (!operands.cache)
      return status;
    auto lacksPage = [&](Expr i) {
      return whenMoves(i, b.i32(0),
                       [](const tile::Place &from, const tile::Place &to) {
                         return logicalNot(from.exists & to.exists);
                       });
    };
    Expr lacks = tile::any(
        select(isOk(status) & logicalNot(isPadding), length, 0), lacksPage);
    return require(status, logicalNot(lacks), SPEC_REQUEST_BAD_PAGE);
  }

  /// Returns what `body` says of the places of path entry `i`, or false if that
  /// is in place already.
  Expr
  whenMoves(Expr i, Expr head,
            function_ref<Expr(const tile::Place &, const tile::Place &)> body) {
    Expr source = readPath(i).toI32(), destination = i + 1;
    auto visit = [&] {
      tile::Place from = slots.locate(slots.getContext() + source, head);
      return body(from, slots.locate(slots.getContext() + destination, head));
    };
    return kernel::branch(source > destination, visit, b.boolean(false));
  }

  /// One thread moves the same run of every slot, in order. A source is never
  /// before its destination, so none is overwritten before it is read.
  void moveSlots(Expr number) {
    Expr cache = request.pickBuffer(op.getCaches(), number);
    Runs runs(operands.getHeadSize(), cache.getElementType(), options);
    tile::threads(
        b.i32(operands.getNumHeads() * runs.getCount()), [&](Expr item) {
          kernel::Division headAndRun = kernel::divide(item, runs.getCount());
          Expr run = headAndRun.remainder;
          auto move = [&](const tile::Place &from, const tile::Place &to) {
            runs.store(runs.load(cache, from.indices, run), cache, to.indices,
                       run);
            return b.boolean(true);
          };
          b.forEach(length,
                    [&](Expr i) { whenMoves(i, headAndRun.quotient, move); });
        });
  }

  void advance(Expr isLive) {
    Expr unchanged = operands.contextLens
                         ? request.read(operands.contextLens).toI64()
                         : b.i32(0).toI64();
    request.write(
        op.getNewLens(),
        select(isLive, (slots.getContext() + count).toI64(), unchanged));
    if (!op.getHistory())
      return;
    tile::threads(select(isLive, count, 0), [&](Expr i) {
      Expr token = request.readAt(op.getTokens(), i.toIndex());
      storeElement(token, request.getBuffer(op.getHistory()),
                   {request.getIndex(), slots.getContext() + 1 + i});
    });
  }

  void gather(size_t number, Expr share, Expr isLive) {
    Value result = op.getGathered()[number];
    if (!request.isReturned(result))
      return;
    Expr source = request.getBuffer(op.getGather()[number]);
    Type element = source.getElementType();
    Runs runs = Runs(cast<ShapedType>(result.getType()).getShape().back(),
                     element, options)
                    .unaligned();
    Expr numOwnRows = (numDrafts + kJobsPerGather - share) / kJobsPerGather;
    b.forEach(numOwnRows, [&](Expr i) {
      Expr row = i * kJobsPerGather + share,
           isOnPath = isLive & (row <= length);
      Expr node = kernel::branch(
          isOnPath & (row > 0), [&] { return readPath(row - 1).toI32(); },
          b.i32(0));
      tile::threads(b.i32(runs.getCount()), [&](Expr run) {
        auto read = [&] {
          return runs.load(source, slots.locateRow(node), run);
        };
        runs.store(kernel::branch(isOnPath, read,
                                  b.constant(runs.getType(element), 0)),
                   request.getBuffer(result), {request.getIndex(), row}, run);
      });
    });
  }

  kernel::Builder &b;
  Request &request;
  CommitKVOp op;
  const RunOptions &options;
  SlotOperands operands;
  Expr numDrafts;
  Slots slots;
  /// Set by `check`: the path's length, and the number of tokens emitted.
  Expr length, count, isPadding;
};
} // namespace

static void lowerCommitKV(Request &request, CommitKVOp op, Tuner &tuner) {
  RunOptions options(tuner);
  CommitBuilder(request, op, options).build();
}

static const LowersToTiles<CommitKVOp, lowerCommitKV> kCommitKVLowering;
