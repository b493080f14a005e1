//===- Accept.cpp - The inputs and outputs of spec.accept -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Rules.h"
#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"
#include "spec/Dialect/Row/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

namespace {
/// Where a request's rows are.
struct Rows {
  /// N, which sizes the outputs.
  Expr numSlots;
  /// -1 if the offsets are unusable.
  Expr count;
  Expr status;
};
} // namespace

static Rows locateRows(Request &request, AcceptOp op) {
  if (!op.isPacked()) {
    Expr numSlots = request.getSize(op.getDrafts(), 1);
    return {numSlots, numSlots + 1, request.getBuilder().i32(SPEC_REQUEST_OK)};
  }
  PackedRows rows = request.locatePackedRows(
      op.getRowOffsets(), request.read(op.getMaxDrafts()),
      request.getSize(op.getDrafts(), 0));
  return {request.read(op.getMaxDrafts()).toIndex(),
          select(isOk(rows.status), rows.count, -1), rows.status};
}

namespace {
/// Checks a request, has a rule judge it, and writes what it emits.
class AcceptBuilder {
public:
  AcceptBuilder(Request &request, AcceptOp op)
      : b(request.getBuilder()), request(request), op(op),
        rows(locateRows(request, op)),
        tree(request, op.getDrafts(), op.getTreeAttr(), op.getParents(),
             rows.count),
        trial(request, op, tree) {
    request.tree = &tree;
    request.vocabulary = getVocabulary(op.getTarget());
  }

  void build() {
    Expr status = checkInputs(), isPadding = kernel::equal(rows.count, 0);
    Expr isLive = kernel::logicalNot(isPadding);
    status = kernel::branch(
        isLive, [&] { return buildTables(status); }, b.i32(SPEC_REQUEST_OK));

    auto judge = [&] {
      Verdict verdict = dropIfFailed(buildRule(trial));
      writeLogprobs(Report::RawLogprobs, ProcessedLogits::Kind::RawLogits,
                    verdict);
      writeLogprobs(Report::ProcessedLogprobs, ProcessedLogits::Kind::Logits,
                    verdict);
      return verdict;
    };
    Expr isRunnable = isLive & isOk(status) & (getMaxNew() > 0);
    emit(kernel::branch(isRunnable, judge,
                        Verdict{b.index(0), b.i32(-1), status}),
         isLive);
  }

private:
  Expr getMaxNew() {
    return op.getMaxNew() ? request.read(op.getMaxNew()).toIndex()
                          : b.index(INT32_MAX);
  }

  Expr checkInputs() {
    Expr status = trial.target.checkParameters(rows.status);
    if (trial.draft)
      status = trial.draft->checkParameters(status);
    status = require(status, getMaxNew() >= 0, SPEC_REQUEST_INVALID_PARAMETER);
    status = tree.checkTokens(status);
    if (Value stops = op.getStopTokens()) {
      auto check = [&](Expr i, const Exprs &state) {
        Expr isInRange = kernel::isWithin(request.readAt(stops, i), -1,
                                          request.vocabulary - 1);
        return Exprs{
            require(state[0], isInRange, SPEC_REQUEST_TOKEN_OUT_OF_RANGE)};
      };
      status = b.repeat(request.getSize(stops, 1), {status}, check)[0];
    }
    return tree.checkParents(status);
  }

  Expr buildTables(Expr status) {
    Expr ofTarget = trial.target.buildTables(status);
    return trial.draft ? select(isOk(ofTarget),
                                trial.draft->buildTables(status), ofTarget)
                       : ofTarget;
  }

  static Verdict dropIfFailed(const Verdict &verdict) {
    Expr succeeded = isOk(verdict.status);
    return {select(succeeded, verdict.node, 0),
            select(succeeded, verdict.token, -1), verdict.status};
  }

  /// Walks the accepted path again, so that no rule need keep its statistics.
  void writeLogprobs(Report report, ProcessedLogits::Kind kind,
                     const Verdict &verdict) {
    Value result = op.getReport(report);
    if (!request.isReturned(result))
      return;
    ProcessedLogits logits(request, op.getTarget(), kind);
    auto visit = [&](Expr row, const Exprs &) {
      Statistics statistics = logits.normalize(row, logits.filter(row));
      Expr child = findOnPath(row, verdict.node);
      Expr token = kernel::branch(
          child > 0, [&] { return tree.getToken(child); },
          kernel::max(verdict.token, 0).toIndex());
      Expr logit = row::extract(logits.buildRow(row, statistics), token);
      request.write(result, getLogprob(logit, statistics.summary),
                    tree.getDepth(row));
      Expr isRead = (child < verdict.node) | (verdict.token >= 0);
      return Exprs{select(isRead & (child > 0), child, -1)};
    };
    row::walk(b, tree.getLimit(), tree.getMaxRows(), {}, visit);
  }

  /// Returns the child of `row` on the path to `end`, or 0 if `row` is the end.
  Expr findOnPath(Expr row, Expr end) {
    if (tree.isChain())
      return select(row < end, row + 1, 0);
    return b.loop(
        {end, b.index(0)}, [&](const Exprs &state) { return state[0] > row; },
        [&](const Exprs &state) {
          return Exprs{tree.getParent(state[0]), state[0]};
        })[1];
  }

  void emit(const Verdict &verdict, Expr isLive) {
    Expr depth = tree.getDepth(verdict.node);
    Expr count = select(verdict.token >= 0, depth + 1, depth);
    writePadding(depth, count);
    request.write(op.getTokens(), verdict.token, depth);
    auto writeDraft = [&](Expr i, const Exprs &node) {
      request.write(op.getTokens(), tree.getToken(node[0]), depth - 1 - i);
      request.write(op.getPath(), node[0], depth - 1 - i);
      return Exprs{tree.getParent(node[0])};
    };
    b.repeat(depth, {verdict.node}, writeDraft);
    request.write(op.getCounts(), count);
    request.write(op.getStatus(), verdict.status);

    auto report = [&](Report name, function_ref<Expr()> value) {
      if (Value result = op.getReport(name); request.isReturned(result))
        request.write(result, kernel::branch(
                                  isLive & isOk(verdict.status),
                                  [&] { return value().toI32(); }, b.i32(0)));
    };
    report(Report::Accepted, [&] { return depth; });
    report(Report::Proposed, [&] { return tree.countConnected(); });
    report(Report::Finished, [&] { return getFinish(verdict, count); });
  }

  void writePadding(Expr depth, Expr count) {
    b.repeat(rows.numSlots - depth, {}, [&](Expr i, const Exprs &) {
      request.write(op.getPath(), b.i32(-1), depth + i);
      request.write(op.getTokens(), b.i32(-1), depth + i + 1);
      return Exprs();
    });
    b.repeat(rows.numSlots + 1 - count, {}, [&](Expr i, const Exprs &) {
      for (Report name : {Report::RawLogprobs, Report::ProcessedLogprobs})
        request.write(op.getReport(name), b.f32(0), count + i);
      return Exprs();
    });
  }

  Expr getFinish(const Verdict &verdict, Expr count) {
    Expr endsWithDraft = (verdict.token < 0) & (verdict.node > 0);
    Expr last = kernel::branch(
        endsWithDraft, [&] { return tree.getToken(verdict.node); },
        verdict.token.toIndex());
    Expr otherwise = select(count >= getMaxNew(), b.i32(SPEC_FINISH_LENGTH),
                            SPEC_FINISH_NONE);
    return select(trial.isStopToken(last), SPEC_FINISH_STOP, otherwise);
  }

  kernel::Builder &b;
  Request &request;
  AcceptOp op;
  Rows rows;
  DraftTree tree;
  Trial trial;
};
} // namespace

static void lowerAccept(Request &request, AcceptOp op) {
  AcceptBuilder(request, op).build();
}

static const LowersToRows<AcceptOp, lowerAccept> kAcceptLowering;
