//===- QueryTree.h - The tree whose rows attend ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_QUERYTREE_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_QUERYTREE_H

#include "Slots.h"

namespace mlir::spec {

/// A chain, a static tree, or a tree given at run time. A node is an i32 row.
/// Any node is safe to ask about, even if the parents are malformed.
class QueryTree {
public:
  /// Either or both of `tree` and `parents` are null.
  QueryTree(Request &request, TreeAttr tree, Value parents, const Slots &slots);

  Expr getNumNodes() const { return numNodes; }
  /// The node of the query's first row.
  Expr getFirstQuery() const { return firstQuery; }
  /// Whether the tree holds the query's rows, and is not too large. The rest of
  /// this class may be used only if so.
  Expr fits() const { return doesFit; }

  /// Whether a parent is not an earlier node, in a job.
  Expr isMalformed() const;

  bool isChain() const { return !parents && !parentTable; }
  /// Needs a node other than the root.
  Expr getParent(Expr node) const;
  Expr getDepth(Expr node) const;
  /// Returns the node at `depth` on the way to `node`, which is at `nodeDepth`.
  Expr getAncestor(Expr node, Expr nodeDepth, Expr depth) const;

private:
  void tabulate(ArrayRef<int32_t> staticParents);
  Expr readParent(Expr node) const;
  Expr lookUp(Expr table, Expr index) const;

  kernel::Builder &b;
  Request &request;
  Value parents;
  Expr numNodes, firstQuery, doesFit;
  /// Constants, for a static tree. A node's path starts at its `pathStarts`.
  Expr parentTable, depths, pathStarts, paths;
};

/// Covers up to 64 consecutive nodes with paths from the root, each of which
/// *owns* the nodes from its end up to the first that is not a first child.
/// Sets of nodes are i64s, whose bit 0 is node `first`.
struct PathCover {
  auto tie() { return std::tie(ends, firstChildren, maxDepth); }

  static PathCover find(const QueryTree &tree, Expr first, Expr last);

  Expr countPaths() const;
  /// Returns the end of path number `path`, counting from node `first`.
  Expr findEnd(Expr path) const;
  Expr findOwned(const QueryTree &tree, Expr first, Expr end) const;

  Expr ends, firstChildren, maxDepth;
};

/// The set of the bits from `low` to `high`, which are i32s.
Expr getBits(Expr low, Expr high);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_QUERYTREE_H
