//===- Sweeps.h - What the passes on sweeps share -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_DIALECT_ROW_TRANSFORMS_SWEEPS_H
#define SPEC_LIB_DIALECT_ROW_TRANSFORMS_SWEEPS_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "spec/Dialect/Row/Transforms/Passes.h"
#include "spec/Dialect/Row/Utils/Builder.h"

namespace mlir::row {

LogicalResult verifyChunkSize(Operation *op, int64_t chunk);

/// The maximum of a chunk, kept finite so that -inf has mass 0 and not NaN.
Expr getChunkPeak(Expr logits);

/// The maximum of a chunk, which is +inf if it holds a NaN.
Expr getCheckedPeak(Expr logits);

/// The results of `row.normalizer`, and each chunk's peak.
struct Normalizer {
  Expr peak, sum, chunkPeaks;
};
Normalizer sweepNormalizer(Expr logits, int64_t chunk);

/// Returns the sweeps under `op`, in program order.
SmallVector<SweepOp> collectSweeps(Operation *op);

/// Builds a copy of `sweep` on chunks `begin` to `end` that stores its partials
/// in `buffers`, under the leading indices `prefix`.
void buildStoringSweep(kernel::Builder &b, SweepOp sweep, Value begin,
                       Value end, ArrayRef<Expr> buffers,
                       ArrayRef<Expr> prefix);

/// Replaces `sweep` by loads of what `buildStoringSweep` stored.
void replaceByLoads(kernel::Builder &b, SweepOp sweep, ArrayRef<Expr> buffers,
                    ArrayRef<Expr> prefix);

/// Whether `op` computes each element of a row from the same element of others.
bool isElementwiseOnRows(Operation *op);

/// Copies an elementwise `op` with each row operand replaced by `part` of it.
Expr cloneOnParts(kernel::Builder &b, Operation *op,
                  function_ref<Expr(Expr)> part);

/// Limits an index to the static last dimension of `buffer`.
Expr clampToBuffer(Expr index, Value buffer);

/// Returns what `load` does, or zeros of `type` if the guard of `op` is false.
Expr buildGuarded(kernel::Builder &b, LoadOp op, Type type,
                  function_ref<Expr()> load);

/// Reads up to 32 bits as `row.load_bits` does, into the low end of an i32.
Expr loadBits(Value buffer, Exprs indices, int64_t count);

/// Whether `op`, with all that it holds, at most reads memory.
bool onlyReads(Operation *op);

} // namespace mlir::row

#endif // SPEC_LIB_DIALECT_ROW_TRANSFORMS_SWEEPS_H
