//===- FuseArgMax.cpp - Logits that are never written ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/IR/BuiltinOps.h"
#include "spec/Dialect/Spec/IR/Spec.h"
#include "spec/Dialect/Spec/Transforms/Passes.h"
#include "spec/Support/Count.h"

namespace mlir::spec {
#define GEN_PASS_DEF_FUSEARGMAXPASS
#include "spec/Dialect/Spec/Transforms/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

namespace {
struct FuseArgMaxPass : spec::impl::FuseArgMaxPassBase<FuseArgMaxPass> {
  static inline Count numHeads{"spec-fuse-argmax", "heads",
                               "Heads without logits"};

  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](LinearOp op) {
      if (!op.feedsArgMax() || (onlyMarked && !op.getArgmax()))
        return;
      OpBuilder builder(op->getBlock(), ++op->getIterator());
      auto maxima = ToMaximaOp::create(builder, op.getLoc(),
                                       getMaximaType(op.getType()), op);
      op.getY().replaceAllUsesExcept(
          FromMaximaOp::create(builder, op.getLoc(), op.getType(), maxima),
          maxima);
      op.setArgmax(true);
      ++numHeads;
      if (remarks)
        emitRemark(op.getLoc(), "a greedy op takes these logits, so only the "
                                "greatest of each panel is written");
    });
  }
};
} // namespace
