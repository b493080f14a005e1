//===- Pointers.cpp - Addresses, for what memrefs cannot say --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Pointers.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"

using namespace mlir;
using namespace mlir::spec;

Expr spec::getPointer(Expr buffer, ArrayRef<Expr> indices) {
  kernel::Builder &b = buffer.getBuilder();
  LLVMTypeConverter converter(b.getContext());
  auto type = cast<MemRefType>(buffer.getType());
  Expr descriptor = b.make<UnrealizedConversionCastOp>(
      converter.convertType(type), Value(buffer));
  auto words = llvm::map_to_vector(
      indices, [](Expr index) -> Value { return index.toI64(); });
  return b.wrap(LLVM::getStridedElementPtr(b, b.getLoc(), converter, type,
                                           descriptor, words));
}

Expr spec::toAddressSpace(Expr pointer, unsigned space) {
  return pointer.getBuilder().make<LLVM::AddrSpaceCastOp>(
      LLVM::LLVMPointerType::get(pointer.getContext(), space), pointer);
}

Expr spec::advance(Expr pointer, kernel::Term bytes) {
  kernel::Builder &b = pointer.getBuilder();
  Expr offset =
      bytes.asExpr() ? *bytes.asExpr() : b.constant(b.getI32Type(), bytes);
  return b.make<LLVM::GEPOp>(pointer.getType(), b.getI8Type(), pointer,
                             ValueRange{offset});
}

Expr spec::read(Expr pointer, Type type, int64_t alignment) {
  return pointer.getBuilder().make<LLVM::LoadOp>(type, pointer, alignment);
}

void spec::write(Expr value, Expr pointer, int64_t alignment) {
  LLVM::StoreOp::create(pointer.getBuilder(), value, pointer, alignment);
}

void spec::prefetchLine(Expr pointer, kernel::Cache cache) {
  LLVM::Prefetch::create(pointer.getBuilder(), pointer, /*rw=*/0,
                         llvm::to_underlying(cache), /*cache=*/1);
}

Expr spec::readBits(Expr pointer, int64_t length, Type element,
                    int64_t alignment) {
  Type bits =
      pointer.getBuilder().getIntegerType(element.getIntOrFloatBitWidth());
  return read(pointer, VectorType::get(length, bits), alignment);
}

Expr spec::widen(Expr bits, Type from, Type to) {
  Expr floats = bits.bitcast(from);
  if (from == to)
    return floats;
  if (to.isF32())
    return floats.toF32();
  return bits.getBuilder().make<LLVM::FPTruncOp>(
      kernel::withElements(bits.getType(), to), floats.toF32());
}

Expr spec::reinterpret(Expr vector, Type element) {
  int64_t bytes = kernel::getLength(vector) * getBytes(vector.getElementType());
  return vector.getBuilder().make<LLVM::BitcastOp>(
      VectorType::get(bytes / getBytes(element), element), vector);
}
