//===- DraftFlow.cpp - Pairs drafts with the op that verifies them --------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "spec/Dialect/Spec/Analysis/Flow.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::spec;

/// Returns the inputs whose tokens a formula passes on, or nothing if it makes
/// tokens of its own. It may change their width, and -1 is no token.
static std::optional<ValueRange> findCopiedTokens(ElementwiseOp op) {
  Value token = op.getRegion().front().getTerminator()->getOperand(0);
  while (
      isa_and_present<arith::ExtSIOp, arith::TruncIOp>(token.getDefiningOp()) &&
      token.getType().getIntOrFloatBitWidth() >= 32)
    token = token.getDefiningOp()->getOperand(0);
  if (auto argument = dyn_cast<BlockArgument>(token))
    return op.getInputs().slice(argument.getArgNumber(), 1);
  if (APInt number;
      matchPattern(token, m_ConstantInt(&number)) && number.isAllOnes())
    return ValueRange();
  return std::nullopt;
}

/// Returns the values at which the drafts in `tokens` begin.
static SmallVector<Value> findBeginnings(Value tokens) {
  SmallVector<Value> beginnings;
  SetVector<Value> reached(llvm::from_range, findSources(tokens));
  for (size_t next = 0; next < reached.size();) {
    Value value = reached[next++];
    std::optional<ValueRange> earlier;
    if (auto formula = value.getDefiningOp<ElementwiseOp>())
      earlier = findCopiedTokens(formula);
    if (auto rows = value.getDefiningOp<PackRowsOp>();
        rows && value == rows.getTokens())
      earlier = ValueRange(OperandRange(&rows.getDraftsMutable(), 1));
    if (!earlier)
      beginnings.push_back(value);
    for (Value source : earlier.value_or(ValueRange()))
      reached.insert_range(findSources(source));
  }
  return beginnings;
}

/// Silence must not pass the check that a wrong answer would fail.
static LogicalResult reportUnknownOrigin(AcceptOp op, Value source) {
  InFlightDiagnostic error = op.emitOpError("is lossless under the ");
  error << stringifyRule(op.getRule())
        << " rule only for some drafts, so it must know how they were drawn";
  Diagnostic &note = error.attachNote(source.getLoc());
  if (isa<BlockArgument>(source))
    note << "give this argument an attribute such as {spec.drawn = "
            "#spec.drawn<sampled>}";
  else
    note << "these tokens come from no draft op; fill unused slots with -1, or "
            "state their origin with spec.assume_drawn";
  return error;
}

static bool areSameOperands(Value a, Value b) {
  Attribute first, second;
  return a == b || (matchPattern(a, m_Constant(&first)) &&
                    matchPattern(b, m_Constant(&second)) && first == second);
}

static bool shareASource(Value a, Value b) {
  SmallVector<Value> sources = findSources(b);
  return llvm::any_of(findSources(a), [&](Value source) {
    return llvm::is_contained(sources, source);
  });
}

/// A setting that differs by row is gathered, as the logits are.
static bool areSameSettings(Value a, Value b) {
  auto type = dyn_cast<ShapedType>(a.getType());
  return areSameOperands(a, b) ||
         (type && type.getRank() > 1 && shareASource(a, b));
}

/// The two sides number their dimensions differently, but for the last.
static bool areSameFormulas(Region &a, Region &b) {
  IRMapping twins;
  twins.map(a.getArguments(), b.getArguments());
  auto isLastDim = [](IndexOp op) {
    auto formula = cast<FormulaOpInterface>(op->getParentOp());
    return op.getDimAttr().getInt() == formula.getResultType().getRank() - 1;
  };
  return llvm::equal(a.getOps(), b.getOps(), [&](Operation &x, Operation &y) {
    if (x.getName() != y.getName() ||
        !llvm::equal(x.getResultTypes(), y.getResultTypes()))
      return false;
    twins.map(x.getResults(), y.getResults());
    if (auto index = dyn_cast<IndexOp>(x))
      return isLastDim(index) == isLastDim(cast<IndexOp>(y));
    return x.getAttrDictionary() == y.getAttrDictionary() &&
           llvm::equal(x.getOperands(), y.getOperands(), [&](Value p, Value q) {
             return twins.lookupOrNull(p) == q;
           });
  });
}

/// Compares all that does not depend on how the rows are laid out.
static bool areAlike(LogitProcessorOpInterface a, LogitProcessorOpInterface b) {
  auto getSettings = [](LogitProcessorOpInterface op) {
    return llvm::filter_to_vector(op->getOperands(), [&](Value operand) {
      return operand != op.getLogits() && operand != op.getRowOffsets() &&
             !isHistory(operand);
    });
  };
  return a->getName() == b->getName() &&
         llvm::equal(getSettings(a), getSettings(b), areSameSettings) &&
         llvm::equal(a->getRegions(), b->getRegions(), areSameFormulas);
}

static LogicalResult verifyLaw(AcceptOp op, Operation *draft) {
  if (!op.getDraftLogits() || !isa<DraftOp, DraftSiblingsOp>(draft))
    return success();
  ProcessorChain drawn(draft->getOperand(0)), given(op.getDraftLogits());
  StringRef fault;
  if (!shareASource(drawn.raw, given.raw))
    fault = "its draft_logits are not made of the logits that the drafts were "
            "drawn from";
  else if (!llvm::equal(drawn.processors, given.processors, areAlike))
    fault = "its draft_logits pass through other processors than the logits "
            "that the drafts were drawn from";
  if (fault.empty())
    return success();
  InFlightDiagnostic error = op.emitOpError("would bias the output: ");
  error << fault
        << "; gather the very logits that the draft's first processor reads, "
           "after any arithmetic, and process them alike, or vouch for the "
           "drafts with spec.assume_drawn";
  error.attachNote(draft->getLoc()) << "the drafts are drawn here";
  return error;
}

/// Returns the operands that choose a draft's noise, if it draws with any.
static SmallVector<Value, 3> getNoiseKey(Operation *draft) {
  return TypeSwitch<Operation *, SmallVector<Value, 3>>(draft)
      .Case<DraftOp, DraftSiblingsOp>([](auto op) -> SmallVector<Value, 3> {
        return {op.getSeeds(), op.getPositions(), op.getSlot()};
      })
      .Default({});
}

static bool isSameOnEachTrip(Value value, scf::ForOp loop) {
  Operation *op = value.getDefiningOp();
  return loop.isDefinedOutsideOfLoop(value) ||
         (op && isa<arith::ConstantOp, arith::IndexCastOp>(op) &&
          llvm::all_of(op->getOperands(), [&](Value operand) {
            return isSameOnEachTrip(operand, loop);
          }));
}

/// Drafts that are drawn with one noise are not independent, as the rules need.
static LogicalResult verifyOwnNoise(AcceptOp op, Operation *draft,
                                    ArrayRef<Operation *> earlier) {
  SmallVector<Value, 3> key = getNoiseKey(draft);
  if (key.empty())
    return success();
  auto loop = draft->getParentOfType<scf::ForOp>();
  bool repeats =
      loop && !loop->isAncestor(op) && llvm::all_of(key, [&](Value operand) {
        return isSameOnEachTrip(operand, loop);
      });
  if (!repeats && llvm::none_of(earlier, [&](Operation *other) {
        return llvm::equal(getNoiseKey(other), key, areSameOperands);
      }))
    return success();
  InFlightDiagnostic error =
      op.emitOpError("would bias the output: two of its drafts are drawn with "
                     "one slot; give draft token i the slot i");
  error.attachNote(draft->getLoc()) << "this op repeats a slot";
  return error;
}

LogicalResult spec::verifyDraftFlow(AcceptOp op) {
  if (!op.readsDraftLaw() || op.getLossy())
    return success();
  SmallVector<Operation *> drafts;
  for (Value source : findBeginnings(op.getDrafts())) {
    DrawnAttr drawn = getDeclaredOrigin(source);
    if (!drawn)
      return reportUnknownOrigin(op, source);
    if (failed(verifyIsLossless(op, {drawn, source})))
      return failure();
    Operation *draft = source.getDefiningOp();
    if (!draft)
      continue;
    if (failed(verifyLaw(op, draft)) ||
        failed(verifyOwnNoise(op, draft, drafts)))
      return failure();
    drafts.push_back(draft);
  }
  return success();
}
