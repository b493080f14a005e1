//===- Evaluation.h - Attaches its definition to an op --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SPEC_LIB_REFERENCE_EVALUATION_H
#define SPEC_LIB_REFERENCE_EVALUATION_H

#include "Request.h"
#include "spec/Dialect/Spec/IR/Attachment.h"

#include "spec/Reference/ReferenceInterface.h.inc"

namespace mlir::spec::reference {

namespace detail {
/// Has `op` decide each of `count` requests, and gathers their results.
void decideAll(ReferenceInterface op, int64_t count, const Environment &values,
               Batch &batch);

template <typename OpTy, auto Evaluate>
struct WholeModel
    : ReferenceInterface::ExternalModel<WholeModel<OpTy, Evaluate>, OpTy> {
  void evaluate(Operation *op, const Environment &values, Batch &batch) const {
    Evaluate(cast<OpTy>(op), values, batch);
  }
};

template <typename OpTy, auto Evaluate>
struct RequestModel
    : ReferenceInterface::ExternalModel<RequestModel<OpTy, Evaluate>, OpTy> {
  void evaluate(Operation *op, const Environment &values, Batch &batch) const {
    auto step = cast<OpTy>(op);
    for (auto [index, status] :
         llvm::enumerate(batch.written.at(step.getStatus()).integers))
      status = Evaluate(step, Request(values, index), batch);
  }
};

template <typename OpTy, auto Decide>
struct DecisionModel
    : ReferenceInterface::ExternalModel<DecisionModel<OpTy, Decide>, OpTy> {
  void evaluate(Operation *op, const Environment &values, Batch &batch) const {
    int64_t count = batch.written.at(cast<OpTy>(op).getStatus()).shape.front();
    decideAll(cast<ReferenceInterface>(op), count, values, batch);
  }
  bool decidesTokens(Operation *) const { return true; }
  void decide(Operation *op, Request &request) const {
    auto step = cast<OpTy>(op);
    request.append(step.getStatus(), Decide(step, request));
  }
};

template <typename OpTy, auto Apply>
struct ProcessorModel
    : ProcessorReferenceInterface::ExternalModel<ProcessorModel<OpTy, Apply>,
                                                 OpTy> {
  void apply(Operation *op, const RowPlace &place, Row &logits) const {
    Apply(cast<OpTy>(op), place, logits);
  }
};
} // namespace detail

// Each of these makes a function the definition of an op:
//
//     static const DefinedPerRequest<EmbedOp, evaluateEmbed> kEmbedReference;

/// The function evaluates a whole call.
template <typename OpTy, void (*Evaluate)(OpTy, const Environment &, Batch &)>
using DefinedWhole = Attachment<OpTy, detail::WholeModel<OpTy, Evaluate>>;

/// The function evaluates one request, and returns its status. Packed rows and
/// pages are not a request's slice of a tensor, so it writes to whole arrays.
template <typename OpTy,
          spec_request_status (*Evaluate)(OpTy, const Request &, Batch &)>
using DefinedPerRequest =
    Attachment<OpTy, detail::RequestModel<OpTy, Evaluate>>;

/// The function decides on one request's tokens, writes every result but the
/// status to that request, and returns the status.
template <typename OpTy, spec_request_status (*Decide)(OpTy, Request &)>
using DefinedByDecision = Attachment<OpTy, detail::DecisionModel<OpTy, Decide>>;

/// The function takes a logit processor and a `RowPlace`, and changes that row.
template <typename OpTy, auto Apply>
using DefinedOnRow = Attachment<OpTy, detail::ProcessorModel<OpTy, Apply>>;

} // namespace mlir::spec::reference

#endif // SPEC_LIB_REFERENCE_EVALUATION_H
