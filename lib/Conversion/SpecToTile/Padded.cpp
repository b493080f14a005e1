//===- Padded.cpp - Runs that may pass the end of their row ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Padded.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::spec;

static int64_t getRowLength(Value buffer) {
  return cast<MemRefType>(buffer.getType()).getShape().back();
}

/// Cuts a vector short, or extends it with zeros.
static Expr resizeVector(Expr vector, int64_t length) {
  kernel::Builder &b = vector.getBuilder();
  int64_t zero = kernel::getLength(vector);
  auto mask = llvm::map_to_vector(llvm::seq(length),
                                  [&](int64_t i) { return std::min(i, zero); });
  return b.make<vector::ShuffleOp>(vector, b.constant(vector.getType(), 0),
                                   mask);
}

Expr spec::loadRun(Expr buffer, ArrayRef<Expr> indices, int64_t length,
                   llvm::MaybeAlign alignment) {
  return buffer.getBuilder().make<vector::LoadOp>(
      VectorType::get(length, buffer.getElementType()), buffer,
      kernel::toValues(kernel::toIndices(indices)), /*nontemporal=*/false,
      alignment);
}

void spec::storeRun(Expr elements, Value buffer, ArrayRef<Expr> indices,
                    llvm::MaybeAlign alignment) {
  vector::StoreOp::create(elements.getBuilder(), elements, buffer,
                          kernel::toValues(kernel::toIndices(indices)),
                          /*nontemporal=*/false, alignment);
}

Expr spec::loadPaddedBits(Expr buffer, ArrayRef<Expr> indices, int64_t length,
                          llvm::MaybeAlign alignment) {
  kernel::Builder &b = buffer.getBuilder();
  // As floats, 16-bit values would cross a branch through library calls on x86.
  Type bits = b.getIntegerType(buffer.getElementType().getIntOrFloatBitWidth());
  auto load = [&](int64_t count) {
    return loadRun(buffer, indices, count, alignment).bitcast(bits);
  };
  int64_t end = getRowLength(buffer), rest = end % length;
  auto loadLast = [&] {
    Expr zeros = b.constant(VectorType::get(length, bits), 0);
    if (rest == 0)
      return zeros;
    return kernel::branch(
        indices.back() < end, [&] { return resizeVector(load(rest), length); },
        zeros);
  };
  return kernel::branch(
      indices.back() < end - rest, [&] { return load(length); }, loadLast);
}

Expr spec::loadPadded(Expr buffer, ArrayRef<Expr> indices, int64_t length,
                      llvm::MaybeAlign alignment) {
  return loadPaddedBits(buffer, indices, length, alignment)
      .bitcast(buffer.getElementType())
      .toF32();
}

Expr spec::clearPastEnd(Expr run, Expr column, int64_t end) {
  int64_t length = kernel::getLength(run);
  if (end % length == 0)
    return run;
  kernel::Builder &b = run.getBuilder();
  Expr offsets = b.make<arith::ConstantOp>(
      b.getI32VectorAttr(llvm::to_vector(llvm::seq<int32_t>(length))));
  // As floats, 16-bit values would be selected through library calls on x86.
  Type element = run.getElementType();
  Expr bits = run.bitcast(b.getIntegerType(element.getIntOrFloatBitWidth()));
  return kernel::select(offsets < end - column, bits, 0).bitcast(element);
}

void spec::storeClipped(Expr elements, Value buffer, ArrayRef<Expr> indices) {
  int64_t end = getRowLength(buffer), rest = end % kernel::getLength(elements);
  if (rest == 0)
    return storeRun(elements, buffer, indices);
  kernel::Builder &b = elements.getBuilder();
  Expr isWhole = indices.back() < end - rest;
  b.when(isWhole, [&] { storeRun(elements, buffer, indices); });
  b.when(kernel::logicalNot(isWhole), [&] {
    Type element = elements.getElementType();
    Expr bits =
        elements.bitcast(b.getIntegerType(element.getIntOrFloatBitWidth()));
    storeRun(resizeVector(bits, rest).bitcast(element), buffer, indices);
  });
}

Expr spec::roundToInteger(Expr value) {
  // Adding this leaves no bits for a fraction.
  constexpr float kRounder = 0x1.8p23F;
  return (value + kRounder).bitcast(value.getBuilder().getI32Type()) -
         llvm::bit_cast<int32_t>(kRounder);
}
