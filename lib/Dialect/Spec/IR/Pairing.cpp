//===- Pairing.cpp - Which rules are lossless for which drafts ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::spec;

DrawnAttr spec::getDeclaredOrigin(Value tokens) {
  if (auto source = tokens.getDefiningOp<DraftSourceOpInterface>())
    return source.getDrawn();
  auto argument = dyn_cast<BlockArgument>(tokens);
  if (!argument || !argument.getOwner()->isEntryBlock())
    return {};
  auto function =
      dyn_cast_or_null<FunctionOpInterface>(argument.getOwner()->getParentOp());
  if (!function)
    return {};
  return function.getArgAttrOfType<DrawnAttr>(
      argument.getArgNumber(), SpecDialect::DrawnAttrHelper::getNameStr());
}

SmallVector<Origin> spec::findOrigins(OpOperand &use) {
  SmallVector<Origin> origins;
  SetVector<Value> reached;
  reached.insert(use.get());
  for (size_t next = 0; next < reached.size();) {
    Value value = reached[next++];
    Operation *producer = value.getDefiningOp();
    // A later op is not verified yet, and asking it may close a cycle.
    if (isa_and_present<DraftSourceOpInterface>(producer) &&
        !detail::isWrittenBefore(producer, use.getOwner()))
      origins.push_back({DrawnAttr(), value});
    else if (DrawnAttr drawn = getDeclaredOrigin(value))
      origins.push_back({drawn, value});
    // Other dialects' ops reshape and join tokens. Floats are a model's pass.
    else if (producer && !isa<AcceptOp>(producer) &&
             getElementTypeOrSelf(value).isInteger())
      reached.insert_range(producer->getOperands());
  }
  return origins;
}

namespace {
struct Bias {
  StringRef cause, remedy;
};
} // namespace

/// A rule that reads q must know the law of each token given all that it has
/// seen. So the token's value may not decide whether or when it is tried.
static std::optional<Bias> findBias(AcceptOp op, DrawnAttr drawn) {
  if (drawn.getMethod() == Method::Chosen)
    return Bias{"the drafts were chosen, not sampled, so q is not their law",
                "use the match rule"};
  if (drawn.getEdit() == Edit::Cut)
    return Bias{"a draft's own token decided whether it is verified",
                "keep that token and stop after it, or use the match rule"};
  if (drawn.getEdit() == Edit::Reranked)
    return Bias{"reranking keeps a sampled node for its own probability",
                "fix the tree's shape before drawing, or use the match rule"};
  if (!op.mayBranch())
    return std::nullopt;
  if (drawn.getEdit() == Edit::Sorted)
    return Bias{"siblings are not tried in the order in which they were drawn",
                "keep that order, or use the match rule"};
  bool areDistinct = drawn.getMethod() == Method::WithoutReplacement;
  if (areDistinct && !op.getWithoutReplacement())
    return Bias{
        "siblings drawn without replacement are verified as independent",
        "add without_replacement to the rule"};
  if (!areDistinct && op.getWithoutReplacement())
    return Bias{
        "independent siblings are verified as drawn without replacement",
        "drop without_replacement from the rule"};
  return std::nullopt;
}

LogicalResult spec::verifyIsLossless(AcceptOp op, Origin origin) {
  std::optional<Bias> bias = findBias(op, origin.drawn);
  if (!bias)
    return success();
  InFlightDiagnostic error = op.emitOpError("would bias the output under the ");
  error << stringifyRule(op.getRule()) << " rule: " << bias->cause << "; "
        << bias->remedy << ", or mark it lossy if the bias is intended";
  error.attachNote(origin.source.getLoc())
      << "these drafts are " << origin.drawn;
  return error;
}

LogicalResult spec::detail::verifyPairing(AcceptOp op) {
  if (!op.readsDraftLaw() || op.getLossy())
    return success();
  for (Origin origin : findOrigins(op.getDraftsMutable())) {
    if (!origin.drawn)
      return emitLateDefinition(op, "a draft", origin.source);
    if (failed(verifyIsLossless(op, origin)))
      return failure();
  }
  return success();
}
