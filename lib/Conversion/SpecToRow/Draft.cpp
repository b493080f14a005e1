//===- Draft.cpp - Sampling draft tokens ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Sampling.h"
#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"
#include "spec/Dialect/Row/Utils/Builder.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::kInfinity;
using kernel::select;

/// Chooses token j, given a row of logits.
using Choose = function_ref<Choice(Expr logits, Expr j)>;

/// Checks the request, and has `draw` choose `count` tokens. Returns the first.
template <typename OpTy>
static Choice sampleDrafts(Request &request, OpTy op, int64_t count,
                           function_ref<Choice(Expr logits, Choose)> draw) {
  kernel::Builder &b = request.getBuilder();
  request.vocabulary = getVocabulary(op.getLogits());
  ProcessedLogits logits(request, op.getLogits());
  Noise noise(request, op.getSeeds(), op.getPositions());
  Expr root = b.index(0), first = request.read(op.getSlot());

  Expr status = require(b.i32(SPEC_REQUEST_OK),
                        kernel::isWithin(first, 0, kMaxDrafts - count),
                        SPEC_REQUEST_INVALID_PARAMETER);
  status = logits.buildTables(logits.checkParameters(status));

  auto greedily = [&] {
    return draw(logits.buildRow(root, logits.filterForArgMax(root)),
                [](Expr values, Expr) { return chooseGreedily(values); });
  };
  auto atRandom = [&] {
    return draw(logits.buildRow(root, logits.filter(root)),
                [&](Expr values, Expr offset) {
                  return chooseAtRandom(
                      values, noise.getKey(kDraft, first + offset.toI32()));
                });
  };
  auto choose = [&] {
    // Only `spec.draft` is given those, and it draws once.
    if (logits.hasOnlyMaxima())
      return chooseGreedily(logits, root);
    return kernel::branch(logits.buildIsGreedy(), greedily, atRandom);
  };
  return kernel::branch(isOk(status), choose, Choice{b.i32(-1), status});
}

static Expr getTokenOrNone(const Choice &choice) {
  return select(isOk(choice.status), choice.token, -1);
}

static void lowerDraft(Request &request, DraftOp op) {
  Choice choice = sampleDrafts(request, op, 1, [&](Expr logits, Choose choose) {
    return choose(logits, request.getBuilder().index(0));
  });
  request.write(op.getTokens(), getTokenOrNone(choice));
  request.write(op.getStatus(), choice.status);
}

static const LowersToRows<DraftOp, lowerDraft> kDraftLowering;

static void lowerDraftSiblings(Request &request, DraftSiblingsOp op) {
  kernel::Builder &b = request.getBuilder();
  int64_t count = op.getCount();
  Expr drawn = request.allocate(MemRefType::get(count, b.getI32Type()));

  auto dropEarlier = [&](Expr logits, Expr j) {
    Expr ids = row::iota(b.i32(0), kernel::getLength(logits));
    Expr uses = row::count(ids, 0, j, [&](Expr node) {
      return Exprs{b.load(drawn, node - 1), node - 1};
    });
    return select(uses > 0, -kInfinity, logits);
  };
  Choice first =
      sampleDrafts(request, op, count, [&](Expr logits, Choose choose) {
        auto visit = [&](Expr j, const Choice &earlier) {
          Choice choice = choose(
              op.getWithoutReplacement() ? dropEarlier(logits, j) : logits, j);
          b.store(getTokenOrNone(choice), drawn, j);
          b.barrier();
          // Only the first draw can fail the request; a later one has run out.
          return std::pair(
              j + 1, kernel::branch(j > 0, [&] { return earlier; }, choice));
        };
        return row::walk(b.index(count), count,
                         Choice{b.i32(-1), b.i32(SPEC_REQUEST_OK)}, visit);
      });

  b.repeat(count, {}, [&](Expr j, const Exprs &) {
    Expr token = kernel::branch(
        isOk(first.status), [&] { return b.load(drawn, j); }, b.i32(-1));
    request.write(op.getTokens(), token, j);
    return Exprs();
  });
  request.write(op.getStatus(), first.status);
}

static const LowersToRows<DraftSiblingsOp, lowerDraftSiblings>
    kDraftSiblingsLowering;
