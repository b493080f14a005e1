//===- AcceptOp.cpp - The op that verifies drafts -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::detail;

static ArrayRef<Report> getNames(ReportsAttr reporting) {
  return reporting ? reporting.getReports() : ArrayRef<Report>();
}

static bool isLogprobs(Report report) {
  return report == Report::RawLogprobs || report == Report::ProcessedLogprobs;
}

LogicalResult AcceptOp::inferReturnTypes(MLIRContext *context,
                                         std::optional<Location> loc,
                                         Adaptor adaptor,
                                         SmallVectorImpl<Type> &types) {
  int64_t batch = getSizeOrDynamic(adaptor.getSeeds(), 0);
  int64_t drafts = getSizeOrDynamic(adaptor.getDrafts(), 1);
  int64_t rows = getOneMore(drafts);
  Type perRequest = getI32Tensor(context, batch);
  types.assign({getI32Tensor(context, {batch, rows}), perRequest,
                getI32Tensor(context, {batch, drafts}), perRequest});
  for (Report report : getNames(adaptor.getReportingAttr()))
    types.push_back(isLogprobs(report) ? getF32Tensor(context, {batch, rows})
                                       : perRequest);
  return success();
}

Value AcceptOp::getReport(Report report) {
  for (auto [name, result] :
       llvm::zip(getNames(getReportingAttr()), getReports()))
    if (name == report)
      return result;
  return {};
}

void AcceptOp::addExtraPorts(SmallVectorImpl<Port> &ports) {
  for (auto [name, result] :
       llvm::zip(getNames(getReportingAttr()), getReports())) {
    Dims dims{{Extent::Batch}};
    if (isLogprobs(name))
      dims.push_back({Extent::Drafts, 1});
    ports.push_back({result, stringifyReport(name), dims});
  }
}

static LogicalResult verifyRuleOperands(AcceptOp op) {
  // A1
  if (op.getDraftLogits() && op.getDraftProbs())
    return op.emitOpError("takes draft_logits or draft_probs, not both");
  if (op.readsDraftLaw() && !op.getDraftLaw())
    return op.emitOpError(
        "needs the law that the drafts were drawn from: give draft_logits or "
        "draft_probs, or use the match rule for deterministic drafts");
  // A2
  if (!op.readsDraftLaw() &&
      (op.getDraftLaw() || op.getUniforms() || op.getWithoutReplacement()))
    return op.emitOpError("reads no draft_logits, draft_probs, uniforms or "
                          "without_replacement under the ")
           << stringifyRule(op.getRule())
           << " rule: drop them, or use rejection";
  // A3
  if (!op.getDraftProbs())
    return success();
  for (Operation *processor : ProcessorChain(op.getDraftProbs()).processors) {
    if (auto cut = dyn_cast<VocabularyOp>(processor);
        cut &&
        static_cast<int64_t>(cut.getSize()) < getVocabulary(cut.getLogits())) {
      InFlightDiagnostic error = op.emitOpError(
          "would lose mass that the drafts were drawn from: keep every column "
          "of draft_probs, and pad the target if it is shorter");
      error.attachNote(cut.getLoc()) << "columns are dropped here";
      return error;
    }
    if (keepsLogitsRaw(processor))
      continue;
    InFlightDiagnostic error = op.emitOpError(
        "was given logits as draft_probs: pass them as draft_logits");
    error.attachNote(processor->getLoc()) << "the logits come from here";
    return error;
  }
  return success();
}

LogicalResult AcceptOp::verify() {
  if (failed(verifyRuleOperands(*this)) ||
      failed(verifyPackedRows(*this, getRowOffsets(), getMaxDrafts())))
    return failure();
  // A4
  if (failed(verifyPacking(*this, getTarget(), getRowOffsets())) ||
      failed(verifyPacking(*this, getDraftLaw(), getRowOffsets())))
    return failure();
  // A5
  TreeAttr tree = getTreeAttr();
  if (tree && !tree.isChain() && getParents())
    return emitOpError("takes parents or a static tree, not both");
  int64_t capacity = tree ? tree.getNumDrafts() : kMaxDrafts;
  std::optional<int64_t> drafts = getStaticNumDrafts(*this);
  if (drafts && (*drafts < 0 || *drafts > capacity))
    return emitOpError("has ")
           << *drafts << " drafts, but room for 0 to " << capacity;
  // A6
  ArrayRef<Report> names = getNames(getReportingAttr());
  for (Report name : names)
    if (llvm::count(names, name) > 1)
      return emitOpError("reports ") << stringifyReport(name) << " twice";
  // A7
  return verifyPairing(*this);
}
