//===- Kernel.h - The kernel dialect --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_KERNEL_IR_KERNEL_H
#define SPEC_DIALECT_KERNEL_IR_KERNEL_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_ATTRDEF_CLASSES
#include "spec/Dialect/Kernel/IR/KernelAttributes.h.inc"

#include "spec/Dialect/Kernel/IR/KernelDialect.h.inc"

namespace mlir::kernel {

/// Returns the static length of a 1-D tensor, vector or buffer.
inline int64_t getLength(Value shaped) {
  return cast<ShapedType>(shaped.getType()).getDimSize(0);
}

/// Returns `element` in the shape of `like`, which may be a scalar type.
Type withElements(Type like, Type element);
Type withF32Elements(Type like);

/// Where a CPU prefetches to. The values are LLVM's and MLIR's locality hints.
enum class Cache : uint32_t { L1 = 3, L2 = 2 };

/// Buffers and their rows are padded to this many bytes, a GPU's memory sector.
inline constexpr int64_t kBufferAlignment = 32;

/// The bytes that a buffer takes, with padding that keeps the next one aligned.
int64_t getPaddedSize(MemRefType type);

/// The fields of a kernel's `kernel.launch`, in a form that passes can edit.
struct Launch {
  /// Returns nothing for a function that is no kernel.
  static std::optional<Launch> get(Operation *function);
  void attachTo(Operation *function) const;

  /// What the stages of one variant have in common.
  using Variant = std::tuple<StringAttr, int64_t, int64_t, int64_t>;
  Variant getVariant() const { return {entry, depth, maxBatch, blockRows}; }

  /// Grows the workspace by a buffer, and returns its offset.
  int64_t reserve(MemRefType type);

  StringAttr entry;
  int64_t depth = 0;
  int64_t maxBatch = 0;
  int64_t teams = 1;
  int64_t workers = 1;
  int64_t workspace = 0;
  int64_t registers = 0;
  int64_t shared = 0;
  int64_t blockRows = 0;
  int64_t counters = 0;
};

/// Checks that `indices` name an element of `buffer`, from which the next ones
/// follow in memory.
LogicalResult verifyAccess(Operation *op, MemRefType buffer,
                           ValueRange indices);

} // namespace mlir::kernel

#define GET_OP_CLASSES
#include "spec/Dialect/Kernel/IR/KernelOps.h.inc"

#endif // SPEC_DIALECT_KERNEL_IR_KERNEL_H
