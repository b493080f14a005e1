//===- Slots.h - Where a request's rows and cache slots are ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_SPECTOTILE_SLOTS_H
#define SPEC_LIB_CONVERSION_SPECTOTILE_SLOTS_H

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

namespace mlir::spec {

/// Hides whether rows are packed, and how a cache is paged and laid out. Rows
/// and slots are i32s.
class Slots {
public:
  /// `paddedRows` is N+1, and is not used if rows are packed.
  Slots(Request &request, SlotOperands operands, Expr paddedRows);

  bool isPacked() const { return static_cast<bool>(firstRow); }
  /// 0 for padding, and if the offsets are bad.
  Expr getNumRows() const { return numRows; }
  /// 0, or the failure of the row offsets.
  Expr getStatus() const { return status; }
  /// Returns a row's indices in a `[B, N+1, ...]` or `[T, ...]`, then `rest`.
  Exprs locateRow(Expr row, ArrayRef<Expr> rest = {}) const;

  /// Reads the length of the context, which `treeRows` rows follow. Returns
  /// whether it is in range, with room for `numSlots` more. The rest of this
  /// class may be used only if so.
  Expr measure(Expr treeRows, Expr numSlots);
  Expr getContext() const { return context; }

  /// A slot on a page that the cache lacks does not exist. Its indices are
  /// then arbitrary.
  tile::Place locate(Expr slot, Expr head) const;
  /// Whether a slot from `first` up to `end` does not exist, in a job.
  Expr lacksAny(Expr first, Expr end) const;

private:
  bool isPaged() const { return operands.pageTable || operands.pageIndices; }
  Expr readPage(Expr number) const;
  Expr isPage(Expr page) const;

  kernel::Builder &b;
  Request &request;
  SlotOperands operands;
  Expr numRows, firstRow, status;
  Expr context, pageSize, firstPage;
};

/// Reads a scalar, or the element of an `[Hkv]`.
Expr readScale(Request &request, Value scale, Expr head);
/// Returns `status`, or a failure unless `scale` is null or all positive and
/// finite.
Expr checkScale(Request &request, Expr status, Value scale);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_SPECTOTILE_SLOTS_H
