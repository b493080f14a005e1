//===- KernelOps.cpp - Ops of the kernel dialect --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/IR/Builders.h"
#include "spec/Dialect/Kernel/IR/Kernel.h"

using namespace mlir;
using namespace mlir::kernel;

#define GET_OP_CLASSES
#include "spec/Dialect/Kernel/IR/KernelOps.cpp.inc"

LogicalResult kernel::verifyAccess(Operation *op, MemRefType buffer,
                                   ValueRange indices) {
  if (buffer.getRank() == 0 || indices.size() != buffer.getShape().size())
    return op->emitOpError("needs one index for each dimension of ") << buffer;
  if (!buffer.isLastDimUnitStride())
    return op->emitOpError("needs a unit stride in the last dimension of ")
           << buffer;
  return success();
}

LogicalResult PickOp::verify() {
  if (getBuffers().empty() || !llvm::all_equal(getBuffers().getTypes()) ||
      getBuffers()[0].getType() != getType())
    return emitOpError("needs one or more buffers of type ") << getType();
  return success();
}

LogicalResult IsAlignedOp::verify() {
  if (!llvm::isPowerOf2_64(getBytes()))
    return emitOpError("needs a power of two");
  return verifyAccess(*this, getBuffer().getType(), getIndices());
}
