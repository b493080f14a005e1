//===- DraftTree.cpp - One request's drafts -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "DraftTree.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

/// Returns `table[index]` from constants in the code, which costs no load.
static Expr lookUp(ArrayRef<int32_t> table, Expr index) {
  constexpr int64_t kBits = 16, kPerWord = 64 / kBits;
  kernel::Builder &b = index.getBuilder();
  Expr number = index >> llvm::Log2_64(kPerWord),
       word = b.constant(b.getI64Type(), 0);
  for (size_t first = 0; first < table.size(); first += kPerWord) {
    int64_t bits = 0;
    for (int32_t entry :
         llvm::reverse(table.drop_front(first).take_front(kPerWord)))
      bits = bits << kBits | entry;
    if (bits != 0)
      word = select(kernel::equal(number, first / kPerWord), bits, word);
  }
  Expr shift = (index.toI64() & (kPerWord - 1)) * kBits;
  return (word >> shift & ((1 << kBits) - 1)).toIndex();
}

DraftTree::DraftTree(Request &request, Value tokens, TreeAttr shape,
                     Value links, Expr numRows)
    : b(request.getBuilder()), request(request), tokens(tokens), links(links),
      shape(shape), limit(numRows) {
  if (shape.isChain())
    return;
  parents = {0};
  llvm::append_range(parents, shape.getParents());
  depths = firstChildren = nextSiblings = SmallVector<int32_t>(parents.size());
  for (int32_t row : llvm::seq<int32_t>(1, parents.size()))
    depths[row] = depths[parents[row]] + 1;
  for (int32_t row : llvm::reverse(llvm::seq<int32_t>(1, parents.size())))
    nextSiblings[row] = std::exchange(firstChildren[parents[row]], row);
}

Expr DraftTree::checkTokens(Expr status) {
  auto scan = [&](Expr i, const Exprs &state) -> Exprs {
    Expr row = i + 1, token = getToken(row);
    // A chain ends at its first gap.
    Expr extends = token >= 0;
    if (isChain())
      extends = extends & kernel::equal(state[0], row);
    return {select(extends, row + 1, state[0]),
            state[1] & kernel::isWithin(token, -1, request.vocabulary - 1)};
  };
  Exprs found = b.repeat(limit - 1, {b.index(1), b.boolean(true)}, scan);
  limit = found[0];
  return require(status, found[1], SPEC_REQUEST_TOKEN_OUT_OF_RANGE);
}

Expr DraftTree::checkParents(Expr status) {
  if (!links)
    return status;
  return b.repeat(limit - 1, {status}, [&](Expr i, const Exprs &state) {
    Expr parent = request.readForDraft(links, i + 1).toIndex();
    Expr isEarlier = kernel::isWithin(parent, 0, i);
    return Exprs{require(state[0],
                         isEarlier | kernel::logicalNot(isPresent(i + 1)),
                         SPEC_REQUEST_BAD_TREE)};
  })[0];
}

Expr DraftTree::getToken(Expr row) {
  return request.readForDraft(tokens, row).toIndex();
}

Expr DraftTree::getParent(Expr row) {
  if (isChain())
    return row - 1;
  if (!parents.empty())
    return lookUp(parents, row);
  // The parent of a row that is no node is unchecked, but climbing must end.
  return kernel::minUnsigned(request.readForDraft(links, row).toIndex(),
                             row - 1);
}

Expr DraftTree::getDepth(Expr row) {
  if (isChain())
    return row;
  if (!depths.empty())
    return lookUp(depths, row);
  return b.loop(
      {row, b.index(0)}, [](const Exprs &state) { return state[0] > 0; },
      [&](const Exprs &state) {
        return Exprs{getParent(state[0]), state[1] + 1};
      })[1];
}

Expr DraftTree::scanForChild(Expr parent, Expr from) {
  auto isOther = [&](Expr row) {
    auto test = [&] {
      Expr isChild = kernel::equal(getParent(row), parent);
      return kernel::logicalNot(isChild & isPresent(row));
    };
    return kernel::branch(row < limit, test, b.boolean(false));
  };
  Expr found = kernel::iterate(from, isOther, [](Expr row) { return row + 1; });
  return select(found < limit, found, 0);
}

Expr DraftTree::skipAbsent(Expr child) {
  auto isAbsent = [&](Expr row) {
    return kernel::branch(
        kernel::isWithin(row, 1, limit - 1),
        [&] { return kernel::logicalNot(isPresent(row)); }, b.boolean(false));
  };
  Expr found = kernel::iterate(
      child, isAbsent, [&](Expr row) { return lookUp(nextSiblings, row); });
  return select(found < limit, found, 0);
}

Expr DraftTree::findFirstChild(Expr row) {
  if (isChain())
    return select(row + 1 < limit, row + 1, 0);
  return parents.empty() ? scanForChild(row, row + 1)
                         : skipAbsent(lookUp(firstChildren, row));
}

Expr DraftTree::findNextSibling(Expr child) {
  if (isChain())
    return b.index(0);
  return parents.empty() ? scanForChild(getParent(child), child + 1)
                         : skipAbsent(lookUp(nextSiblings, child));
}

Expr DraftTree::findChildHolding(Expr row, Expr token) {
  auto fails = [&](Expr child) {
    auto differs = [&] {
      return kernel::logicalNot(
          kernel::equal(getToken(child), token.toIndex()));
    };
    return kernel::branch(child > 0, differs, b.boolean(false));
  };
  Expr first = findFirstChild(row);
  if (isChain())
    return select(fails(first), 0, first);
  return kernel::iterate(first, fails,
                         [&](Expr child) { return findNextSibling(child); });
}

Expr DraftTree::countPath(Expr counts, Expr row) {
  Expr ids = row::iota(b.i32(0), kernel::getLength(counts));
  return row::count(ids, counts, row, [&](Expr node) {
    return Exprs{getToken(node).toI32(), getParent(node)};
  });
}

Expr DraftTree::markChildren(Expr row, Expr last) {
  Expr first = findFirstChild(row);
  Expr ids = row::iota(b.i32(0), request.vocabulary);
  return row::count(ids, 0, last, [&](Expr node) {
           Expr isChild = kernel::equal(getParent(node), row);
           return Exprs{select(isChild, getToken(node).toI32(), -1),
                        select(node > first, node - 1, 0)};
         }) > 0;
}

Expr DraftTree::countConnected() {
  if (isChain())
    return limit - 1;
  // No node needs to climb until one has been cut off from its parent.
  auto visit = [&](Expr i, const Exprs &state) -> Exprs {
    Expr row = i + 1, sawOrphan = state[1];
    auto climbs = [&](Expr node) {
      return kernel::branch(
          node > 0, [&] { return isPresent(node); }, b.boolean(false));
    };
    Expr parent = getParent(row), isNode = isPresent(row);
    sawOrphan = sawOrphan |
                (isNode & (parent > 0) & kernel::logicalNot(climbs(parent)));
    Expr top = kernel::iterate(select(sawOrphan, parent, 0), climbs,
                               [&](Expr node) { return getParent(node); });
    return {select(isNode & kernel::equal(top, 0), state[0] + 1, state[0]),
            sawOrphan};
  };
  return b.repeat(limit - 1, {b.index(0), b.boolean(false)}, visit)[0];
}
