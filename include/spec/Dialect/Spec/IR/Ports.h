//===- Ports.h - Operands and results with symbolic shapes ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_PORTS_H
#define SPEC_DIALECT_SPEC_IR_PORTS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

#include <optional>

namespace mlir::spec {

/// A size that several tensors of an op share.
enum class Extent {
  Batch,
  Drafts,
  Rows,
  History,
  Stops,
  Pages,
  PageSize,
  TableWidth,
  PageIndices,
  Links,
  /// B, of an op that sees the whole batch as one request.
  Sequences,
  Budgets,
  /// Sequences times drafts.
  Slots,
  States,
  Records,
  Journal,
  // The others are static.
  Vocabulary,
  Words,
  Children,
  Frontier,
  Candidates,
  Kept,
  QueryHeads,
  KVHeads,
  HeadSize,
  Width,
  Inputs,
  Outputs,
  Panels,
  PanelWords,
  Bins,
  Numbers,
  Lines,
  Columns,
  ValueHeads,
  KeySize,
  ValueSize,
  Channels,
  Taps,
  RecordSize
};

/// Whether kernels are compiled for one size of `extent`. Tensors of one entry
/// point may then differ in it, as a draft's vocabulary may from the target's.
inline bool isStatic(Extent extent) { return extent >= Extent::Vocabulary; }

/// Whether kernels need the elements along `extent` to be adjacent.
inline bool hasUnitStride(Extent extent) {
  return llvm::is_contained(
      {Extent::Vocabulary, Extent::HeadSize, Extent::Width, Extent::Inputs,
       Extent::Outputs, Extent::PanelWords, Extent::Columns, Extent::Slots,
       Extent::ValueSize, Extent::Channels, Extent::RecordSize},
      extent);
}

/// The size of one dimension: an extent plus a constant.
struct Dim {
  Extent extent;
  int64_t offset = 0;
};

/// An operand or result, as users know it.
struct Port {
  Value value;
  StringRef name;
  /// Empty for a scalar.
  SmallVector<Dim, 4> dims = {};
  /// The extent whose size a scalar gives, if any.
  std::optional<Extent> gives = std::nullopt;
  /// Whether it shares one layout with the other ports of its name.
  bool isListed = false;
};

/// Returns a shape as the docs write it, such as "[B, N+1, V]".
std::string formatDims(ArrayRef<Dim> dims);

namespace detail {
/// Checks each port's rank, and that static sizes of one extent agree.
LogicalResult verifyPorts(Operation *op);
} // namespace detail

} // namespace mlir::spec

#endif // SPEC_DIALECT_SPEC_IR_PORTS_H
