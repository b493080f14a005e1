//===- KernelSource.h - A function that becomes one kernel ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_ANALYSIS_KERNELSOURCE_H
#define SPEC_DIALECT_SPEC_ANALYSIS_KERNELSOURCE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "spec/Dialect/Spec/IR/Spec.h"

namespace mlir::spec {

/// Whether the kernel of the op that has `operand` can compute that operand.
bool fusesProducer(OpOperand &operand);

/// A function of one step op, and of the ops that are fused with it.
struct KernelSource {
  /// An argument or a result of the function, or a temporary.
  struct Parameter {
    /// For packed weights, that of their storage.
    Type type;
    /// That of the last dimension, where a port gives it one.
    std::optional<Extent> extent = std::nullopt;
    /// So many of the last dimensions have no gaps.
    unsigned denseDims = 0;
    /// On a GPU, each row of the last dimension starts at a multiple of this.
    int64_t gpuAlignment = 1;
    /// The earlier parameter whose sizes and strides it must have, if any.
    std::optional<unsigned> like = std::nullopt;
  };

  /// Describes `function`, or reports why it is not one kernel.
  static FailureOr<KernelSource> analyze(func::FuncOp function);

  /// Returns the op whose lowering builds the kernel, or null if there is not
  /// exactly one.
  static StepOpInterface findStep(func::FuncOp function);

  func::FuncOp function;
  StepOpInterface step;
  /// The arguments, the results, and then the temporaries.
  SmallVector<Parameter> parameters;
};

/// Returns the group of `function`, or null.
GroupOp findGroup(func::FuncOp function);

} // namespace mlir::spec

#endif // SPEC_DIALECT_SPEC_ANALYSIS_KERNELSOURCE_H
