//===- Pointers.h - Addresses, for what memrefs cannot say ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_CONVERSION_TILECOMMON_POINTERS_H
#define SPEC_LIB_CONVERSION_TILECOMMON_POINTERS_H

#include "TileLowering.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::spec {

inline constexpr int64_t kWordBytes = 4, kCacheLine = 64;

/// Returns an `!llvm.ptr` to an element. Missing indices at the end are 0.
Expr getPointer(Expr buffer, ArrayRef<Expr> indices = {});
Expr toAddressSpace(Expr pointer, unsigned space);
Expr advance(Expr pointer, kernel::Term bytes);
Expr read(Expr pointer, Type type, int64_t alignment);
void write(Expr value, Expr pointer, int64_t alignment);
void prefetchLine(Expr pointer, kernel::Cache cache);

inline int64_t getBytes(Type element) {
  return element.getIntOrFloatBitWidth() / 8;
}

/// Reads `length` floats, as integers of their size.
Expr readBits(Expr pointer, int64_t length, Type element, int64_t alignment);
/// Converts the bits of floats of type `from` to floats of a type that holds
/// them exactly.
Expr widen(Expr bits, Type from, Type to);
/// Views a vector's bytes as other elements.
Expr reinterpret(Expr vector, Type element);

} // namespace mlir::spec

#endif // SPEC_LIB_CONVERSION_TILECOMMON_POINTERS_H
