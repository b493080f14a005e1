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

static Port getPerRequestPort(Value value, StringRef name) {
  return {value, name, isa<ShapedType>(value.getType()) ? Dims{kB} : Dims{}};
}

SmallVector<Port> FlashInferChainOp::getPorts() {
  return getGiven({{getDraftProbs(), "draft_probs", {kB, kN, kV}},
                   {getDraftTokenIds(), "draft_token_ids", {kB, kN}},
                   {getTargetProbs(), "target_probs", {kB, kNPlusOne, kV}},
                   getPerRequestPort(getSeed(), "seed"),
                   getPerRequestPort(getOffset(), "offset"),
                   {getAcceptedTotal(), "accepted_total", {kB}},
                   {getEmittedTotal(), "emitted_total", {kB}},
                   {getTokens(), "tokens", {kB, kNPlusOne}},
                   {getAccepted(), "accepted", {kB}},
                   {getEmitted(), "emitted", {kB}},
                   {getStatus(), "status", {kB}}});
}

LogicalResult FlashInferChainOp::verify() {
  return verifyEngineOperands(*this);
}

template <typename OpTy>
static SmallVector<Port> withLinkedTree(OpTy op, ArrayRef<Port> own) {
  Dims nodes{kB, kNPlusOne};
  SmallVector<Port> ports = {
      {op.getPredicts(), "predicts", {kT}},
      {op.getAcceptIndex(), "accept_index", {kB, {Extent::Links}}},
      {op.getAcceptTokenNum(), "accept_token_num", {kB}},
      {op.getCandidates(), "candidates", nodes},
      {op.getRetriveIndex(), "retrive_index", nodes},
      {op.getRetriveNextToken(), "retrive_next_token", nodes},
      {op.getRetriveNextSibling(), "retrive_next_sibling", nodes}};
  llvm::append_range(ports, own);
  ports.push_back({op.getStatus(), "status", {kB}});
  return ports;
}

SmallVector<Port> SGLangGreedyOp::getPorts() {
  return withLinkedTree(*this, {{getTargetPredict(), "target_predict", {kT}}});
}

LogicalResult SGLangGreedyOp::verify() { return verifyEngineOperands(*this); }

SmallVector<Port> SGLangSamplingOp::getPorts() {
  return withLinkedTree(
      *this, {{getUniformSamples(), "uniform_samples", {kB, kNPlusOne}},
              {getUniformSamplesForFinalSampling(),
               "uniform_samples_for_final_sampling",
               {kB}},
              {getTargetProbs(), "target_probs", {kB, kNPlusOne, kV}},
              {getThresholdSingle(), "threshold_single"},
              {getThresholdAcc(), "threshold_acc"}});
}

LogicalResult SGLangSamplingOp::verify() { return verifyEngineOperands(*this); }

SmallVector<Port> VLLMOp::getPorts() {
  Dims slots{{Extent::States}};
  // Unlike the extent of a vocabulary, this one need not match the target's.
  Dims draftRows{{Extent::Records}, {Extent::Links}, {Extent::Width}};
  return getGiven(
      {{getTargetLogits(), "target_logits", {kT, kV}},
       {getDraftSampled(), "draft_sampled", {kT}},
       {getCuNumLogits(), "cu_num_logits", {kBPlusOne}},
       {getPos(), "pos", {kT}},
       {getIdxMapping(), "idx_mapping", {kB}},
       {getTemperature(), "temperature", slots},
       {getSeed(), "seed", slots},
       {getNumSpeculativeSteps(), "num_speculative_steps", {}, Extent::Drafts},
       {getDraftLogits(), "draft_logits", draftRows},
       {getRowMapping(), "row_mapping", slots},
       {getDraftTemperature(), "draft_temperature", slots},
       {getSampled(), "sampled", {kB, kNPlusOne}},
       {getNumSampled(), "num_sampled", {kB}},
       {getStatus(), "status", {kB}}});
}

LogicalResult VLLMOp::verify() {
  // E1
  if (Value draft = getDraftLogits();
      draft && getVocabulary(draft) > getVocabulary(getTargetLogits()))
    return emitOpError("has a draft vocabulary of ")
           << getVocabulary(draft) << ", which is more than the target's "
           << getVocabulary(getTargetLogits());
  return verifyEngineOperands(*this);
}

SmallVector<Port> VLLMV1Op::getPorts() {
  return getGiven({{getDraftTokenIds(), "draft_token_ids", {kT}},
                   {getMaxSpecLen(), "max_spec_len", {}, Extent::Drafts},
                   {getCuNumDraftTokens(), "cu_num_draft_tokens", {kB}},
                   {getTargetLogits(), "target_logits", {kT, kV}},
                   {getBonusTokenIds(), "bonus_token_ids", {kB}},
                   {getDraftProbs(), "draft_probs", {kT, kV}},
                   {getTemperature(), "temperature", {kB}},
                   {getSeeds(), "seeds", {kB}},
                   {getTokens(), "tokens", {kB, kNPlusOne}},
                   {getStatus(), "status", {kB}}});
}

LogicalResult VLLMV1Op::verify() { return verifyEngineOperands(*this); }
