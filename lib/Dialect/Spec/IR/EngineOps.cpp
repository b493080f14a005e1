//===- EngineOps.cpp - Verification in other projects' layouts ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "OpSupport.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::detail;

/// An engine has processed its logits already, and owns its strides.
static LogicalResult verifyEngineOperands(PortsOpInterface op) {
  for (Value operand : op->getOperands()) {
    if (operand.getDefiningOp<PortsOpInterface>())
      return op->emitOpError("takes an engine's tensors as they are, and no "
                             "result of a processor or a head");
    if (failed(verifyPlainLayout(op, operand)))
      return failure();
  }
  int64_t depth = kMaxDrafts;
  if (auto variant = dyn_cast<SpecializableOpInterface>(op.getOperation()))
    depth = variant.getVariantDepth().value_or(depth);
  return verifyDepth(op, depth);
}

LogicalResult FlashInferChainOp::verify() {
  return verifyEngineOperands(*this);
}

LogicalResult SGLangGreedyOp::verify() { return verifyEngineOperands(*this); }

LogicalResult SGLangSamplingOp::verify() { return verifyEngineOperands(*this); }

LogicalResult VLLMOp::verify() {
  // E1
  if (Value draft = getDraftLogits();
      draft && getVocabulary(draft) > getVocabulary(getTargetLogits()))
    return emitOpError("has a draft vocabulary of ")
           << getVocabulary(draft) << ", which is more than the target's "
           << getVocabulary(getTargetLogits());
  return verifyEngineOperands(*this);
}

LogicalResult VLLMV1Op::verify() { return verifyEngineOperands(*this); }
