//===- Flow.h - Follows values through a program --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_DIALECT_SPEC_ANALYSIS_FLOW_H
#define SPEC_DIALECT_SPEC_ANALYSIS_FLOW_H

#include "spec/Dialect/Spec/IR/Spec.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::spec {

/// Whether `op` has no kernel, and runs in that of each op that uses it.
bool isLazy(Operation *op);

/// Whether `op` only picks, moves or renames the elements of its operands.
bool isRearrangement(Operation *op);

/// Returns the dimensions of size 1 that a slice of a tensor leaves out.
llvm::SmallBitVector getDroppedDims(Operation *slice);

/// Returns the values whose elements `value` holds, looking through
/// rearrangements and loops.
SmallVector<Value> findSources(Value value);

/// Returns the ports of `step` and of the lazy ops that feed it. Raw logits
/// take the place of processed ones.
SmallVector<Port> collectPorts(Operation *step);

/// Checks that each draft of `op` has a known origin, that the rule is lossless
/// for it, and that `op` is given the law that it was drawn from.
LogicalResult verifyDraftFlow(AcceptOp op);

} // namespace mlir::spec

#endif // SPEC_DIALECT_SPEC_ANALYSIS_FLOW_H
