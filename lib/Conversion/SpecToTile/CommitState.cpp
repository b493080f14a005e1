//===- CommitState.cpp - Advances recurrent states along a path -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Padded.h"
#include "Path.h"
#include "Records.h"
#include "Runs.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "spec/Dialect/Tile/Utils/Builder.h"
#include "spec/Support/Limits.h"

#include <numeric>

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

namespace {
/// One job checks the request, so that it changes all or nothing. Then each
/// takes one head of one layer, and a share of that layer's channels.
class StateCommitBuilder {
public:
  StateCommitBuilder(Request &request, CommitStateOp op,
                     const RecurrenceOptions &options)
      : b(request.getBuilder()), request(request), op(op), options(options),
        shape(op.getStateOperands().getShape()),
        first(request, op.getStateOperands(), options) {}

  void build() {
    Expr count = request.read(op.getCounts());
    Expr isPadding = kernel::equal(count, 0);
    numTokens = first.getPending() + count.toI32();
    Expr statusBuffer = request.allocate(MemRefType::get(1, b.getI32Type()));
    runAsOneJob(b, [&] {
      Expr status = kernel::branch(
          logicalNot(isPadding), [&] { return check(count); },
          b.i32(SPEC_REQUEST_OK));
      request.write(op.getStatus(), status);
      b.store(status, statusBuffer, b.index(0));
    });

    int64_t numJobs = op.getStates().size() * shape.valueHeads;
    tile::jobs(select(isPadding, 0, b.i32(numJobs)), numJobs, [&](Expr job) {
      b.when(isOk(b.load(statusBuffer, b.index(0))), [&] {
        auto [layer, head] = kernel::divide(job, shape.valueHeads);
        Records records =
            first.inLayer(request.pickBuffer(op.getRecords(), layer));
        advanceHead(request.pickBuffer(op.getStates(), layer), records, head);
        advanceChannels(request.pickBuffer(op.getConvStates(), layer), records,
                        head);
      });
    });
  }

private:
  /// Returns the record of one of the tokens to commit.
  Expr findRecord(Expr token) {
    Expr pending = first.getPending();
    auto findOnPath = [&] {
      Expr depth = token - pending;
      return pending +
             request.readAt(op.getPath(), (depth - 1).toIndex()).toI32();
    };
    return kernel::branch(token > pending, findOnPath, token);
  }

  /// Whether another request commits to this one's state.
  Expr sharesState() {
    if (!op.getStateIds())
      return b.boolean(false);
    return tile::any(request.getSize(op.getStateIds(), 0), [&](Expr i) {
      Expr other = i.toIndex();
      Expr id = b.load(request.getBuffer(op.getStateIds()), other).toIndex();
      Expr count = b.load(request.getBuffer(op.getCounts()), other);
      Expr isExcused = kernel::equal(other, request.getIndex());
      isExcused = isExcused | kernel::equal(count, 0);
      return kernel::equal(id, first.getStateId()) & logicalNot(isExcused);
    });
  }

  /// Whether each token's record is valid, and the child of the one before.
  Expr follows(const Records &records) {
    auto visit = [&](Expr token, const Exprs &state) {
      Expr record = findRecord(token);
      return Exprs{record, state[1] & records.isChild(record, state[0])};
    };
    Exprs last = b.repeat(numTokens, {b.i32(-1), b.boolean(true)}, visit);
    return last[1] & records.areValid(last[0] + 1);
  }

  Expr check(Expr count) {
    Path path = Path::scan(request, op.getPath(), b.i32(kMaxDrafts));
    Expr status = require(b.i32(SPEC_REQUEST_OK), path.fits(count),
                          SPEC_REQUEST_BAD_PATH);
    status = require(status, first.hasState() & logicalNot(sharesState()),
                     SPEC_REQUEST_BAD_PAGE);
    status = require(status, first.hasRoomFor(path.last + 1),
                     SPEC_REQUEST_BAD_LENGTH);
    Expr numLayers = select(isOk(status), b.i32(op.getRecords().size()), 0);
    Expr strays = tile::any(numLayers, [&](Expr layer) {
      return logicalNot(
          follows(first.inLayer(request.pickBuffer(op.getRecords(), layer))));
    });
    return require(status, logicalNot(strays), SPEC_REQUEST_BAD_PATH);
  }

  /// A thread keeps a block of the state in registers through all tokens.
  void advanceHead(Expr state, const Records &records, Expr head) {
    int64_t width =
        std::gcd(std::max(2 * options.commitRun, kStep), shape.valueSize);
    int64_t numStrips = shape.valueSize / width;
    llvm::MaybeAlign alignment = getRunAlignment(width, options);
    Expr keyHead = kernel::divide(head, shape.getGroup()).quotient;
    tile::threads(b.i32(shape.keySize / kStep * numStrips), [&](Expr item) {
      kernel::Division block = kernel::divide(item, numStrips);
      Expr top = block.quotient * kStep, column = block.remainder * width;
      auto locate = [&](int64_t i) {
        return Exprs{records.getStateId(), head, top + i, column};
      };
      Exprs rows = llvm::map_to_vector(llvm::seq(kStep), [&](int64_t i) {
        if (options.prefetchRows)
          prefetchRun(state, locate(i + options.prefetchRows), width,
                      kernel::Cache::L1);
        return loadRun(state, locate(i), width, alignment);
      });
      rows = b.repeat(numTokens, rows, [&](Expr token, Exprs now) {
        Expr record = findRecord(token);
        Expr decay = records.readDecay(record, head);
        Expr deltas = records.readDeltas(record, head, column, width);
        Exprs key = records.readKey(record, keyHead, top, kStep);
        for (int64_t i = 0; i < kStep; ++i)
          now[i] = updateState(now[i], decay, key[i], deltas);
        return now;
      });
      for (int64_t i = 0; i < kStep; ++i)
        storeRun(rows[i], state, locate(i), alignment);
    });
  }

  /// Rows move towards the first, so none is overwritten before it is read.
  void advanceChannels(Expr convState, const Records &records, Expr share) {
    int64_t run = std::gcd(options.commitRun, shape.getNumChannels());
    int64_t numRuns = shape.getNumChannels() / run;
    int64_t perShare = llvm::divideCeilSigned(numRuns, shape.valueHeads);
    Expr firstRun = share * perShare;
    // As bf16s, values would cross a branch through library calls on x86.
    Type element = convState.getElementType();
    Type bits = b.getIntegerType(element.getIntOrFloatBitWidth());
    tile::threads(kernel::clamp(numRuns - firstRun, 0, perShare), [&](Expr i) {
      Expr channel = (firstRun + i) * run, id = records.getStateId();
      b.forEach(b.i32(shape.lag), [&](Expr row) {
        Expr source = row + numTokens, token = source - shape.lag;
        auto readOld = [&] {
          return loadRun(convState, {id, source, channel}, run).bitcast(bits);
        };
        auto readNew = [&] {
          Expr inputs = records.readInputs(findRecord(token), channel, run);
          return inputs.to(element).bitcast(bits);
        };
        storeRun(kernel::branch(token < 0, readOld, readNew).bitcast(element),
                 convState, {id, row, channel});
      });
    });
  }

  kernel::Builder &b;
  Request &request;
  CommitStateOp op;
  const RecurrenceOptions &options;
  DeltaShape shape;
  /// The first layer's.
  Records first;
  /// The pending ones too.
  Expr numTokens;
};
} // namespace

static void lowerCommitState(Request &request, CommitStateOp op, Tuner &tuner) {
  RecurrenceOptions options(tuner);
  StateCommitBuilder(request, op, options).build();
}

static const LowersToTiles<CommitStateOp, lowerCommitState>
    kCommitStateLowering;
