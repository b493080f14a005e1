//===- Request.h - One request's view of the tensors ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_SPECTOKERNEL_REQUEST_H
#define SPEC_CONVERSION_SPECTOKERNEL_REQUEST_H

#include "mlir/IR/IRMapping.h"
#include "spec/Dialect/Kernel/Utils/State.h"
#include "spec/request_status.h"

namespace mlir::spec {

using kernel::Expr;
using kernel::Exprs;

class DraftTree;

/// A request's share of packed rows, which is meaningful if the status is 0.
struct PackedRows {
  Expr first, count, status;
};

/// Builds a kernel's accesses to the tensors of its entry point. Callers name a
/// tensor by its value there, and need not know how rows are laid out.
class Request {
public:
  /// `buffers` maps the entry point's arguments, constants and returned values
  /// to their counterparts in the kernel. `launch` gains what is allocated.
  Request(kernel::Builder &b, const IRMapping &buffers, kernel::Launch &launch);

  kernel::Builder &getBuilder() { return b; }

  /// Which of the batch's requests this is.
  Expr getIndex() const { return index; }
  /// Returns the kernel's counterpart of an argument, constant or result.
  Expr getBuffer(Value value) { return b.wrap(buffers.lookup(value)); }
  /// The same for `values[number]`. They all have one type.
  Expr pickBuffer(ValueRange values, Expr number);

  /// Finds this request among `capacity` packed rows, from which it reads from
  /// then on.
  PackedRows locatePackedRows(Value offsets, Expr maxDrafts, Expr capacity);

  Expr getSize(Value tensor, int64_t dim);

  /// Reads a scalar, or element `request + offset` of a 1-D tensor.
  Expr read(Value parameter, int64_t offset = 0);

  /// Reads the element of `[B, ...]` that has these further indices.
  Expr readAt(Value tensor, ArrayRef<Expr> indices);

  /// Reads what belongs to the draft token at `row` from `[B, N]` or `[T]`.
  Expr readForDraft(Value tensor, Expr row);

  /// Returns the indices at which `readRow` starts.
  SmallVector<Value> locateRow(Value tensor, Expr row);
  /// Reads row number `row` of `[B, rows, V]` or `[T, V]`, or the only one of
  /// `[B, V]`.
  Expr readRow(Value tensor, Expr row);
  /// Reads the row of a tensor that has these leading indices.
  Expr readRowAt(Value tensor, ArrayRef<Expr> indices);
  /// As `readRow`, for a bitmask, giving `length` booleans.
  Expr readBits(Value tensor, Expr row, int64_t length);

  /// Reads a `[V]` or `[B, V]` that serves all of a request's rows.
  Expr readPerToken(Value tensor);

  bool isReturned(Value result) const { return buffers.contains(result); }
  /// Writes this request's element of `result`, if it is returned.
  void write(Value result, Expr value, ArrayRef<Expr> indices = {});

  /// Makes this the kernel of a block of so many rows, and not of a request.
  /// Those rows may be of any depth.
  void setBlockRows(int64_t rows) {
    launch.blockRows = rows;
    launch.depth = 0;
  }

  /// Returns a new buffer in this request's workspace.
  Expr allocate(MemRefType type);
  /// Returns the first of `count` new counters for `kernel.arrive`.
  int64_t reserveCounters(int64_t count) {
    return std::exchange(launch.counters, launch.counters + count);
  }

  /// The entry point's temporary, if it has one.
  Expr temporary;
  /// The drafts that the rows belong to; null for a draft op.
  DraftTree *tree = nullptr;
  /// The size of the vocabulary that is finally sampled.
  int64_t vocabulary = 0;
  /// The buffers that processors have filled, by the value that they stand for.
  DenseMap<Value, Expr> tables;

private:
  kernel::Builder &b;
  const IRMapping &buffers;
  kernel::Launch &launch;
  Expr index;
  Expr firstPackedRow;
};

Expr isOk(Expr status);

/// Returns `status` if it is a failure already, else `failure` unless `holds`.
Expr require(Expr status, Expr holds, spec_request_status failure);

} // namespace mlir::spec

#endif // SPEC_CONVERSION_SPECTOKERNEL_REQUEST_H
