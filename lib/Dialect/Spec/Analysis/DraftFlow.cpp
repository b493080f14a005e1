//===- DraftFlow.cpp - Pairs drafts with the op that verifies them --------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "spec/Dialect/Spec/Analysis/Flow.h"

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

/// Compares all that does not depend on how the rows are laid out.
static bool areAlike(LogitProcessorOpInterface a, LogitProcessorOpInterface b) {
  if (a->getName() != b->getName())
    return false;
  auto getSettings = [](LogitProcessorOpInterface op) {
    return llvm::filter_to_vector(op->getOperands(), [&](Value operand) {
      auto type = dyn_cast<ShapedType>(operand.getType());
      return operand != op.getRowOffsets() && !isHistory(operand) &&
             (!type || type.getRank() == 1);
    });
  };
  if (!llvm::equal(getSettings(a), getSettings(b), areSameOperands))
    return false;
  return llvm::equal(
      a->getRegions(), b->getRegions(), [](Region &x, Region &y) {
        return llvm::equal(x.getOps(), y.getOps(), [](auto &p, auto &q) {
          return isa<IndexOp>(p)
                     ? isa<IndexOp>(q)
                     : p.getName() == q.getName() &&
                           p.getAttrDictionary() == q.getAttrDictionary();
        });
      });
}

static LogicalResult verifyLaw(AcceptOp op, Operation *draft) {
  if (!op.getDraftLogits() || !isa_and_present<DraftOp, DraftSiblingsOp>(draft))
    return success();
  ProcessorChain drawn(draft->getOperand(0)), given(op.getDraftLogits());
  SmallVector<Value> sources = findSources(given.raw);
  StringRef fault;
  if (llvm::none_of(findSources(drawn.raw), [&](Value source) {
        return llvm::is_contained(sources, source);
      }))
    fault = "its draft_logits are not made of the logits that the drafts were "
            "drawn from";
  else if (!llvm::equal(drawn.processors, given.processors, areAlike))
    fault = "its draft_logits pass through other processors than the logits "
            "that the drafts were drawn from";
  if (fault.empty())
    return success();
  InFlightDiagnostic error = op.emitOpError("would bias the output: ");
  error << fault
        << "; gather the same raw logits and process them alike, or vouch for "
           "the drafts with spec.assume_drawn";
  error.attachNote(draft->getLoc()) << "the drafts are drawn here";
  return error;
}

LogicalResult spec::verifyDraftFlow(AcceptOp op) {
  if (!op.readsDraftLaw() || op.getLossy())
    return success();
  for (Value source : findBeginnings(op.getDrafts())) {
    DrawnAttr drawn = getDeclaredOrigin(source);
    if (!drawn)
      return reportUnknownOrigin(op, source);
    if (failed(verifyIsLossless(op, {drawn, source})) ||
        failed(verifyLaw(op, source.getDefiningOp())))
      return failure();
  }
  return success();
}
