//===- Filters.cpp - Processors that drop unlikely tokens -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Processors.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::kInfinity;

/// A cutoff of +inf marks a bad row, which must stay bad under any later mask.
static Logits dropUnder(Expr cutoff, const Logits &logits, Expr ranks) {
  Expr dropped = kernel::select(cutoff < kInfinity, -kInfinity, cutoff);
  return logits.withSameOrder(
      kernel::select(ranks < cutoff, dropped, logits.values));
}

namespace {
/// The base of a filter that drops the logits under its cutoff.
template <typename Derived, typename OpTy>
struct FilterLowering : ParameterLowering<Derived, OpTy> {
  bool isFilter(Operation *) const { return true; }

  Logits buildRow(Operation *, Request &, const Logits &logits, Expr,
                  Expr cutoff) const {
    return dropUnder(cutoff, logits, logits.values);
  }
};

/// The base of a filter whose cutoff is a `row.threshold`.
template <typename Derived, typename OpTy, row::Measure measure>
struct ThresholdLowering : FilterLowering<Derived, OpTy> {
  Cutoff buildCutoff(Operation *op, Request &request,
                     const Logits &logits) const {
    kernel::Builder &b = request.getBuilder();
    auto found = row::ThresholdOp::create(b, measure, logits.values,
                                          this->read(op, request), logits.keys);
    Expr sum =
        measure == row::Measure::Mass ? b.wrap(found.getKept()) : b.f32(0);
    return {b.wrap(found.getCutoff()), {b.wrap(found.getPeak()), sum}};
  }

  Logits buildRow(Operation *, Request &, const Logits &logits, Expr,
                  Expr cutoff) const {
    return dropUnder(cutoff, logits,
                     logits.keys ? logits.keys.toF32() : logits.values);
  }
};

struct TopKLowering
    : ThresholdLowering<TopKLowering, TopKOp, row::Measure::Count> {
  Expr buildIsNeutral(Operation *op, Request &request) const {
    int64_t vocabulary = getVocabulary(cast<TopKOp>(op).getLogits());
    return kernel::logicalNot(
        kernel::isWithin(read(op, request), 1, vocabulary - 1));
  }
};

struct TopPLowering
    : ThresholdLowering<TopPLowering, TopPOp, row::Measure::Mass> {};

struct MinPLowering : FilterLowering<MinPLowering, MinPOp> {
  Cutoff buildCutoff(Operation *op, Request &request,
                     const Logits &logits) const {
    Expr peak = logits.findPeak();
    return {peak + kernel::log(read(op, request)),
            {peak, request.getBuilder().f32(0)}};
  }
};

struct TopALowering : FilterLowering<TopALowering, TopAOp> {
  Cutoff buildCutoff(Operation *op, Request &request,
                     const Logits &logits) const {
    // The greatest probability is 1 / sum.
    auto [peak, sum] = logits.summarize();
    return {peak + kernel::log(read(op, request) / sum),
            {peak, request.getBuilder().f32(0)}};
  }
};
} // namespace

static const Attachment<TopKOp, TopKLowering> kTopKLowering;
static const Attachment<TopPOp, TopPLowering> kTopPLowering;
static const Attachment<MinPOp, MinPLowering> kMinPLowering;
static const Attachment<TopAOp, TopALowering> kTopALowering;
