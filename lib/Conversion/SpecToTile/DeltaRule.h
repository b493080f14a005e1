//===- DeltaRule.h - What the stages of a gated delta net share -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_DELTARULE_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_DELTARULE_H

#include "QueryTree.h"
#include "Records.h"

namespace mlir::spec {

/// A *row* is one of `qkv`, a *node* is one of the whole tree, and a *record*
/// is one of the pending chain and then the tree. Each is an i32.
struct DeltaRule {
  DeltaRule(Request &request, TreeDeltaRuleOp op,
            const RecurrenceOptions &options);

  /// The record of row 0.
  Expr getFirstNew() const {
    return records.getPending() + tree.getFirstQuery();
  }
  /// Before record 0 come -1, -2 and so on, which the states have taken in.
  Expr getParent(Expr record) const;
  /// Record 0 has a depth of 0.
  Expr getDepth(Expr record) const;
  /// Returns the record at `depth` on the way to one at `ownDepth`.
  Expr getAncestor(Expr record, Expr ownDepth, Expr depth) const;

  kernel::Builder &b;
  Request &request;
  TreeDeltaRuleOp op;
  const RecurrenceOptions &options;
  DeltaShape shape;
  Slots rows;
  QueryTree tree;
  Records records;
  /// What the first stage leaves for the second beside the records: f32s of
  /// `[N+1, Hk, Dk]`, `[N+1, Hv, Dv]`, `[N+1, Hv]` and `[N+1, Hk]`. A rate is
  /// `sigmoid(b)`, and an overlap is `k . q`.
  Expr queries, values, rates, overlaps;
};

/// Convolves and normalises one key head of a row and its value heads, and
/// finds their gates. This is a job.
void buildDeltaInputs(DeltaRule &rule, Expr row, Expr keyHead);

/// Takes `numColumns` columns of a head's state through the tree.
/// This is a job.
void buildDeltaStrips(DeltaRule &rule, Expr head, Expr firstColumn,
                      int64_t numColumns);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_DELTARULE_H
