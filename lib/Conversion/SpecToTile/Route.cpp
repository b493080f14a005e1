//===- Route.cpp - Ranks a row's experts ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Padded.h"
#include "Runs.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::kInfinity;
using kernel::select;

/// Returns the experts in order, as far as `chosen`. An expert's rank is the
/// number of those that beat it, which needs no exchange between threads.
static Expr rankExperts(Expr logits, int64_t count, int64_t chosen,
                        int64_t run) {
  kernel::Builder &b = logits.getBuilder();
  int64_t numRuns = llvm::divideCeilSigned(count, run);
  Expr ranks = makeScratch(b, numRuns * run, b.getI32Type());
  Expr order = makeScratch(b, chosen, b.getI32Type());
  Expr lanes = b.make<arith::ConstantOp>(
      b.getI32VectorAttr(llvm::to_vector(llvm::seq<int32_t>(run))));
  tile::threads(b.i32(numRuns), [&](Expr item) {
    Expr own = loadRun(logits, item * run, run), ids = lanes + item * run;
    auto compare = [&](Expr rival, const Exprs &rank) {
      Expr logit = b.load(logits, rival.toIndex());
      Expr winsTie = kernel::equal(logit, own) & (rival < ids);
      return Exprs{select((logit > own) | winsTie, rank[0] + 1, rank[0])};
    };
    storeRun(b.repeat(b.i32(count), {lanes * 0}, compare)[0], ranks,
             item * run);
  });
  b.barrier();
  tile::threads(b.i32(count), [&](Expr expert) {
    Expr rank = b.load(ranks, expert.toIndex());
    b.when(rank < chosen, [&] { storeElement(expert, order, rank); });
  });
  b.barrier();
  return order;
}

static void lowerRoute(Request &request, RouteOp op, Tuner &tuner) {
  kernel::Builder &b = request.getBuilder();
  int64_t run = tuner.chooseAmong(
      "expert-run", {1, tuner.getTarget().getVectorWidth()}, {1, 4, 8, 16});
  int64_t count = op.getLogits().getType().getDimSize(1);
  int64_t chosen = op.getExperts().getType().getDimSize(1);
  runAsOneJob(b, [&] {
    int64_t numRuns = llvm::divideCeilSigned(count, run);
    Expr logits = makeScratch(b, numRuns * run, b.getF32Type());
    tile::threads(b.i32(numRuns), [&](Expr item) {
      Expr given = loadPadded(request.getBuffer(op.getLogits()),
                              {request.getIndex(), item * run}, run);
      storeRun(select(given < kInfinity, given, kInfinity), logits, item * run);
    });
    b.barrier();
    Expr order = rankExperts(logits, count, chosen, run);

    auto getExpert = [&](Expr rank) { return b.load(order, rank.toIndex()); };
    Expr peak = b.load(logits, getExpert(b.i32(0)).toIndex());
    auto getMass = [&](Expr expert) {
      return kernel::mass(b.load(logits, expert.toIndex()), peak);
    };
    auto add = [&](Expr i, const Exprs &sum) {
      return Exprs{sum[0] + getMass(op.getRenormalize() ? getExpert(i) : i)};
    };
    Expr total =
        b.repeat(op.getRenormalize() ? chosen : count, {b.f32(0)}, add)[0];
    total = select(kernel::isWithin(peak, -FLT_MAX, FLT_MAX), total, NAN);
    tile::threads(b.i32(chosen), [&](Expr rank) {
      Expr expert = getExpert(rank), weight = getMass(expert) / total;
      if (op.getScales())
        weight =
            weight *
            b.load(request.getBuffer(op.getScales()), expert.toIndex()).toF32();
      Exprs place{request.getIndex(), rank};
      writeElement(request, op.getExperts(), expert, place);
      writeElement(request, op.getWeights(), weight, place);
    });
  });
}

static const LowersToTiles<RouteOp, lowerRoute> kRouteLowering;
