//===- QueryTree.cpp - The tree whose rows attend -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "QueryTree.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

//===----------------------------------------------------------------------===//
// QueryTree
//===----------------------------------------------------------------------===//

QueryTree::QueryTree(Request &request, TreeAttr tree, Value parents,
                     const Slots &slots)
    : b(request.getBuilder()), request(request), parents(parents) {
  if (tree && !tree.isChain())
    tabulate(tree.getParents());

  Expr numRows = slots.getNumRows(), size = numRows.toIndex();
  if (tree)
    size = b.index(tree.getNumDrafts() + 1);
  if (parents && cast<ShapedType>(parents.getType()).getRank() == 2)
    size = request.getSize(parents, 1) + 1;
  doesFit = kernel::isWithin(size, numRows.toIndex(), kMaxDrafts + 1);
  numNodes = slots.isPacked() ? numRows : size.toI32();
  firstQuery = numNodes - numRows;
}

static Expr buildTable(kernel::Builder &b, StringRef name,
                       ArrayRef<int32_t> entries) {
  auto type = MemRefType::get(entries.size(), b.getI32Type());
  Operation *kernel = b.getBlock()->getParentOp();
  OpBuilder detached(b.getContext());
  auto global = memref::GlobalOp::create(
      detached, b.getLoc(), name, b.getStringAttr("private"), type,
      b.getI32TensorAttr(entries), /*constant=*/true, /*alignment=*/nullptr);
  StringAttr unique =
      SymbolTable(kernel->getParentOp()).insert(global, kernel->getIterator());
  return b.make<memref::GetGlobalOp>(type, unique);
}

void QueryTree::tabulate(ArrayRef<int32_t> staticParents) {
  SmallVector<int32_t> parentOf{0};
  llvm::append_range(parentOf, staticParents);
  SmallVector<int32_t> depthOf(parentOf.size()), startOf(parentOf.size(), -1);
  for (size_t node = 1; node < parentOf.size(); ++node)
    depthOf[node] = depthOf[parentOf[node]] + 1;

  // A node's path is the start of any descendant's, so only leaves store one.
  SmallVector<int32_t> steps;
  for (int32_t leaf : llvm::reverse(llvm::seq<int32_t>(parentOf.size()))) {
    if (startOf[leaf] >= 0)
      continue;
    auto start = static_cast<int32_t>(steps.size());
    steps.resize(start + depthOf[leaf] + 1);
    for (int32_t node = leaf; node > 0; node = parentOf[node])
      steps[start + depthOf[node]] = node, startOf[node] = start;
    startOf[0] = start;
  }
  parentTable = buildTable(b, "tree_parents", parentOf);
  depths = buildTable(b, "tree_depths", depthOf);
  pathStarts = buildTable(b, "tree_path_starts", startOf);
  paths = buildTable(b, "tree_paths", steps);
}

Expr QueryTree::lookUp(Expr table, Expr index) const {
  return b.load(table, index.toIndex());
}

Expr QueryTree::readParent(Expr node) const {
  return request.readForDraft(parents, node.toIndex());
}

Expr QueryTree::isMalformed() const {
  if (!parents)
    return b.boolean(false);
  return tile::any(numNodes - 1, [&](Expr i) {
    return logicalNot(
        kernel::isWithin(readParent(i + 1).toI64(), 0, i.toI64()));
  });
}

Expr QueryTree::getParent(Expr node) const {
  if (parentTable)
    return lookUp(parentTable, node);
  Expr previous = node - 1;
  return parents ? kernel::minUnsigned(readParent(node).toI32(), previous)
                 : previous;
}

Expr QueryTree::getDepth(Expr node) const {
  if (!parents)
    return depths ? lookUp(depths, node) : node;
  return b.loop(
      {node, b.i32(0)}, [](const Exprs &state) { return state[0] > 0; },
      [&](const Exprs &state) {
        return Exprs{getParent(state[0]), state[1] + 1};
      })[1];
}

Expr QueryTree::getAncestor(Expr node, Expr nodeDepth, Expr depth) const {
  if (!parents)
    return paths ? lookUp(paths, lookUp(pathStarts, node) + depth) : depth;
  return b.repeat(
      (nodeDepth - depth).toIndex(), {node},
      [&](Expr, const Exprs &state) { return Exprs{getParent(state[0])}; })[0];
}

//===----------------------------------------------------------------------===//
// PathCover
//===----------------------------------------------------------------------===//

static Expr getBit(Expr number) { return 1 << number.toI64(); }

static Expr intersects(Expr a, Expr b) {
  return logicalNot(kernel::equal(a & b, 0));
}

Expr spec::getBits(Expr low, Expr high) {
  Expr upToHigh = (2 << high.toI64()) - 1;
  return upToHigh & (-1 << low.toI64());
}

PathCover PathCover::find(const QueryTree &tree, Expr first, Expr last) {
  kernel::Builder &b = first.getBuilder();
  Expr all = getBits(b.i32(0), last - first);
  if (tree.isChain())
    return {getBit(last - first), all ^ 1, last};

  auto visit = [&](Expr i, const Exprs &state) {
    auto cover = kernel::unpack(PathCover(), state);
    Expr offset = i.toI32() + 1, node = first + offset;
    Expr parent = tree.getParent(node) - first;
    Expr parentBit = select(parent >= 0, getBit(parent & 63), 0);
    Expr isFirstChild = intersects(cover.ends, parentBit);
    return kernel::pack(
        PathCover{cover.ends & (parentBit ^ -1),
                  cover.firstChildren | select(isFirstChild, getBit(offset), 0),
                  kernel::max(cover.maxDepth, tree.getDepth(node))});
  };
  PathCover start{all, b.i32(0).toI64(), tree.getDepth(first)};
  return kernel::unpack(
      start, b.repeat((last - first).toIndex(), kernel::pack(start), visit));
}

Expr PathCover::countPaths() const {
  return ends.getBuilder().make<math::CtPopOp>(ends).toI32();
}

Expr PathCover::findEnd(Expr path) const {
  kernel::Builder &b = path.getBuilder();
  Expr later = b.repeat(path.toIndex(), {ends}, [](Expr, const Exprs &left) {
    return Exprs{left[0] & (left[0] - 1)};
  })[0];
  return b.make<math::CountTrailingZerosOp>(later).toI32();
}

Expr PathCover::findOwned(const QueryTree &tree, Expr first, Expr end) const {
  kernel::Builder &b = end.getBuilder();
  if (tree.isChain())
    return getBits(b.i32(0), end);
  return b.loop(
      {end, getBit(end)},
      [&](const Exprs &state) {
        return intersects(firstChildren, getBit(state[0]));
      },
      [&](const Exprs &state) {
        Expr parent = tree.getParent(first + state[0]) - first;
        return Exprs{parent, state[1] | getBit(parent)};
      })[1];
}
