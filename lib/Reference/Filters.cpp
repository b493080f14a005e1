//===- Filters.cpp - Processors that drop unlikely tokens -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Evaluation.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

/// The relative error of an f32 sum over a row, even of exact terms.
static constexpr double kSumError = 0x1p-19;

/// Drops the logits under `last`, which is one of them.
static void keepDownTo(Row &logits, Approx last, Lean lean) {
  bool isDisputed = lean != kExact && llvm::any_of(logits, [&](Approx z) {
                      return maySwap(z, last);
                    });
  for (Approx &z : logits) {
    bool followsLean = isDisputed && overlap(z, last);
    if (followsLean ? lean == kKeepFewer : z.value < last.value)
      z = kBanned;
  }
}

static void applyTopK(Row &logits, double k, Lean lean) {
  keepDownTo(logits, logits[sortIds(logits)[std::llround(k) - 1]], lean);
}

static void applyTopP(Row &logits, double p, Lean lean) {
  Row law = softmax(logits);
  // Errors in the probabilities move mass across the edge, and little of it
  // when either side has little.
  p *= 1 + lean * std::min(2 * (1 - p) * sum(law).error + kSumError, 1.0);
  Approx last;
  double massSoFar = 0;
  for (int64_t id : sortIds(logits)) {
    last = logits[id];
    massSoFar += law[id].value;
    if (massSoFar >= p)
      break;
  }
  keepDownTo(logits, last, lean);
}

static void applyMinP(Row &logits, double m, Lean lean) {
  Approx peak = getPeak(logits);
  // A kernel may round this sum. Here the gap is compared, which loses nothing.
  Approx edge = inF32(peak + Approx{std::log(m), kTolerance});
  for (Approx &z : logits)
    if (!areTwins(z, peak) &&
        z.value - peak.value + lean * (z.error + edge.error) < std::log(m))
      z = kBanned;
}

static void applyTopA(Row &logits, double a, Lean lean) {
  // p < a * best^2 is min-p with m = a * best.
  double best = getPeak(softmax(logits)).value;
  applyMinP(logits, a * best, lean);
}

/// Gives `Filter` only logits that define a distribution.
template <auto Filter>
static void applyFilter(ParameterOpInterface op, const RowPlace &place,
                        Row &logits) {
  spec_request_status status = checkLogits(logits);
  if (status == SPEC_REQUEST_BAD_LOGITS)
    llvm::fill(logits, Approx{NAN});
  if (status == SPEC_REQUEST_OK)
    Filter(logits, place.request.getNumber(op.getParameter()), place.lean);
}

static const DefinedOnRow<TopKOp, applyFilter<applyTopK>> kTopKReference;
static const DefinedOnRow<TopPOp, applyFilter<applyTopP>> kTopPReference;
static const DefinedOnRow<MinPOp, applyFilter<applyMinP>> kMinPReference;
static const DefinedOnRow<TopAOp, applyFilter<applyTopA>> kTopAReference;
