//===- Shape.cpp - The chain or tree that a drafter fills -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Shape.h"

#include <algorithm>
#include <numeric>

using namespace spec::engine;

Shape::Shape(const std::vector<int32_t> &tree, int32_t depth) : depths{0} {
  std::vector<std::vector<int32_t>> children(tree.size() + 1);
  for (size_t draft = 0; draft < tree.size(); ++draft)
    children[tree[draft]].push_back(draft + 1);

  std::vector<int32_t> oldRows{0}, innerRows;
  for (size_t row = 0; row < oldRows.size(); ++row) {
    int32_t own = depths[row];
    const std::vector<int32_t> &below = children[oldRows[row]];
    draftsTo.resize(own + 1);
    draftsTo[own] = row;
    firstChild.push_back(oldRows.size());
    numChildren.push_back(own < depth ? below.size() : 0);
    innerRows.push_back(row ? innerParents.size() + 1 : 0);
    if (numChildren.back() == 0)
      continue;
    levels.resize(own + 1);
    levels[own].push_back(row);
    if (row)
      innerParents.push_back(innerRows[parents[row - 1]]);
    oldRows.insert(oldRows.end(), below.begin(), below.end());
    parents.insert(parents.end(), below.size(), row);
    depths.insert(depths.end(), below.size(), own + 1);
  }
}

Shape Shape::chain(int32_t depth) {
  std::vector<int32_t> tree(depth);
  std::iota(tree.begin(), tree.end(), 0);
  return {tree, depth};
}

std::vector<int32_t> Shape::getPathTo(int32_t row) const {
  std::vector<int32_t> path(depths[row]);
  for (; row; row = parents[row - 1])
    path[depths[row] - 1] = row;
  return path;
}
