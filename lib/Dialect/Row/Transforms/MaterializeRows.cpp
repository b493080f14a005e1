//===- MaterializeRows.cpp - The unfused baseline -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Sweeps.h"

namespace mlir::row {
#define GEN_PASS_DEF_MATERIALIZEROWSPASS
#include "spec/Dialect/Row/Transforms/Passes.h.inc"
} // namespace mlir::row

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

static void materialize(Operation *op, int64_t chunk, Launch &launch) {
  kernel::Builder b(op);
  Value row = op->getResult(0);
  auto type = MemRefType::get(getLength(row), getElementTypeOrSelf(row));
  Expr buffer = b.make<WorkspaceOp>(type, launch.reserve(type));

  b.barrier();
  row::sweepChunks(b, getLength(row), chunk, [&](Expr start, int64_t length) {
    Expr part = cloneOnParts(
        b, op, [&](Expr operand) { return slice(operand, start, length); });
    StoreOp::create(b, part, buffer, ValueRange{start});
    return Exprs();
  });
  b.barrier();
  row.replaceAllUsesWith(row::loadRow(b, buffer, getLength(row)));
  op->erase();
}

namespace {
struct MaterializeRowsPass
    : row::impl::MaterializeRowsPassBase<MaterializeRowsPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    std::optional<Launch> launch = Launch::get(kernel);
    if (!launch)
      return;
    if (failed(verifyChunkSize(kernel, chunk)))
      return signalPassFailure();
    kernel.walk([&](Operation *op) {
      if (isElementwiseOnRows(op) && !op->getParentOfType<SweepOp>() &&
          getElementTypeOrSelf(op->getResult(0)).isF32())
        materialize(op, chunk, *launch);
    });
    launch->attachTo(kernel);
  }
};
} // namespace
