//===- Rules.h - The acceptance rules -------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOROW_RULES_H
#define SPEC_LIB_CONVERSION_SPECTOROW_RULES_H

#include "DraftTree.h"
#include "Sampling.h"

namespace mlir::spec {

/// What a rule decides. The rest is meaningful only if `status` is 0.
struct Verdict {
  /// The last node of the accepted path.
  Expr node;
  /// The target's own token, or -1 if the node is terminal.
  Expr token;
  Expr status;

  auto tie() { return std::tie(node, token, status); }
};

/// The attributes and optional operands of `spec.accept` that shape a rule.
struct RuleOptions {
  Rule rule;
  bool withoutReplacement = false;
  Value uniforms = {}, stopTokens = {}, maxNew = {};
};

/// What a rule works with: a request whose inputs have been checked.
struct Trial {
  Trial(Request &request, AcceptOp op, DraftTree &tree);
  Trial(Request &request, const RuleOptions &options, DraftTree &tree,
        ProcessedLogits target, const Noise &noise)
      : b(request.getBuilder()), request(request), options(options), tree(tree),
        target(std::move(target)), noise(noise) {}

  Expr isStopToken(Expr token);
  /// Whether a path that reaches `row` ends there, with no further token.
  Expr isTerminal(Expr row);

  /// Walks down from the root. `visit(row)` returns the child to go on to, or
  /// 0, and a state. Returns the last node, and the state of the last row read.
  template <typename State, typename Visit>
  std::pair<Expr, State> descend(const State &blank, const Visit &visit);

  /// Ends the path at `node`, whose final token `choose` gives if it needs one.
  Verdict conclude(Expr node, Expr status, function_ref<Choice()> choose);

  /// The noise of the final token after `node`.
  row::NoiseKey getFinalKey(Expr node) {
    return noise.getKey(kEmit, node.toI32());
  }

  Choice drawFromResidual(Expr node, Expr residual, Expr p) {
    return {chooseFromResidual(residual, p, getFinalKey(node)),
            b.i32(SPEC_REQUEST_OK)};
  }

  kernel::Builder &b;
  Request &request;
  RuleOptions options;
  DraftTree &tree;
  ProcessedLogits target;
  /// q, for a rule that reads it.
  std::optional<ProcessedLogits> draft;
  Noise noise;
};

template <typename State, typename Visit>
std::pair<Expr, State> Trial::descend(const State &blank, const Visit &visit) {
  struct Position {
    Expr node;
    State state;
    auto tie() { return std::tie(node, state); }
  };
  auto step = [&](Expr row, const Position &) {
    std::pair<Expr, State> found = visit(row);
    Expr child = found.first, hasChild = child > 0;
    Expr goesOn = hasChild & kernel::logicalNot(isTerminal(child));
    return std::pair(
        kernel::select(goesOn, child, -1),
        Position{kernel::select(hasChild, child, row), found.second});
  };
  Position last = row::walk(tree.getLimit(), tree.getMaxRows(),
                            Position{b.index(0), blank}, step);
  return {last.node, last.state};
}

Verdict buildTargetOnly(Trial &trial);
Verdict buildRejection(Trial &trial);
Verdict buildTraversal(Trial &trial);

/// Builds the rule of `trial`, and the match rule for greedy requests.
Verdict buildRule(Trial &trial);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOROW_RULES_H
