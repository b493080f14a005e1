//===- Confidences.cpp - Online estimates of acceptance -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Evaluation.h"
#include "spec/Support/Limits.h"

#include <array>

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

/// Returns whether each draft that a step tried was accepted, unless the step
/// is invalid.
template <typename OpTy>
static std::optional<std::vector<bool>>
listTrials(OpTy op, const Request &request, int64_t maxDepth) {
  int64_t depth = request.getInteger(op.getDepths());
  int64_t count = request.getInteger(op.getCounts());
  if (depth < 0 || depth > maxDepth || count < 0 || count > depth + 1 ||
      !isProbability(request.getNumber(op.getDecay())))
    return std::nullopt;
  std::vector<bool> trials(std::max<int64_t>(count - 1, 0), true);
  if (count != 0 && count <= depth)
    trials.push_back(false);
  return trials;
}

static double estimate(const double *tally, double prior) {
  return (tally[0] + kPriorWeight * prior) / (tally[1] + kPriorWeight);
}

static void addTrial(double *tally, bool wasAccepted) {
  tally[0] += wasAccepted;
  tally[1] += 1;
}

/// An estimate is a few operations in f32 on positive numbers.
static void allowRounding(Batch &batch) {
  for (auto &[value, array] : batch.written)
    for (double real : array.reals)
      array.tolerances.push_back(kTolerance * std::abs(real) + FLT_MIN);
}

static int64_t findBin(double logprob) {
  constexpr std::array<double, kConfidenceBins - 1> kStarts{
      1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192};
  return llvm::count_if(kStarts,
                        [&](double start) { return -logprob * 64 >= start; });
}

static spec_request_status recordStep(RecordConfidenceOp op,
                                      const Request &request, Batch &batch) {
  int64_t index = request.getIndex();
  double *tally = &batch.written.at(op.getRecord()).reals[2 * index];
  double prior = request.getNumber(op.getPrior());
  auto trials = listTrials(op, request, kMaxDrafts);
  if (!trials || !isProbability(prior) || !std::isfinite(tally[1]) ||
      !(tally[0] >= 0) || tally[0] > tally[1])
    return SPEC_REQUEST_INVALID_PARAMETER;
  for (int field : {0, 1})
    tally[field] *= request.getNumber(op.getDecay());
  for (bool wasAccepted : *trials)
    addTrial(tally, wasAccepted);
  std::fill_n(batch.written.at(op.getConfidences()).reals.begin() +
                  index * batch.drafts,
              batch.drafts, estimate(tally, prior));
  return SPEC_REQUEST_OK;
}

static void evaluateRecordConfidence(RecordConfidenceOp op,
                                     const Environment &values, Batch &batch) {
  for (auto [index, status] :
       llvm::enumerate(batch.written.at(op.getStatus()).integers))
    status = recordStep(op, Request(values, index), batch);
  allowRounding(batch);
}

static const DefinedWhole<RecordConfidenceOp, evaluateRecordConfidence>
    kRecordConfidenceReference;

static void evaluateTopConfidence(TopConfidenceOp op, const Environment &values,
                                  Batch &batch) {
  const std::vector<double> &table = values.lookup(op.getTable())->reals;
  for (auto [confidence, logprob] :
       llvm::zip_equal(batch.written.at(op.getConfidences()).reals,
                       values.lookup(op.getLogprobs())->reals))
    confidence = estimate(&table[2 * findBin(logprob)],
                          logprob > 0 ? 1 : std::exp(logprob));
  allowRounding(batch);
}

static const DefinedWhole<TopConfidenceOp, evaluateTopConfidence>
    kTopConfidenceReference;

static void evaluateCalibrate(CalibrateOp op, const Environment &values,
                              Batch &batch) {
  std::vector<double> &table = batch.written.at(op.getTable()).reals;
  if (double decay = values.lookup(op.getDecay())->reals[0];
      isProbability(decay))
    for (double &field : table)
      field *= decay;
  for (auto [sequence, status] :
       llvm::enumerate(batch.written.at(op.getStatus()).integers)) {
    Request request(values, static_cast<int64_t>(sequence));
    auto trials = listTrials(op, request, batch.drafts);
    if (!trials) {
      status = SPEC_REQUEST_INVALID_PARAMETER;
      continue;
    }
    for (auto [wasAccepted, logprob] :
         llvm::zip_first(*trials, request.getReals(op.getLogprobs())))
      if (!std::isnan(logprob))
        addTrial(&table[2 * findBin(logprob)], wasAccepted);
  }
  allowRounding(batch);
}

static const DefinedWhole<CalibrateOp, evaluateCalibrate> kCalibrateReference;
