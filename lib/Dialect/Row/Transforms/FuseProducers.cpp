//===- FuseProducers.cpp - Pulls producers into consumers -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Sweeps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::row {
#define GEN_PASS_DEF_FUSEPRODUCERSPASS
#include "spec/Dialect/Row/Transforms/Passes.h.inc"
} // namespace mlir::row

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

namespace {
/// Which elements of a row are wanted.
struct Part {
  /// An index, or a row of i32 indices.
  Expr position;
  /// With an index, the length of the run from there; nothing for one element.
  std::optional<int64_t> length;
  /// Whether the run may pass the row's end.
  bool overruns = false;
};

/// Builds part of a row from its sources, sharing what several uses have in
/// common.
class PartBuilder {
public:
  explicit PartBuilder(Part part) : b(part.position.getBuilder()), part(part) {}

  static bool canSeeThrough(Operation *producer) {
    return isa_and_nonnull<LoadOp, LoadBitsOp, IotaOp, SplatOp, SliceOp,
                           ResizeOp, TakeOp>(producer) ||
           isElementwiseOnRows(producer);
  }

  Expr build(Value row) {
    if (Expr built = parts.lookup(row))
      return built;
    Expr built = buildAnew(b.wrap(row));
    parts[row] = built;
    return built;
  }

private:
  bool isGather() const { return isRow(part.position); }

  Type getType(Value row) const {
    Type element = getElementTypeOrSelf(row);
    return part.length ? RankedTensorType::get(*part.length, element)
                       : withElements(part.position.getType(), element);
  }

  Expr buildAnew(Expr row) {
    Operation *producer = row.getDefiningOp();
    if (!canSeeThrough(producer)) {
      if (isGather())
        return take(row, part.position);
      return part.length ? slice(row, part.position, *part.length)
                         : extract(row, part.position);
    }
    return TypeSwitch<Operation *, Expr>(producer)
        .Case<SplatOp, IotaOp, SliceOp, ResizeOp, TakeOp, LoadOp, LoadBitsOp>(
            [&](auto op) { return buildFrom(op); })
        .Default([&](Operation *op) {
          return cloneOnParts(b, op,
                              [&](Expr operand) { return build(operand); });
        });
  }

  Expr buildFrom(SplatOp op) {
    return b.constant(getType(op), b.wrap(op.getValue()));
  }

  Expr buildFrom(IotaOp op) {
    Expr first = b.wrap(op.getStart()) + part.position.toI32();
    return part.length ? iota(first, *part.length) : first;
  }

  Expr buildFrom(SliceOp op) {
    Expr start = b.wrap(op.getStart()).to(part.position.getElementType());
    return PartBuilder({start + part.position, part.length, part.overruns})
        .build(op.getRow());
  }

  Expr buildFrom(ResizeOp op) {
    Part inner = part;
    if (getLength(op) > getLength(op.getRow())) {
      if (part.length)
        inner.overruns = true;
      else
        inner.position = minUnsigned(part.position, getLength(op.getRow()) - 1);
    }
    return PartBuilder(inner).build(op.getRow());
  }

  Expr buildFrom(TakeOp op) {
    Expr indices =
        minUnsigned(build(op.getIndices()), getLength(op.getRow()) - 1);
    return PartBuilder(
               {isRow(indices) ? indices : indices.toIndex(), std::nullopt})
        .build(op.getRow());
  }

  Exprs shift(ValueRange indices, Expr offset) {
    Exprs shifted = b.wrap(indices);
    shifted.back() = shifted.back() + offset.toIndex();
    return shifted;
  }

  /// Builds the wanted elements one by one. A tile may hold more indices than
  /// the row does, so each is clamped again.
  Expr readEach(Value row, function_ref<Expr(Expr)> read) {
    if (!isGather())
      return read(part.position);
    return map(part.position, [&](Expr index) {
      return read(minUnsigned(index, getLength(row) - 1));
    });
  }

  Expr buildFrom(LoadOp op) {
    if (part.length)
      return b.make<LoadOp>(getType(op), op.getBuffer(),
                            toValues(shift(op.getIndices(), part.position)),
                            op.getGuard(), op.getClamped() || part.overruns);
    return readEach(op, [&](Expr index) {
      Exprs indices = shift(op.getIndices(), index);
      if (op.getClamped())
        indices.back() = clampToBuffer(indices.back(), op.getBuffer());
      return buildGuarded(b, op, getElementTypeOrSelf(op.getType()),
                          [&] { return b.load(op.getBuffer(), indices); });
    });
  }

  Expr buildFrom(LoadBitsOp op) {
    if (part.length)
      return b.make<LoadBitsOp>(
          getType(op), op.getBuffer(),
          toValues(shift(op.getIndices(), part.position)));
    return readEach(op, [&](Expr index) {
      return (loadBits(op.getBuffer(), shift(op.getIndices(), index), 1) & 1) >
             0;
    });
  }

  kernel::Builder &b;
  Part part;
  DenseMap<Value, Expr> parts;
};

/// Replaces a `row.slice` or `row.extract` by the ops that compute it.
template <typename OpTy>
struct PullProducers : OpRewritePattern<OpTy> {
  using OpRewritePattern<OpTy>::OpRewritePattern;

  LogicalResult matchAndRewrite(OpTy op,
                                PatternRewriter &rewriter) const override {
    if (!PartBuilder::canSeeThrough(op.getRow().getDefiningOp()))
      return rewriter.notifyMatchFailure(op, "the row is opaque");
    std::optional<int64_t> length;
    if (isRow(op.getResult()))
      length = getLength(op.getResult());
    kernel::Builder b(op.getLoc(), rewriter);
    Value part =
        PartBuilder({b.wrap(op->getOperand(1)), length}).build(op.getRow());
    rewriter.replaceOp(op, part);
    return success();
  }
};

struct FuseProducersPass : row::impl::FuseProducersPassBase<FuseProducersPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add<PullProducers<SliceOp>, PullProducers<ExtractOp>>(
        &getContext());
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
