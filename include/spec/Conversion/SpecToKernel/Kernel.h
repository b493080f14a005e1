//===- Kernel.h - An entry point becomes a kernel -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_SPECTOKERNEL_KERNEL_H
#define SPEC_CONVERSION_SPECTOKERNEL_KERNEL_H

#include "spec/Conversion/SpecToKernel/Request.h"
#include "spec/Dialect/Spec/IR/EntryPoint.h"

namespace mlir::spec {

/// Replaces an entry point by a kernel that serves up to `depth` drafts, with
/// the program that `build` writes. Its arguments and then its results are
/// buffers.
func::FuncOp replaceByKernel(const EntryPoint &entry, int64_t depth,
                             function_ref<void(Request &)> build);

} // namespace mlir::spec

#endif // SPEC_CONVERSION_SPECTOKERNEL_KERNEL_H
