//===- TargetOnly.cpp - The target-only rule ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Rules.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

namespace {
/// How far the running sum over a node's children has come.
struct Scan {
  Expr next, last, sum;
  auto tie() { return std::tie(next, last, sum); }
};

/// What the final draw needs of the last row.
struct Visit {
  Statistics p;
  Expr lastChild;
  auto tie() { return std::tie(p, lastChild); }
};
} // namespace

Verdict spec::buildTargetOnly(Trial &trial) {
  kernel::Builder &b = trial.b;
  DraftTree &tree = trial.tree;
  ProcessedLogits &target = trial.target;

  auto visit = [&](Expr row) {
    Statistics p = target.normalize(row, target.filter(row));
    Expr weights = target.buildWeights(row, p);
    Expr bar =
        row::uniform(b.i32(0), trial.noise.getKey(kAcceptTest, row.toI32())) *
        p.summary.sum;
    auto goesOn = [&](const Scan &scan) {
      return (scan.next > 0) & (scan.sum <= bar);
    };
    auto addChild = [&](const Scan &scan) {
      Expr token = tree.getToken(scan.next);
      Expr isNew = kernel::equal(tree.findChildHolding(row, token), scan.next);
      Expr weight = select(isNew, row::extract(weights, token), 0.0);
      return Scan{tree.findNextSibling(scan.next), scan.next,
                  scan.sum + weight};
    };
    Scan scan = kernel::iterate(
        Scan{tree.findFirstChild(row), b.index(0), b.f32(0)}, goesOn, addChild);
    Expr passes = isOk(getRowStatus(p.summary.peak)) & (scan.sum > bar);
    return std::pair(select(passes, scan.last, 0), Visit{p, scan.last});
  };
  std::pair<Expr, Visit> end =
      trial.descend(Visit{target.getBlank(), b.index(0)}, visit);

  Expr node = end.first;
  const Visit &last = end.second;
  auto withoutChildren = [&] {
    Expr p = target.buildWeights(node, last.p);
    Expr isChild = tree.markChildren(node, last.lastChild);
    return trial.drawFromResidual(node, select(isChild, 0.0, p), p);
  };
  return trial.conclude(node, getRowStatus(last.p.summary.peak),
                        withoutChildren);
}
