//===- Shape.h - The chain or tree that a drafter fills -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_ENGINE_SHAPE_H
#define SPEC_ENGINE_SHAPE_H

#include <cstdint>
#include <vector>

namespace spec::engine {

/// The most that `depth="auto"` drafts in a chain.
constexpr int32_t kUsualDepth = 7;

/// Row 0 is the root, and the others follow level by level. So a sequence of
/// depth d has the first rows.
class Shape {
public:
  /// Takes the first `depth` levels of a tree, given each draft's parent row.
  Shape(const std::vector<int32_t> &tree, int32_t depth);
  static Shape chain(int32_t depth);

  int32_t getDepth() const { return depths.back(); }
  int32_t getNumDrafts() const { return parents.size(); }
  bool isTree() const { return getNumDrafts() > getDepth(); }
  /// Returns the rows from the root's child down to `row`.
  std::vector<int32_t> getPathTo(int32_t row) const;

  /// For each draft.
  std::vector<int32_t> parents;
  /// For each row.
  std::vector<int32_t> depths, numChildren, firstChild;
  /// For each depth, how many drafts there are down to it.
  std::vector<int32_t> draftsTo;
  /// For each depth but the last, the rows that have children.
  std::vector<std::vector<int32_t>> levels;
  /// Leaves never pass through a draft model. These are the parents in the tree
  /// of the other rows.
  std::vector<int32_t> innerParents;
};

} // namespace spec::engine

#endif // SPEC_ENGINE_SHAPE_H
