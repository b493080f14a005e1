//===- TreeRows.cpp - What the ops on a tree's rows share -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "spec/Support/Limits.h"

namespace mlir::spec::detail {

LogicalResult verifyPackedRows(Operation *op, Value offsets, Value maxDrafts) {
  if (!offsets != !maxDrafts)
    return op->emitOpError("needs row_offsets and max_drafts together");
  return success();
}

LogicalResult verifyDepth(PortsOpInterface op, int64_t depth) {
  if (depth < 0 || depth > kMaxDrafts)
    return op->emitOpError("needs a depth from 0 to ") << kMaxDrafts;
  std::optional<int64_t> drafts = getStaticNumDrafts(op);
  if (drafts && (*drafts < 0 || *drafts > depth))
    return op->emitOpError("has ")
           << *drafts << " drafts, but room for 0 to " << depth;
  return success();
}

LogicalResult verifyTree(PortsOpInterface op, TreeAttr tree, Value parents,
                         std::optional<int64_t> depth) {
  if (tree && parents)
    return op->emitOpError("takes parents or a static tree, not both");
  int64_t room = tree ? tree.getNumDrafts() : kMaxDrafts;
  if (tree && depth > room)
    return op->emitOpError("has a depth of ")
           << *depth << ", but a tree of " << room;
  return verifyDepth(op, depth.value_or(room));
}

LogicalResult verifyPlainLayout(Operation *op, Value buffer) {
  auto type = dyn_cast<MemRefType>(buffer.getType());
  if (type && (!type.getLayout().isIdentity() || type.getMemorySpace()))
    return op->emitOpError("takes its strides at run time, so give ")
           << type << " no layout or memory space";
  return success();
}

bool areDistinctAndAlike(ValueRange list) {
  return llvm::all_equal(list.getTypes()) &&
         DenseSet<Value>(llvm::from_range, list).size() == list.size();
}

} // namespace mlir::spec::detail
