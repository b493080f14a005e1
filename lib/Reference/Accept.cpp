//===- Accept.cpp - Runs a rule and reports its path ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Evaluation.h"
#include "Rules.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

static Ending runRule(Rule rule, Verification &tree) {
  if (tree.isTargetGreedy() || tree.isDraftGreedy())
    return runMatch(tree);
  switch (rule) {
  case Rule::Match:
    return runMatch(tree);
  case Rule::TargetOnly:
    return runTargetOnly(tree);
  case Rule::Rejection:
    return runRejection(tree);
  case Rule::Traversal:
    return runTraversal(tree);
  }
  llvm_unreachable("unknown rule");
}

static spec_finish getFinish(const Verification &tree,
                             ArrayRef<int64_t> tokens) {
  if (!tokens.empty() && tree.isStopToken(tokens.back()))
    return SPEC_FINISH_STOP;
  if (static_cast<int64_t>(tokens.size()) == tree.getMaxNew())
    return SPEC_FINISH_LENGTH;
  return SPEC_FINISH_NONE;
}

static void writeResults(AcceptOp op, Request &request,
                         const Verification &tree, const Ending &ending) {
  ArrayRef<int64_t> path = tree[ending.node].path;
  SmallVector<int64_t> tokens;
  for (int64_t node : path) {
    request.append(op.getPath(), node);
    tokens.push_back(tree[node].token);
  }
  if (ending.finalToken != -1)
    tokens.push_back(ending.finalToken);
  request.append(op.getCounts(), tokens.size());

  for (auto [depth, token] : llvm::enumerate(tokens)) {
    request.append(op.getTokens(), token);
    int64_t parent = depth == 0 ? 0 : path[depth - 1];
    if (Value raw = op.getReport(Report::RawLogprobs))
      request.append(
          raw, logSoftmaxAt(tree.getRawLogits(parent), token, request.referee));
    if (Value processed = op.getReport(Report::ProcessedLogprobs))
      request.append(processed, logSoftmaxAt(tree.getLogits(parent), token,
                                             request.referee));
  }
  if (Value finished = op.getReport(Report::Finished))
    request.append(finished, getFinish(tree, tokens));
  if (Value proposed = op.getReport(Report::Proposed))
    request.append(proposed, tree.countConnectedDrafts());
  if (Value accepted = op.getReport(Report::Accepted))
    request.append(accepted, path.size());
}

/// Returns how many rows the request owns, unless its offsets are bad.
static std::optional<int64_t> findRows(AcceptOp op, Request &request) {
  ArrayRef<int64_t> drafts = request.getShape(op.getDrafts());
  if (!op.isPacked())
    return drafts[1] + 1;
  std::optional<Span> rows = request.findSpan(
      op.getRowOffsets(), drafts[0], request.getInteger(op.getMaxDrafts()) + 1);
  if (!rows)
    return std::nullopt;
  request.setFirstPackedRow(rows->first);
  return rows->size;
}

static spec_request_status evaluateAccept(AcceptOp op, Request &request) {
  request.padWith(op.getTokens(), -1);
  request.padWith(op.getPath(), -1);
  std::optional<int64_t> numRows = findRows(op, request);
  if (!numRows)
    return SPEC_REQUEST_BAD_ROW_OFFSETS;
  if (*numRows == 0)
    return SPEC_REQUEST_OK;

  Verification tree(op, request);
  if (spec_request_status status = tree.prepare(*numRows))
    return status;
  Ending ending = runRule(op.getRule(), tree);
  if (ending.status == SPEC_REQUEST_OK)
    writeResults(op, request, tree, ending);
  return ending.status;
}

static const DefinedByDecision<AcceptOp, evaluateAccept> kAcceptReference;
