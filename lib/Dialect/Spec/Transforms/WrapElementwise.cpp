//===- WrapElementwise.cpp - Arithmetic on tensors becomes formulas -------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Formulas.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "spec/Dialect/Spec/Transforms/Passes.h"
#include "spec/Support/Count.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::spec {
#define GEN_PASS_DEF_WRAPELEMENTWISEPASS
#include "spec/Dialect/Spec/Transforms/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

static constexpr int64_t kMaxFormulaRank = 5;

static bool isArithmetic(Operation *op) {
  return isa_and_nonnull<arith::ArithDialect, math::MathDialect>(
      op->getDialect());
}

static bool needsWrapping(Operation *op) {
  if (isa<BroadcastOp, IotaOp, tensor::SplatOp>(op))
    return true;
  return isArithmetic(op) && !isa<arith::ConstantOp>(op) &&
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
}

/// Replaces `op` by a formula of its operands.
static FailureOr<ElementwiseOp> wrap(Operation *op) {
  if (isArithmetic(op) && failed(verifyFitsFormula(op)))
    return failure();
  auto type = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  if (!type || type.getRank() < 1 || type.getRank() > kMaxFormulaRank)
    return op->emitOpError("needs tensors of rank 1 to ")
           << kMaxFormulaRank << ", not " << op->getResult(0).getType()
           << "; reshape them, or use a scalar";

  IRRewriter rewriter(op);
  auto splat = dyn_cast<tensor::SplatOp>(op);
  auto formula = ElementwiseOp::create(rewriter, op->getLoc(), type,
                                       splat ? op->getOperands().take_front()
                                             : op->getOperands());
  Block *body = formula.getBody();
  rewriter.setInsertionPointToStart(body);
  Value element =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](tensor::SplatOp) {
            formula.getSizesMutable().assign(splat.getDynamicSizes());
            return body->getArgument(0);
          })
          .Case([&](BroadcastOp broadcast) {
            formula.setDimsAttr(rewriter.getArrayAttr(
                {rewriter.getDenseI64ArrayAttr(broadcast.getDims()),
                 formula.getDims()[1]}));
            return body->getArgument(0);
          })
          .Case([&](IotaOp iota) {
            return IndexOp::create(rewriter, op->getLoc(), iota.getDim());
          })
          .Default([&](Operation *) {
            return buildScalarOp(rewriter, op, body->getArguments());
          });
  YieldOp::create(rewriter, op->getLoc(), element);
  rewriter.replaceOp(op, formula);
  return formula;
}

static void dropFlags(FormulaOpInterface formula) {
  for (Operation &op : llvm::make_early_inc_range(*formula.getBody())) {
    IRRewriter rewriter(&op);
    if (isArithmetic(&op))
      rewriter.replaceOp(&op, buildScalarOp(rewriter, &op, op.getOperands()));
  }
}

static bool isProcessed(Value value) {
  return value.getDefiningOp<LogitProcessorOpInterface>() != nullptr;
}

static bool needsRequests(FormulaOpInterface op) {
  return llvm::any_of(llvm::seq<unsigned>(op.getInputs().size()),
                      [&](unsigned input) { return op.isPerRequest(input); });
}

static bool canBeStored(Type tensor) {
  Type element = getElementTypeOrSelf(tensor);
  return !element.isInteger(1) && !element.isInteger(16);
}

/// Whether the result of `op` cannot be written to memory, or says no more than
/// its inputs do. Merging those that read no tensor also lets constants fold in
/// one way, whether or not other ops are fused.
static bool isAlwaysMerged(ElementwiseOp op) {
  Block *body = op.getBody();
  auto isReadTensor = [&](BlockArgument argument) {
    return !argument.use_empty() &&
           !op.getOperandDims(argument.getArgNumber()).empty();
  };
  return !canBeStored(op.getType()) || llvm::hasSingleElement(*body) ||
         llvm::none_of(body->getArguments(), isReadTensor) ||
         llvm::any_of(op.getInputs(), isProcessed) || needsRequests(op);
}

static bool mustAbsorb(FormulaOpInterface op, unsigned index) {
  Value input = op.getInputs()[index];
  Operation *producer = input.getDefiningOp();
  if (auto formula = dyn_cast_or_null<ElementwiseOp>(producer))
    return !op.isPerRequest(index) &&
           (isAlwaysMerged(formula) ||
            op.getBody()->getArgument(index).use_empty());
  if (!producer || !fitsFormula(producer))
    return false;
  return !isa<ShapedType>(input.getType()) ||
         isa_and_nonnull<SplatElementsAttr>(producer->getAttr("value"));
}

static void absorbWhatItMust(FormulaOpInterface op) {
  FormulaEditor editor(op);
  for (unsigned input = editor.getFirstInput(); input < op.getInputs().size();)
    if (mustAbsorb(op, input))
      editor.absorb(input);
    else
      ++input;
  editor.finish();
}

static LogicalResult verifyStorage(FormulaOpInterface op) {
  for (Value input : op.getInputs()) {
    Type type = input.getType();
    if (!isa<TensorType>(type) && !type.isF32() && !type.isInteger(32))
      return emitError(op.getLoc(), "a scalar that meets a tensor is f32 or "
                                    "i32, or is computed from those, not ")
             << type;
    if (input.getDefiningOp<arith::ConstantOp>())
      return emitError(input.getLoc(),
                       "a constant tensor must repeat one value; pass any "
                       "other as an argument, or compute it from spec.iota");
    if (isa<TensorType>(type) && !canBeStored(type))
      return emitError(input.getLoc())
             << type << " cannot be read from memory; pass i8 or i32 elements, "
             << "and convert them with arith.cmpi or arith.trunci";
  }
  if (!canBeStored(op.getResultType()))
    return emitError(op.getLoc())
           << op.getResultType() << " cannot be written to memory; widen it to "
           << "i8 or i32 with arith.extui";
  return success();
}

/// A processor's result is never in memory, so a formula that reads one must be
/// a processor too.
static LogicalResult joinProcessors(FormulaOpInterface op) {
  auto processed = llvm::filter_to_vector(
      llvm::seq<unsigned>(op.getInputs().size()),
      [&](unsigned input) { return isProcessed(op.getInputs()[input]); });
  auto step = dyn_cast<ElementwiseOp>(*op);
  if (processed.empty() && step && needsRequests(op))
    return emitError(op.getLoc(),
                     "only a logit processor knows which request a row belongs "
                     "to; apply this to the result of one, such as "
                     "spec.temperature");
  if (processed.empty() || (!step && processed.back() == 0))
    return success();
  auto processor = op.getInputs()[processed.back()]
                       .getDefiningOp<LogitProcessorOpInterface>();
  if (step && processed.size() == 1 && couldBeLogits(step, processed[0])) {
    replaceByProcessor(step, processed[0], processor.getRowOffsets(),
                       /*isRaw=*/false);
    return success();
  }
  InFlightDiagnostic error =
      emitError(op.getLoc(),
                "processed logits are never written to memory, so arithmetic "
                "on them must turn one such tensor into logits of the same "
                "shape; do anything else before the processors");
  error.attachNote(processor.getLoc()) << "this processor comes first";
  return error;
}

/// Erases what the formulas have absorbed, users first.
static void eraseAbsorbed(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if ((isa<ElementwiseOp, tensor::DimOp>(op) || isArithmetic(op)) &&
        isOpTriviallyDead(op))
      op->erase();
  });
}

/// A library holds no tensors, so a kernel fills those that stay constants.
static void fillSplat(arith::ConstantOp op) {
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!splat || !type || type.getRank() < 1 || !canBeStored(type))
    return;
  IRRewriter rewriter(op);
  auto formula =
      ElementwiseOp::create(rewriter, op.getLoc(), type, ValueRange());
  rewriter.setInsertionPointToStart(formula.getBody());
  YieldOp::create(rewriter, op.getLoc(),
                  arith::ConstantOp::create(rewriter, op.getLoc(),
                                            splat.getSplatValue<TypedAttr>()));
  rewriter.replaceOp(op, formula);
}

namespace {
struct WrapElementwisePass
    : spec::impl::WrapElementwisePassBase<WrapElementwisePass> {
  static inline Count numWrapped{"spec-wrap-elementwise", "wrapped",
                                 "Ops on tensors that became formulas"};

  void runOnOperation() override {
    WalkResult wrapping = getOperation()->walk([&](Operation *op) {
      if (auto formula = dyn_cast<FormulaOpInterface>(op)) {
        dropFlags(formula);
        absorbWhatItMust(formula);
      } else if (auto sum = dyn_cast<CombineOp>(op)) {
        ImplicitLocOpBuilder builder(op->getLoc(), op);
        IRRewriter(builder).replaceOp(op, sum.buildFormula(builder));
      } else if (needsWrapping(op)) {
        FailureOr<ElementwiseOp> wrapped = wrap(op);
        if (failed(wrapped))
          return WalkResult::interrupt();
        absorbWhatItMust(*wrapped);
        ++numWrapped;
      }
      return WalkResult::advance();
    });
    if (wrapping.wasInterrupted())
      return signalPassFailure();
    eraseAbsorbed(getOperation());
    WalkResult checking = getOperation()->walk([](FormulaOpInterface op) {
      return WalkResult(
          failure(failed(verifyStorage(op)) || failed(joinProcessors(op))));
    });
    if (checking.wasInterrupted())
      return signalPassFailure();
    getOperation()->walk(fillSplat);
  }
};
} // namespace
