//===- Formulas.h - Joins formulas into one -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_DIALECT_SPEC_TRANSFORMS_FORMULAS_H
#define SPEC_LIB_DIALECT_SPEC_TRANSFORMS_FORMULAS_H

#include "spec/Dialect/Spec/IR/Spec.h"

namespace mlir::spec {

/// Changes a formula in place, so that it computes some of its inputs itself.
/// The op is valid again after `finish`.
class FormulaEditor {
public:
  explicit FormulaEditor(FormulaOpInterface op);

  /// Returns the first input that may be absorbed. A processor's logits may
  /// not.
  unsigned getFirstInput() const { return isa<MapLogitsOp>(op) ? 1 : 0; }

  /// Replaces an input by the ops that define it: a `spec.elementwise`, an op
  /// on scalars or a splat constant. Its own inputs go to the end of the list.
  void absorb(unsigned input);

  /// Removes the ops and the inputs that are repeated or not needed.
  void finish();

private:
  Value inlineFormula(ElementwiseOp producer, ArrayRef<int64_t> outerDims);
  Value inlineScalarOp(Operation *producer);
  Value addInput(Value input, ArrayRef<int64_t> dims);
  void eraseInput(unsigned input);
  void joinEqualInputs();
  bool givesOnlySize(unsigned input);

  FormulaOpInterface op;
  OpBuilder builder;
  /// The sizes that are known as values, by the result's dimension.
  llvm::SmallDenseMap<int64_t, OpFoldResult> sizes;
};

/// Builds `op` on scalars. It loses the flags that would let its result vary.
Value buildScalarOp(OpBuilder &builder, Operation *op, ValueRange operands);

/// Whether an input could be the logits of a `spec.map_logits` like `op`.
bool couldBeLogits(ElementwiseOp op, unsigned input);

/// Replaces `op` by a processor of its input number `logits`.
MapLogitsOp replaceByProcessor(ElementwiseOp op, unsigned logits,
                               Value rowOffsets, bool isRaw);

} // namespace mlir::spec

#endif // SPEC_LIB_DIALECT_SPEC_TRANSFORMS_FORMULAS_H
