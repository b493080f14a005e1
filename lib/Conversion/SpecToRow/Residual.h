//===- Residual.h - What is left of a node's laws after rejections --------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// With P and Q the weights of a node's two rows, each residual that rejection
// or traversal can reach is `max(P - scale * Q, 0)`, normalised. A failed child
// only raises `scale`, and that zeroes its own token. So no row is ever stored.

#ifndef SPEC_LIB_CONVERSION_SPECTOROW_RESIDUAL_H
#define SPEC_LIB_CONVERSION_SPECTOROW_RESIDUAL_H

#include "Rules.h"

namespace mlir::spec {

/// A node's laws, as its children are tried.
struct Residual {
  /// Only the cutoffs of p are known for a leaf.
  Statistics p, q;
  Expr status;
  Expr scale;
  /// The sums that normalise r and d.
  Expr targetMass, draftMass;

  auto tie() { return std::tie(p, q, status, scale, targetMass, draftMass); }
};

/// Builds what the rules that read q do to a Residual.
class ResidualBuilder {
public:
  explicit ResidualBuilder(Trial &trial)
      : b(trial.b), trial(trial), target(trial.target),
        draft(trial.draft.value()) {}

  /// Returns a Residual of the right shape, for a row that is not read.
  Residual getBlank();
  Residual measure(Expr row, Expr hasChildren);

  /// Returns r and d at the token of `child`.
  std::pair<Expr, Expr> getChances(Expr row, const Residual &residual,
                                   Expr child);

  /// Subtracts d from `weight` times r. The sums are then out of date.
  static Residual subtractDraft(Residual residual, kernel::Term weight);
  /// Brings the sums up to date after `child` has failed, which takes a sweep.
  Residual updateSums(Expr row, Residual residual, Expr child);
  /// Replaces the sums from before `child` failed with bounds, which take no
  /// sweep. They understate r and overstate d, so what passes them does pass.
  Residual boundSums(Expr row, Residual residual, Expr child);
  /// Whether r and d have the mass to try another child.
  static Expr canGoOn(const Residual &residual);

  /// Returns the u of the draft at `row`, and whether it is in range.
  std::pair<Expr, Expr> getUniform(Expr row);

  /// Ends the path at `node`, and draws the final token from r.
  Verdict conclude(Expr node, const Residual &residual);

private:
  /// Returns `P - scale * Q`.
  Expr buildDifference(Expr row, const Residual &residual);

  kernel::Builder &b;
  Trial &trial;
  ProcessedLogits &target, &draft;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOROW_RESIDUAL_H
