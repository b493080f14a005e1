//===- Rejection.cpp - Token and recursive rejection ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Residual.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

namespace {
/// A node's children, as they are tried.
struct Turn {
  /// The child to try next and the one that has passed; each may be 0.
  Expr next, accepted;
  Residual residual;

  auto tie() { return std::tie(next, accepted, residual); }
};
} // namespace

Verdict spec::buildRejection(Trial &trial) {
  ResidualBuilder laws(trial);
  DraftTree &tree = trial.tree;
  Expr none = trial.b.index(0);

  // Returns whether `child` passes, and whether its u is in range. Bounded sums
  // must never reach a rejection, so they and the exact ones share this test.
  auto test = [&](Expr row, const Residual &residual, Expr child) {
    auto [r, d] = laws.getChances(row, residual, child);
    auto [u, isInRange] = laws.getUniform(child);
    return std::pair<Expr, Expr>(u * d < r, isInRange);
  };

  auto reject = [&](Expr row, Expr child, const Residual &before) {
    Residual after = ResidualBuilder::subtractDraft(before, 1.0);
    Expr sibling = tree.findNextSibling(child);
    auto sweep = [&] {
      Residual updated = laws.updateSums(row, after, child);
      return Turn{select(ResidualBuilder::canGoOn(updated), sibling, 0), none,
                  updated};
    };
    auto prepareSibling = [&] {
      Residual bounded = laws.boundSums(row, after, child);
      auto [passes, isInRange] = test(row, bounded, sibling);
      Expr isSure = isInRange & ResidualBuilder::canGoOn(bounded) & passes;
      return kernel::branch(kernel::logicalNot(isSure), sweep,
                            Turn{sibling, none, bounded});
    };
    // The final draw needs no sums, so a chain takes no sweep here.
    return kernel::branch(sibling > 0, prepareSibling, Turn{none, none, after});
  };

  auto tryChild = [&](Expr row, Turn turn) {
    auto [passes, isInRange] = test(row, turn.residual, turn.next);
    Expr &status = turn.residual.status;
    status = require(status, isInRange, SPEC_REQUEST_INVALID_PARAMETER);
    Expr isSound = isOk(status);
    return kernel::branch(
        kernel::logicalNot(passes) & isSound,
        [&] { return reject(row, turn.next, turn.residual); },
        Turn{none, select(isSound, turn.next, 0), turn.residual});
  };

  auto visit = [&](Expr row) {
    Expr first = tree.findFirstChild(row);
    Turn turn{first, none, laws.measure(row, first > 0)};
    if (tree.isChain())
      turn =
          kernel::branch(first > 0, [&] { return tryChild(row, turn); }, turn);
    else
      turn = kernel::iterate(
          turn, [](const Turn &now) { return now.next > 0; },
          [&](const Turn &now) { return tryChild(row, now); });
    return std::pair(turn.accepted, turn.residual);
  };
  auto [node, residual] = trial.descend(laws.getBlank(), visit);
  return laws.conclude(node, residual);
}
