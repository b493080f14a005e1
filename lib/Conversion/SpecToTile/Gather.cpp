//===- Gather.cpp - Copies a row of a table -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Runs.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;

static void lowerGather(Request &request, GatherOp op, Tuner &tuner) {
  kernel::Builder &b = request.getBuilder();
  Runs runs =
      Runs(op.getType().getDimSize(1), b.getF32Type(), RunOptions(tuner))
          .unaligned();
  Expr id = request.read(op.getIds()).toIndex();
  Expr exists = kernel::isWithin(id, 0, request.getSize(op.getTable(), 0) - 1);
  auto copy = [&](Expr run) {
    auto read = [&] {
      return runs.load(request.getBuffer(op.getTable()), id, run).toF32();
    };
    Expr elements = kernel::branch(
        exists, read, b.constant(runs.getType(b.getF32Type()), NAN));
    runs.store(elements.to(op.getType().getElementType()),
               request.getBuffer(op.getY()), request.getIndex(), run);
  };
  runAsOneJob(b, [&] { tile::threads(b.i32(runs.getCount()), copy); });
}

static const LowersToTiles<GatherOp, lowerGather> kGatherLowering;
