//===- Gather.cpp - Copies a row of a table -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Runs.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;

static void lowerGather(Request &request, GatherOp op, Tuner &tuner) {
  kernel::Builder &b = request.getBuilder();
  Type element = op.getType().getElementType();
  Type wide = element.isInteger() ? element : b.getF32Type();
  Runs runs =
      Runs(op.getType().getDimSize(1), wide, RunOptions(tuner)).unaligned();
  Expr id = request.read(op.getIds()).toIndex();
  Expr exists = kernel::isWithin(id, 0, request.getSize(op.getTable(), 0) - 1);
  auto copy = [&](Expr run) {
    auto read = [&] {
      return runs.load(request.getBuffer(op.getTable()), id, run).to(wide);
    };
    Expr missing = element.isInteger() ? b.i32(-1) : b.f32(NAN);
    Expr elements =
        kernel::branch(exists, read, b.constant(runs.getType(wide), missing));
    runs.store(elements.to(element), request.getBuffer(op.getY()),
               request.getIndex(), run);
  };
  runAsOneJob(b, [&] { tile::threads(b.i32(runs.getCount()), copy); });
}

static const LowersToTiles<GatherOp, lowerGather> kGatherLowering;
