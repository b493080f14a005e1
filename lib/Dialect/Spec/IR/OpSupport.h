//===- OpSupport.h - What the ops' definitions share ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_DIALECT_SPEC_IR_OPSUPPORT_H
#define SPEC_LIB_DIALECT_SPEC_IR_OPSUPPORT_H

#include "spec/Dialect/Spec/IR/Spec.h"

namespace mlir::spec::detail {

using Dims = SmallVector<Dim, 4>;

/// MLIR verifies ops in the order of their text, and dominance only afterwards.
/// So a verifier can trust another op only if that one comes first.
bool isWrittenBefore(Operation *producer, Operation *user);
LogicalResult emitLateDefinition(Operation *user, const Twine &name,
                                 Value value);

/// Type inference runs before verification, so `value` may be of any type. A
/// negative `dim` counts from the end.
int64_t getSizeOrDynamic(Value value, int64_t dim);
Type getI32Tensor(MLIRContext *context, ArrayRef<int64_t> shape);
Type getF32Tensor(MLIRContext *context, ArrayRef<int64_t> shape);

/// Keeps a dynamic size, and the greatest one, which the ports' check refuses.
inline int64_t getOneMore(int64_t size) {
  return ShapedType::isDynamic(size) || size == INT64_MAX ? size : size + 1;
}

void nameResults(PortsOpInterface op, OpAsmSetValueNameFn setName);

/// A processor finds a row's request through its own offsets, so they must be
/// those of `op`, which consumes the rows.
LogicalResult verifyPacking(Operation *op, Value logits, Value offsets);

/// Whether `value` is a norm's result, which some kernels compute as they read.
inline bool isNormalized(Value value) {
  return isa_and_present<RMSNormOp, LayerNormOp>(value.getDefiningOp());
}

LogicalResult verifyPairing(AcceptOp op);

LogicalResult verifyPackedRows(Operation *op, Value offsets, Value maxDrafts);
LogicalResult verifyDepth(PortsOpInterface op, int64_t depth);
LogicalResult verifyTree(PortsOpInterface op, TreeAttr tree, Value parents,
                         std::optional<int64_t> depth);
LogicalResult verifyPlainLayout(Operation *op, Value buffer);
bool areDistinctAndAlike(ValueRange list);

/// Returns 0 up to the rank of `type`, which may be a scalar.
DenseI64ArrayAttr getLeadingDims(Type type);

LogicalResult verifyLogits(LogitProcessorOpInterface op);
LogicalResult verifyResizing(LogitProcessorOpInterface op);

LogicalResult verifyParameter(ParameterOpInterface op);
OpFoldResult foldParameter(ParameterOpInterface op);
/// Turns a splat parameter into a scalar one.
LogicalResult unsplatParameter(ParameterOpInterface op,
                               PatternRewriter &rewriter);

} // namespace mlir::spec::detail

#endif // SPEC_LIB_DIALECT_SPEC_IR_OPSUPPORT_H
