//===- Effects.cpp - The effects of ops whose state may be a tensor -------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Spec/IR/Spec.h"

using namespace mlir;
using namespace mlir::spec;

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

/// A tensor is a value, so reading one is no effect.
static void readMemRefs(Operation *op, Effects &effects) {
  for (OpOperand &operand : op->getOpOperands())
    if (isa<MemRefType>(operand.get().getType()))
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
}

static void writeEach(MutableArrayRef<OpOperand> operands, Effects &effects) {
  for (OpOperand &operand : operands)
    effects.emplace_back(MemoryEffects::Write::get(), &operand);
}

void TreeAttentionOp::getEffects(Effects &effects) {
  readMemRefs(*this, effects);
}

void PackRowsOp::getEffects(Effects &effects) { readMemRefs(*this, effects); }

void TopConfidenceOp::getEffects(Effects &effects) {
  readMemRefs(*this, effects);
}

void TreeDeltaRuleOp::getEffects(Effects &effects) {
  readMemRefs(*this, effects);
  writeEach(getRecordsMutable(), effects);
}

void CommitStateOp::getEffects(Effects &effects) {
  readMemRefs(*this, effects);
  writeEach(getStatesMutable(), effects);
  writeEach(getConvStatesMutable(), effects);
}
