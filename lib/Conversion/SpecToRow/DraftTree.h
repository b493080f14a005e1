//===- DraftTree.h - One request's drafts ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOROW_DRAFTTREE_H
#define SPEC_LIB_CONVERSION_SPECTOROW_DRAFTTREE_H

#include "spec/Conversion/SpecToKernel/Request.h"
#include "spec/Dialect/Row/Utils/Builder.h"
#include "spec/Dialect/Spec/IR/Spec.h"

namespace mlir::spec {

/// One request's drafts: a chain, a static tree, or a tree given at run time.
///
/// A node is named by its row, and 0, which is no one's child, also means none.
/// Any row under the limit is safe to ask about, even one that is no node.
class DraftTree {
public:
  /// `links` holds the parents of a tree that is given at run time, or is null.
  DraftTree(Request &request, Value tokens, TreeAttr shape, Value links,
            Expr numRows);

  /// Checks every token and parent before one is an index. Each returns
  /// `status`, or the failure that it finds if that is 0.
  Expr checkTokens(Expr status);
  Expr checkParents(Expr status);

  bool isChain() { return !links && shape.isChain(); }
  /// No node has this row or a later one.
  Expr getLimit() const { return limit; }
  int64_t getMaxRows() { return shape.getNumDrafts() + 1; }

  /// These two need a row other than the root. The token is an index.
  Expr getToken(Expr row);
  Expr getParent(Expr row);
  Expr getDepth(Expr row);

  Expr findFirstChild(Expr row);
  Expr findNextSibling(Expr child);
  /// Returns the first child of `row` that holds `token`.
  Expr findChildHolding(Expr row, Expr token);

  /// Adds to each token's count how often it is on the path down to `row`.
  Expr countPath(Expr counts, Expr row);
  /// Returns which tokens the children of `row` hold, up to child `last`.
  Expr markChildren(Expr row, Expr last);
  /// Returns the number of nodes that are connected to the root.
  Expr countConnected();

private:
  Expr isPresent(Expr row) { return getToken(row) >= 0; }
  /// Returns the first child of `parent` from row `from` on.
  Expr scanForChild(Expr parent, Expr from);
  /// Follows a static tree's siblings from `child` to one that is present.
  Expr skipAbsent(Expr child);

  kernel::Builder &b;
  Request &request;
  Value tokens, links;
  TreeAttr shape;
  Expr limit;
  /// By row, for a static tree that is no chain; else empty.
  SmallVector<int32_t> parents, depths, firstChildren, nextSiblings;
};

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOROW_DRAFTTREE_H
