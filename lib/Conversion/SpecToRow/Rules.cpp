//===- Rules.cpp - What the rules share, and the match rule ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Rules.h"

using namespace mlir;
using namespace mlir::spec;

Trial::Trial(Request &request, AcceptOp op, DraftTree &tree)
    : Trial(request,
            {op.getRule(), op.getWithoutReplacement(), op.getUniforms(),
             op.getStopTokens(), op.getMaxNew()},
            tree, ProcessedLogits(request, op.getTarget()),
            Noise(request, op.getSeeds(), op.getPositions())) {
  using Kind = ProcessedLogits::Kind;
  if (Value law = op.getDraftLaw())
    draft.emplace(request, law,
                  op.getDraftProbs() ? Kind::Probabilities : Kind::Logits);
}

Expr Trial::isStopToken(Expr token) {
  Value stops = options.stopTokens;
  if (!stops)
    return b.boolean(false);
  auto compare = [&](Expr i, const Exprs &found) {
    return Exprs{found[0] | kernel::equal(request.readAt(stops, i).toIndex(),
                                          token.toIndex())};
  };
  Expr isListed =
      b.repeat(request.getSize(stops, 1), {b.boolean(false)}, compare)[0];
  return isListed & (token >= 0);
}

Expr Trial::isTerminal(Expr row) {
  auto test = [&] {
    Expr stops = isStopToken(tree.getToken(row));
    if (!options.maxNew)
      return stops;
    Expr depth = tree.getDepth(row);
    return stops | (depth >= request.read(options.maxNew).toIndex());
  };
  return kernel::branch(row > 0, test, b.boolean(false));
}

Verdict Trial::conclude(Expr node, Expr status, function_ref<Choice()> choose) {
  Expr needsToken = kernel::logicalNot(isTerminal(node));
  Choice choice = kernel::branch(needsToken & isOk(status), choose,
                                 Choice{b.i32(-1), status});
  return {node, choice.token, choice.status};
}

static Verdict buildMatch(Trial &trial, function_ref<Choice(Expr row)> choose) {
  auto visit = [&](Expr row) {
    Choice choice = choose(row);
    Expr child = trial.tree.findChildHolding(row, choice.token);
    return std::pair(kernel::select(isOk(choice.status), child, 0), choice);
  };
  std::pair<Expr, Choice> last = trial.descend(
      Choice{trial.b.i32(-1), trial.b.i32(SPEC_REQUEST_OK)}, visit);
  return trial.conclude(last.first, last.second.status,
                        [&] { return last.second; });
}

Verdict spec::buildRule(Trial &trial) {
  ProcessedLogits &target = trial.target;
  Expr isTargetGreedy = target.buildIsGreedy();
  Expr isDraftGreedy =
      trial.draft ? trial.draft->buildIsGreedy() : trial.b.boolean(false);

  auto matchGreedily = [&] {
    return buildMatch(trial,
                      [&](Expr row) { return chooseGreedily(target, row); });
  };
  if (target.hasOnlyMaxima())
    return matchGreedily();
  auto matchAtRandom = [&] {
    return buildMatch(trial, [&](Expr row) {
      row::NoiseKey key = trial.noise.getKey(kEmit, /*slot=*/0,
                                             trial.tree.getDepth(row).toI64());
      return chooseAtRandom(target.buildRow(row, target.filter(row)), key);
    });
  };
  auto buildOwnRule = [&] {
    switch (trial.options.rule) {
    case Rule::Match:
      return matchAtRandom();
    case Rule::Rejection:
      return buildRejection(trial);
    case Rule::Traversal:
      return buildTraversal(trial);
    case Rule::TargetOnly:
      return buildTargetOnly(trial);
    }
    llvm_unreachable("unknown rule");
  };
  auto sample = [&] {
    // With no drafts, all rules draw the same token.
    if (trial.tree.getMaxRows() == 1)
      return matchAtRandom();
    // This branch folds away when both sides share one temperature.
    return kernel::branch(isDraftGreedy, matchAtRandom, buildOwnRule);
  };
  return kernel::branch(isTargetGreedy, matchGreedily, sample);
}
