//===- SGLang.cpp - SGLang's trees ----------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "InverseCDF.h"
#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"
#include "spec/Dialect/Row/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

namespace {
/// Where the walk of a linked tree stands.
struct Descent {
  Expr node, slot, depth;
  /// The child to try next, or 0.
  Expr next;
  /// The probability of the children that have failed, and the token of the
  /// last that had any, or -1.
  Expr failedMass, lastToken;
  /// How many nodes have been tried. A cycle would try one twice.
  Expr steps;
  Expr status;

  auto tie() {
    return std::tie(node, slot, depth, next, failedMass, lastToken, steps,
                    status);
  }
};

template <typename OpTy>
class LinkedTree {
public:
  LinkedTree(Request &request, OpTy op)
      : b(request.getBuilder()), request(request), op(op),
        numNodes(request.getSize(op.getCandidates(), 1)),
        maxDepth(request.getSize(op.getAcceptIndex(), 1) - 1) {}

  /// `passes(descent, token)` tests a child, and may note its failure there.
  /// `conclude(descent)` gives the final token, and may fail the request.
  void build(function_ref<Expr(Descent &, Expr token)> passes,
             function_ref<Expr(Descent &)> conclude) {
    Expr root = b.index(0), slot = getSlot(root);
    Expr isSound = isSlot(slot) & (maxDepth >= 0);
    auto walk = [&] {
      Descent start{root, slot, root, root,
                    {},   {},   root, b.i32(SPEC_REQUEST_OK)};
      Descent end = kernel::iterate(
          enter(start), [](const Descent &now) { return now.next > 0; },
          [&](const Descent &now) { return tryChild(now, passes); });
      predict(end.slot, conclude(end));
      return Exprs{end.depth, end.status};
    };
    Exprs found = b.ifElse(isSound, walk, {root, b.i32(SPEC_REQUEST_BAD_TREE)});
    request.write(op.getAcceptTokenNum(), found[0]);
    request.write(op.getStatus(), found[1]);
  }

  /// Returns which tokens the children of the walk's last node hold, if they
  /// have all failed.
  Expr markFailedChildren(const Descent &end, int64_t vocabulary) {
    Expr first = read(op.getRetriveNextToken(), end.node);
    Expr wereTried = isOk(end.status) & (end.depth < maxDepth) & (first > 0);
    auto link = [&](Expr child) {
      return Exprs{read(op.getCandidates(), child).toI32(),
                   kernel::max(read(op.getRetriveNextSibling(), child), 0)};
    };
    return row::count(row::iota(b.i32(0), vocabulary), 0,
                      select(wereTried, first, 0), link) > 0;
  }

private:
  Expr read(Value tensor, Expr node) {
    return request.readAt(tensor, node).toIndex();
  }
  Expr getSlot(Expr node) { return read(op.getRetriveIndex(), node); }
  Expr isSlot(Expr slot) {
    return kernel::isWithin(slot, 0, request.getSize(op.getPredicts(), 0) - 1);
  }

  void predict(Expr slot, Expr token) {
    Expr predicts = request.getBuffer(op.getPredicts());
    b.store(token.to(predicts.getElementType()), predicts, slot);
  }

  /// Makes the node that `link` names the next to try, if that is safe.
  Descent follow(Descent now, Expr link) {
    Expr isNode =
        kernel::isWithin(link, 1, numNodes - 1) & (now.steps < numNodes);
    isNode = kernel::branch(
        isNode, [&] { return isSlot(getSlot(link)); }, b.boolean(false));
    now.status = require(now.status, isNode | kernel::equal(link, -1),
                         SPEC_REQUEST_BAD_TREE);
    now.next = select(isNode & isOk(now.status), link, 0);
    now.steps = now.steps + 1;
    return now;
  }

  Descent enter(Descent now) {
    request.write(op.getAcceptIndex(), now.slot, now.depth);
    now.failedMass = b.f32(0);
    now.lastToken = b.index(-1);
    Expr first = read(op.getRetriveNextToken(), now.node);
    return follow(now, select(now.depth < maxDepth, first, -1));
  }

  Descent tryChild(Descent now, function_ref<Expr(Descent &, Expr)> passes) {
    Expr child = now.next, token = read(op.getCandidates(), child);
    Expr isAccepted = passes(now, token);
    auto descend = [&] {
      predict(now.slot, token);
      Descent below = now;
      below.node = child;
      below.slot = getSlot(child);
      below.depth = now.depth + 1;
      return enter(below);
    };
    return kernel::branch(isAccepted, descend, [&] {
      return follow(now, read(op.getRetriveNextSibling(), child));
    });
  }

  kernel::Builder &b;
  Request &request;
  OpTy op;
  Expr numNodes, maxDepth;
};
} // namespace

static void lowerSGLangGreedy(Request &request, SGLangGreedyOp op) {
  auto predict = [&](Descent &now) {
    return request.getBuilder()
        .load(request.getBuffer(op.getTargetPredict()), now.slot)
        .toIndex();
  };
  LinkedTree(request, op)
      .build([&](Descent &now,
                 Expr token) { return kernel::equal(token, predict(now)); },
             predict);
}

static const LowersToRows<SGLangGreedyOp, lowerSGLangGreedy>
    kSGLangGreedyLowering;

static void lowerSGLangSampling(Request &request, SGLangSamplingOp op) {
  kernel::Builder &b = request.getBuilder();
  int64_t vocabulary = getVocabulary(op.getTargetProbs());
  LinkedTree tree(request, op);
  auto readLaw = [&](Expr node) {
    return request.readRow(op.getTargetProbs(), node).toF32();
  };

  auto passes = [&](Descent &now, Expr token) {
    Expr isToken = kernel::isWithin(token, 0, vocabulary - 1);
    now.status = require(now.status, isToken | kernel::equal(token, -1),
                         SPEC_REQUEST_TOKEN_OUT_OF_RANGE);
    Expr p = kernel::branch(
        isToken, [&] { return row::extract(readLaw(now.node), token); },
        b.f32(0));
    // As in SGLang, a NaN stays in the sum, and fails the later siblings too.
    now.failedMass = now.failedMass + p;
    now.lastToken = select(p > 0.0, token, now.lastToken);
    Expr u = request.readAt(op.getUniformSamples(), now.node);
    Expr isLikely = p >= request.read(op.getThresholdSingle());
    Expr bar = now.failedMass / request.read(op.getThresholdAcc());
    return (p > 0.0) & ((u < bar) | isLikely);
  };
  auto conclude = [&](Descent &end) {
    Expr hasFailed = tree.markFailedChildren(end, vocabulary);
    Expr token =
        invertCDF(select(hasFailed, 0.0, kernel::max(readLaw(end.node), 0.0)),
                  request.read(op.getUniformSamplesForFinalSampling()));
    token = select(token >= 0, token, end.lastToken);
    end.status = require(end.status, token >= 0, SPEC_REQUEST_NO_ALLOWED_TOKEN);
    return select(token >= 0, token, vocabulary - 1);
  };
  tree.build(passes, conclude);
}

static const LowersToRows<SGLangSamplingOp, lowerSGLangSampling>
    kSGLangSamplingLowering;
