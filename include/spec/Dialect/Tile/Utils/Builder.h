//===- Builder.h - Writes tile programs as C++ expressions ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_TILE_UTILS_BUILDER_H
#define SPEC_DIALECT_TILE_UTILS_BUILDER_H

#include "spec/Dialect/Kernel/Utils/State.h"
#include "spec/Dialect/Tile/IR/Tile.h"

// Counts may be of any integer type. Bodies get their numbers as i32s, which
// take half a GPU's registers, and may yield indices of any integer type.

namespace mlir::tile {

using kernel::Expr;
using kernel::Exprs;

void jobs(Expr count, int64_t capacity, function_ref<void(Expr job)> body);
void threads(Expr count, function_ref<void(Expr item)> body);
Expr any(Expr count, function_ref<Expr(Expr item)> holds);

/// One worker, whose number stays an index for its cells.
struct Worker {
  Expr get(Value cell) const { return number.getBuilder().load(cell, number); }
  void set(Value cell, Expr tile) const {
    number.getBuilder().store(tile, cell, number);
  }

  Expr number;
};
void workers(Expr count, int64_t capacity, function_ref<void(Worker)> body);
Expr makeCell(kernel::Builder &b, int64_t workers, VectorType tile);

/// Where a row is in a buffer, if it `exists`.
struct Place {
  auto tie() { return std::tie(exists, indices); }

  Expr exists;
  Exprs indices;
};

struct Stream {
  function_ref<Exprs(Expr step)> plan;
  function_ref<Place(const Exprs &plan, Expr row)> locate;
  function_ref<void(const Exprs &plan, const Exprs &tiles)> body;
};
void stream(Expr count, ValueRange buffers, VectorType tile,
            const Stream &regions);

/// The operands of `tile.project`. `factors` and the twin may be null.
struct Inputs {
  Expr buffer, factors, firstRow, numRows;
};
struct Weights {
  Expr buffer;
  Type format;
  Expr panel, firstGroup, numGroups;
  Expr twin = {}, twinPanel = {};
};
void project(const Inputs &inputs, const Weights &weights, Value sums,
             Expr layer);

/// Transposes a square of vectors, whose size is a power of two.
void transpose(MutableArrayRef<Expr> rows);

Expr load(Expr buffer, ArrayRef<int64_t> shape,
          function_ref<Exprs(Expr row)> locate);
void store(Expr tile, Value buffer, function_ref<Place(Expr row)> locate);
Expr perRow(kernel::Builder &b, int64_t rows,
            function_ref<Expr(Expr row)> body);
Expr iotaLike(Expr tile);
Expr rowMax(Expr tile);
Expr rowSum(Expr tile);

/// `sum + lhs * rhs`, for an `rhs` of `[K, N]`.
Expr multiply(Expr lhs, Expr rhs, Expr sum);
/// The same for an `rhs` of `[N, K]`.
Expr multiplyTransposed(Expr lhs, Expr rhs, Expr sum);

} // namespace mlir::tile

#endif // SPEC_DIALECT_TILE_UTILS_BUILDER_H
