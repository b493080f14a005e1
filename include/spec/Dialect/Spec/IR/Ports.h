//===- Ports.h - Operands and results with symbolic shapes ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_IR_PORTS_H
#define SPEC_DIALECT_SPEC_IR_PORTS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

#include <optional>

namespace mlir::spec {

// Extents.td defines each extent, and what its properties mean.
#include "spec/Dialect/Spec/IR/Extents.h.inc"

/// Returns "B" for the batch. Two extents may have the same letter.
StringRef getLetter(Extent extent);
/// Returns "batch size" for the batch.
StringRef getMeaning(Extent extent);
/// Returns the greatest size.
int64_t getLimit(Extent extent);
/// Whether kernels are compiled for one size of `extent`.
bool isStatic(Extent extent);
/// Whether kernels need the elements along `extent` to be adjacent.
bool hasUnitStride(Extent extent);
/// Whether a GPU needs each row along `extent` to have `spec_row_alignment`.
bool isAlignedOnGPU(Extent extent);

/// The size of one dimension: an extent plus a constant.
struct Dim {
  Extent extent;
  int64_t offset = 0;
};

/// An operand or result, as users know it. Ops declare theirs as Ports.td
/// describes, and list those that are given in the order of declaration.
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
