//===- KernelDialect.cpp - The kernel dialect -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "spec/Dialect/Kernel/IR/Kernel.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::kernel;

#include "spec/Dialect/Kernel/IR/KernelDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "spec/Dialect/Kernel/IR/KernelAttributes.cpp.inc"

void KernelDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "spec/Dialect/Kernel/IR/KernelAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "spec/Dialect/Kernel/IR/KernelOps.cpp.inc"
      >();
}

Type kernel::withElements(Type like, Type element) {
  if (auto shaped = dyn_cast<ShapedType>(like))
    return shaped.clone(element);
  return element;
}

Type kernel::withF32Elements(Type like) {
  return withElements(like, Float32Type::get(like.getContext()));
}

std::optional<Launch> Launch::get(Operation *function) {
  LaunchAttr attr =
      KernelDialect::LaunchAttrHelper(function->getContext()).getAttr(function);
  if (!attr)
    return std::nullopt;
  return Launch{attr.getEntry(),     attr.getDepth(),   attr.getMaxBatch(),
                attr.getTeams(),     attr.getWorkers(), attr.getWorkspace(),
                attr.getRegisters(), attr.getShared(),  attr.getBlockRows(),
                attr.getCounters()};
}

void Launch::attachTo(Operation *function) const {
  MLIRContext *context = function->getContext();
  KernelDialect::LaunchAttrHelper(context).setAttr(
      function,
      LaunchAttr::get(context, entry, depth, maxBatch, teams, workers,
                      workspace, registers, shared, blockRows, counters));
}

int64_t kernel::getPaddedSize(MemRefType type) {
  return llvm::alignTo(type.getNumElements() *
                           llvm::divideCeil(type.getElementTypeBitWidth(), 8),
                       kBufferAlignment);
}

int64_t Launch::reserve(MemRefType type) {
  return std::exchange(workspace, workspace + getPaddedSize(type));
}
