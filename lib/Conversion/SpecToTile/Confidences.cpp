//===- Confidences.cpp - Online estimates of acceptance -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Runs.h"
#include "spec/Dialect/Tile/Utils/Builder.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

namespace {
struct Tally {
  Expr estimate(Expr prior) const {
    return (accepted + prior * kPriorWeight) / (tried + kPriorWeight);
  }
  Tally after(Expr decay, const Tally &step) const {
    return {accepted * decay + step.accepted.toF32(),
            tried * decay + step.tried.toF32()};
  }

  Expr accepted, tried;
};

/// What one step did with one sequence's drafts. The tally is of i32s, and is
/// zeros unless the step `isValid`.
struct Outcome {
  Expr isValid;
  Tally tally;
};
} // namespace

static Tally readTally(Expr tallies, Expr index) {
  kernel::Builder &b = tallies.getBuilder();
  return {b.load(tallies, {index.toIndex(), b.index(0)}),
          b.load(tallies, {index.toIndex(), b.index(1)})};
}

static void writeTally(const Tally &tally, Expr tallies, Expr index) {
  kernel::Builder &b = tallies.getBuilder();
  storeElement(tally.accepted, tallies, {index, b.index(0)});
  storeElement(tally.tried, tallies, {index, b.index(1)});
}

template <typename OpTy>
static Outcome readOutcome(Request &request, OpTy op, Expr sequence,
                           kernel::Term maxDepth) {
  kernel::Builder &b = request.getBuilder();
  auto read = [&](Value tensor) {
    return b.load(request.getBuffer(tensor), sequence.toIndex()).toIndex();
  };
  Expr depth = read(op.getDepths()), count = read(op.getCounts());
  Expr isValid = kernel::isWithin(depth, 0, maxDepth) &
                 kernel::isWithin(count, 0, depth + 1) &
                 kernel::isWithin(request.read(op.getDecay()), 0.0, 1.0);
  count = select(isValid, count, 0);
  return {isValid,
          {kernel::max(count - 1, 0).toI32(),
           kernel::minUnsigned(count, depth).toI32()}};
}

static Expr getStatus(Expr isValid) {
  return require(isValid.getBuilder().i32(SPEC_REQUEST_OK), isValid,
                 SPEC_REQUEST_INVALID_PARAMETER);
}

static void lowerRecordConfidence(Request &request, RecordConfidenceOp op,
                                  Tuner &) {
  kernel::Builder &b = request.getBuilder();
  Expr record = request.getBuffer(op.getRecord()), index = request.getIndex();
  Expr prior = request.read(op.getPrior());
  runAsOneJob(b, [&] {
    Outcome outcome = readOutcome(request, op, index, kMaxDrafts);
    Tally old = readTally(record, index);
    Expr isValid = outcome.isValid & kernel::isWithin(prior, 0.0, 1.0) &
                   kernel::isWithin(old.accepted, 0.0, old.tried) &
                   (old.tried <= FLT_MAX);
    Tally now = old.after(request.read(op.getDecay()), outcome.tally);
    request.write(op.getStatus(), getStatus(isValid));
    // Every thread has read the old tally before one replaces it.
    b.barrier();
    tile::threads(select(isValid, b.i32(1), 0),
                  [&](Expr) { writeTally(now, record, index); });
    tile::threads(request.read(op.getDepth()), [&](Expr slot) {
      writeElement(request, op.getConfidences(),
                   select(isValid, now.estimate(prior), 0.0), {index, slot});
    });
  });
}

static const LowersToTiles<RecordConfidenceOp, lowerRecordConfidence>
    kRecordConfidenceLowering;

/// The exponent of `-logprob` and its first bit of fraction, which are the same
/// on every target.
static Expr findBin(Expr logprob) {
  constexpr int64_t kShift = 22;
  int64_t first = llvm::bit_cast<int32_t>(0x1p-6F) >> kShift;
  Expr bits = kernel::max(0.0 - logprob, 0.0)
                  .bitcast(logprob.getBuilder().getI32Type());
  return kernel::clamp(((bits & INT32_MAX) >> kShift) - first, 0,
                       kConfidenceBins - 1);
}

static void lowerTopConfidence(Request &request, TopConfidenceOp op, Tuner &) {
  kernel::Builder &b = request.getBuilder();
  runAsOneJob(b, [&] {
    tile::threads(request.getSize(op.getLogprobs(), 1), [&](Expr slot) {
      Expr logprob = request.readAt(op.getLogprobs(), slot.toIndex());
      Expr top = kernel::mass(select(logprob > 0.0, 0.0, logprob), b.f32(0));
      Tally tally =
          readTally(request.getBuffer(op.getTable()), findBin(logprob));
      writeElement(request, op.getConfidences(), tally.estimate(top),
                   {request.getIndex(), slot});
    });
  });
}

static const LowersToTiles<TopConfidenceOp, lowerTopConfidence>
    kTopConfidenceLowering;

static void lowerCalibrate(Request &request, CalibrateOp op, Tuner &) {
  kernel::Builder &b = request.getBuilder();
  Expr logprobs = request.getBuffer(op.getLogprobs());
  Expr batch = request.getSize(op.getLogprobs(), 0).toI32();
  Expr drafts = request.getSize(op.getLogprobs(), 1);
  Expr table = request.getBuffer(op.getTable());
  Expr decay = request.read(op.getDecay());

  auto addSequence = [&](Expr bin, Expr sequence, const Exprs &sums) {
    Tally own = readOutcome(request, op, sequence, drafts).tally;
    return b.repeat(own.tried, sums, [&](Expr j, const Exprs &now) {
      Expr logprob = b.load(logprobs, kernel::toIndices({sequence, j}));
      Expr belongs = kernel::equal(logprob, logprob) &
                     kernel::equal(findBin(logprob), bin);
      return Exprs{select(belongs & (j < own.accepted), now[0] + 1, now[0]),
                   select(belongs, now[1] + 1, now[1])};
    });
  };
  runAsOneJob(b, [&] {
    tile::threads(batch, [&](Expr sequence) {
      Expr isValid = readOutcome(request, op, sequence, drafts).isValid;
      writeElement(request, op.getStatus(), getStatus(isValid), sequence);
    });
    Expr bins =
        select(kernel::isWithin(decay, 0.0, 1.0), b.i32(kConfidenceBins), 0);
    tile::threads(bins, [&](Expr bin) {
      Exprs sums = b.repeat(batch, {b.i32(0), b.i32(0)},
                            [&](Expr sequence, const Exprs &now) {
                              return addSequence(bin, sequence, now);
                            });
      writeTally(readTally(table, bin).after(decay, {sums[0], sums[1]}), table,
                 bin);
    });
  });
}

static const LowersToTiles<CalibrateOp, lowerCalibrate> kCalibrateLowering;
