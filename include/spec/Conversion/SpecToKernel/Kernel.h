//===- Kernel.h - A function of spec ops becomes a kernel -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_CONVERSION_SPECTOKERNEL_KERNEL_H
#define SPEC_CONVERSION_SPECTOKERNEL_KERNEL_H

#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"
#include "spec/Dialect/Spec/Analysis/KernelSource.h"

namespace mlir::spec {

/// Whether `function` becomes a kernel of the `tile` dialect, and not one on
/// rows of logits.
bool isTileKernel(func::FuncOp function);

/// Returns the greatest N that the kernel of `step` serves, or reports that it
/// is not specialised yet.
FailureOr<int64_t> findKernelDepth(Operation *step);

/// Replaces `source` by a kernel that serves up to `depth` drafts, with
/// the program that `build` writes. Its arguments and then its results are
/// buffers.
func::FuncOp replaceByKernel(const KernelSource &source, int64_t depth,
                             function_ref<void(Request &)> build);

} // namespace mlir::spec

#endif // SPEC_CONVERSION_SPECTOKERNEL_KERNEL_H
