//===- Sharing.cpp - Lowers the ops that share out work -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "TileLowering.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::spec;

LogicalResult TileLowering::run() {
  return failed(lowerSharing()) ? failure() : lowerTiles();
}

Exprs TileLowering::inlineCopy(Region &region, ArrayRef<Expr> arguments) {
  IRMapping copies;
  copies.map(region.getArguments(), kernel::toValues(arguments));
  for (Operation &op : region.front().without_terminator())
    b.clone(op, copies);
  return llvm::map_to_vector(
      region.front().back().getOperands(),
      [&](Value value) { return b.wrap(copies.lookupOrDefault(value)); });
}

void TileLowering::inlineBody(Region &region, ArrayRef<Expr> arguments) {
  IRRewriter rewriter(b.getContext());
  rewriter.eraseOp(region.front().getTerminator());
  rewriter.inlineBlockBefore(&region.front(), b.getInsertionBlock(),
                             b.getInsertionPoint(),
                             kernel::toValues(arguments));
}

void TileLowering::buildPipeline(tile::StreamOp op,
                                 function_ref<void(Expr, Locate)> fetch,
                                 function_ref<void()> afterFetch,
                                 function_ref<void(Expr, RunBody)> consume) {
  Expr count = b.wrap(op.getCount()).toI32();
  // A plan is made twice, which is cheaper than the registers that would keep
  // it.
  auto plan = [&](Expr step) {
    return inlineCopy(op.getPlan(), step.toIndex());
  };
  // One more turn than steps spares a second copy of `fetch` before the loop.
  b.forEach(count + 1, [&](Expr next) {
    b.when(next < count, [&] {
      Exprs planned = plan(next);
      fetch(next & 1, [&](Expr row) {
        Exprs arguments = planned;
        arguments.push_back(row.toIndex());
        Exprs place = inlineCopy(op.getLocate(), arguments);
        return tile::Place{place[0], Exprs(llvm::drop_begin(place))};
      });
    });
    afterFetch();
    b.when(next > 0, [&] {
      Exprs arguments = plan(next - 1);
      consume((next - 1) & 1, [&](ArrayRef<Expr> addresses) {
        // The contraction that uses a tile finds its address behind this cast.
        for (Expr address : addresses)
          arguments.push_back(b.make<UnrealizedConversionCastOp>(
              op.getTileType(), Value(address)));
        inlineBody(op.getBody(), arguments);
      });
    });
  });
}

LogicalResult TileLowering::lowerSharing() {
  WalkResult result = kernel.walk([&](vector::ContractionOp op) -> WalkResult {
    auto rhs = dyn_cast<BlockArgument>(op.getRhs());
    if (isRhsTransposed(op) && rhs &&
        isa<tile::StreamOp>(rhs.getOwner()->getParentOp()) &&
        op.getLhsType().getElementType() == op.getRhsType().getElementType() &&
        getElementTypeOrSelf(op.getAcc()).isF32())
      return WalkResult::advance();
    return op.emitOpError("must multiply a tile by a streamed one of its "
                          "element type, and add in f32");
  });
  if (result.wasInterrupted())
    return failure();

  result = kernel.walk([&](tile::ProjectOp op) -> WalkResult {
    b.setInsertionPoint(op);
    b.setLoc(op.getLoc());
    if (failed(lower(op)))
      return failure();
    op.erase();
    return success();
  });
  if (result.wasInterrupted())
    return failure();

  // Inner ops come first, so that no copy of a body holds one.
  kernel.walk([&](Operation *op) {
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
    TypeSwitch<Operation *>(op)
        .Case<tile::JobsOp, tile::WorkersOp, tile::ThreadsOp, tile::StreamOp>(
            [&](auto sharing) {
              lower(sharing);
              op->erase();
            })
        .Case<tile::AnyOp, tile::ScratchOp>([&](auto giving) {
          giving.getResult().replaceAllUsesWith(lower(giving));
          op->erase();
        });
  });
  return success();
}
