//===- TileToSimd.cpp - Jobs become a sweep, and workers a loop -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "SimdLowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "spec/Dialect/Row/Utils/Builder.h"

namespace mlir::spec {
#define GEN_PASS_DEF_CONVERTTILETOSIMDPASS
#include "spec/Conversion/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

void SimdLowering::lower(tile::JobsOp op) {
  // Jobs differ in length, and a parallel-for may hand out equal shares. So
  // each chunk takes jobs from a counter, for as long as there are any.
  Expr count = b.wrap(op.getCount());
  Expr counter = b.make<kernel::ScratchOp>(MemRefType::get(1, b.getI64Type()));
  b.store(b.index(0).toI64(), counter, b.index(0));
  auto takeJob = [&] {
    return b
        .make<memref::AtomicRMWOp>(arith::AtomicRMWKind::addi,
                                   b.index(1).toI64(), counter,
                                   ValueRange{b.index(0)})
        .toIndex();
  };
  auto work = [&](Expr) {
    kernel::iterate(
        takeJob(), [&](Expr job) { return job < count; },
        [&](Expr job) {
          inlineBody(op.getRegion(), job);
          return takeJob();
        });
    return Exprs();
  };
  row::sweep(b, count, work, row::Work::Jobs);
  b.barrier();
}

void SimdLowering::lower(tile::WorkersOp op) {
  maxWorkers = std::max<int64_t>(maxWorkers, op.getCapacity());
  b.forEach(b.wrap(op.getCount()),
            [&](Expr worker) { inlineBody(op.getRegion(), worker); });
}

void SimdLowering::lower(tile::ThreadsOp op) {
  b.forEach(b.wrap(op.getCount()),
            [&](Expr item) { inlineBody(op.getRegion(), item); });
}

Expr SimdLowering::lower(tile::AnyOp op) {
  return b.repeat(b.wrap(op.getCount()), {b.boolean(false)},
                  [&](Expr item, const Exprs &found) {
                    return Exprs{found[0] |
                                 inlineCopy(op.getRegion(), item)[0]};
                  })[0];
}

Cell SimdLowering::buildCell(const CellShape &shape) {
  Expr first = getPointer(
      b.allocate(shape.workers * shape.getTileBytes(), b.getI8Type()));
  auto locate = [=](Expr worker, int64_t row, int64_t column) {
    return advance(advance(first, worker.toI64() * shape.getTileBytes()),
                   (row * shape.columns + column) * shape.pieceBytes);
  };
  return {locate, shape.pieceBytes};
}

Expr SimdLowering::reduceBlockRow(Expr piece, Combine combine) {
  return kernel::fold(piece, combine);
}

Expr SimdLowering::lower(tile::ScratchOp op) {
  return b.make<memref::AllocaOp>(op.getType(),
                                  /*alignment=*/b.getI64IntegerAttr(64));
}

namespace {
struct ConvertTileToSimdPass
    : spec::impl::ConvertTileToSimdPassBase<ConvertTileToSimdPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    if (width < 4 || width > 16 || !llvm::isPowerOf2_64(width)) {
      kernel.emitError("the width must be 4, 8 or 16");
      return signalPassFailure();
    }
    if (!kernel.getOps<tile::JobsOp>().empty() &&
        failed(SimdLowering(kernel, {width, registers, vnni, streamsIntoL1})
                   .run()))
      signalPassFailure();
  }
};
} // namespace
