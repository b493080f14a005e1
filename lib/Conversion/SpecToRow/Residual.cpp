//===- Residual.cpp - What is left of a node's laws after rejections ------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Residual.h"

#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;

/// Far more than the rounding of a row's sum.
static constexpr double kSumSlack = 1.0 / 256;

Residual ResidualBuilder::getBlank() {
  Expr zero = b.f32(0);
  return {target.getBlank(),
          draft.getBlank(),
          b.i32(SPEC_REQUEST_OK),
          zero,
          zero,
          zero};
}

Residual ResidualBuilder::measure(Expr row, Expr hasChildren) {
  Residual leaf = getBlank();
  leaf.p = target.filter(row);
  auto normalize = [&] {
    Statistics q = draft.filter(row);
    Statistics p = target.normalize(row, leaf.p);
    q = draft.normalize(row, q);
    Expr status = getRowStatus(p.summary.peak);
    status = require(status, isOk(getRowStatus(q.summary.peak)),
                     SPEC_REQUEST_BAD_DRAFT_LAW);
    return Residual{p, q, status, leaf.scale, p.summary.sum, q.summary.sum};
  };
  return kernel::branch(hasChildren, normalize, leaf);
}

Expr ResidualBuilder::buildDifference(Expr row, const Residual &residual) {
  Expr p = target.buildWeights(row, residual.p);
  return kernel::fma(draft.buildWeights(row, residual.q), residual.scale * -1.0,
                     p);
}

std::pair<Expr, Expr>
ResidualBuilder::getChances(Expr row, const Residual &residual, Expr child) {
  Expr token = trial.tree.getToken(child);
  Expr r =
      kernel::max(row::extract(buildDifference(row, residual), token), 0.0);
  Expr d = row::extract(draft.buildWeights(row, residual.q), token);
  return {r / residual.targetMass, d / residual.draftMass};
}

Residual ResidualBuilder::subtractDraft(Residual residual,
                                        kernel::Term weight) {
  residual.scale =
      residual.scale + residual.targetMass / (residual.draftMass * weight);
  return residual;
}

Residual ResidualBuilder::updateSums(Expr row, Residual residual, Expr child) {
  Expr left = kernel::max(buildDifference(row, residual), 0.0);
  residual.targetMass = row::reduce(row::Combiner::Add, left);
  if (trial.options.withoutReplacement && !trial.tree.isChain()) {
    // Subtracting the children from the sum would cancel where q is peaked.
    Expr q = draft.buildWeights(row, residual.q);
    residual.draftMass = row::reduce(
        row::Combiner::Add,
        kernel::select(trial.tree.markChildren(row, child), 0.0, q));
  }
  return residual;
}

Residual ResidualBuilder::boundSums(Expr row, Residual residual, Expr child) {
  residual.targetMass = residual.targetMass * (1 + kSumSlack);
  if (trial.options.withoutReplacement) {
    Expr q = draft.buildWeights(row, residual.q);
    residual.draftMass = residual.draftMass * (1 - kSumSlack) -
                         row::extract(q, trial.tree.getToken(child));
  }
  return residual;
}

Expr ResidualBuilder::canGoOn(const Residual &residual) {
  Expr least = residual.q.summary.sum * kMinRemainingMass;
  return (residual.targetMass > 0.0) & (residual.draftMass >= least);
}

std::pair<Expr, Expr> ResidualBuilder::getUniform(Expr row) {
  if (Value uniforms = trial.options.uniforms) {
    Expr u = trial.request.readForDraft(uniforms, row);
    return {u, kernel::isWithin(u, 0, kMaxUniform)};
  }
  row::NoiseKey key = trial.noise.getKey(kAcceptTest, row.toI32() - 1);
  return {row::uniform(b.i32(0), key), b.boolean(true)};
}

Verdict ResidualBuilder::conclude(Expr node, const Residual &residual) {
  auto afterRejection = [&] {
    Expr difference = buildDifference(node, residual);
    return trial.drawFromResidual(node, difference,
                                  target.buildWeights(node, residual.p));
  };
  auto atLeaf = [&] {
    return chooseAtRandom(target.buildRow(node, residual.p),
                          trial.getFinalKey(node));
  };
  return trial.conclude(node, residual.status, [&] {
    return kernel::branch(residual.scale > 0.0, afterRejection, atLeaf);
  });
}
