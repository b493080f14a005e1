//===- ProcessedLogits.cpp - A chain of processors, applied to rows -------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "ProcessedLogits.h"

#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::kInfinity;
using kernel::select;

Summary Summary::getUnknown(kernel::Builder &b) {
  return {b.f32(std::numeric_limits<double>::quiet_NaN()), b.f32(0)};
}

static Summary sweepForSummary(Expr logits) {
  kernel::Builder &b = logits.getBuilder();
  auto op = row::NormalizerOp::create(b, logits);
  return {b.wrap(op.getPeak()), b.wrap(op.getSum())};
}

Expr Logits::findPeak() const {
  return kernel::branch(
      known.peak <= kInfinity, [&] { return known.peak; },
      [&] { return sweepForSummary(values).peak; });
}

Summary Logits::summarize() const {
  return kernel::branch(
      known.sum > 0.0, [&] { return known; },
      [&] { return sweepForSummary(values); });
}

ProcessedLogits::ProcessedLogits(Request &request, Value processed, Kind kind)
    : b(request.getBuilder()), request(request), kind(kind),
      isGreedy(b.boolean(false)) {
  ProcessorChain chain(processed);
  raw = chain.raw;
  read = [&request, raw = raw](Expr row) { return request.readRow(raw, row); };
  for (Operation *processor : chain.processors)
    if (kind != Kind::RawLogits || keepsLogitsRaw(processor))
      processors.push_back(cast<ProcessorLoweringInterface>(processor));
}

ProcessedLogits ProcessedLogits::without(Operation *processor) const {
  ProcessedLogits rest = *this;
  llvm::erase(rest.processors, processor);
  return rest;
}

Expr ProcessedLogits::checkParameters(Expr status) {
  for (ProcessorLoweringInterface processor : processors)
    status = require(status, processor.buildIsValid(request),
                     SPEC_REQUEST_INVALID_PARAMETER);
  return status;
}

Expr ProcessedLogits::buildTables(Expr status) {
  // Each table depends on the first status alone, so all fit in one stage.
  auto build = [&] {
    Expr result = b.i32(SPEC_REQUEST_OK);
    for (ProcessorLoweringInterface processor : processors) {
      Expr own = processor.buildTables(request);
      result = select(isOk(result), own, result);
    }
    return result;
  };
  return kernel::branch(isOk(status), build, status);
}

Expr ProcessedLogits::buildIsGreedy() {
  Expr found = isGreedy;
  for (ProcessorLoweringInterface processor : processors)
    found = found | processor.buildIsGreedy(request);
  return found;
}

bool ProcessedLogits::hasOnlyMaxima() const {
  return raw && raw.getDefiningOp<FromMaximaOp>();
}

std::pair<Expr, Expr> ProcessedLogits::readMaxima(Expr row) {
  Expr words = request.readRow(raw, row);
  int64_t numPanels = kernel::getLength(words) / 2;
  Expr maxima =
      row::slice(words, b.index(0), numPanels).bitcast(b.getF32Type());
  return {maxima, row::slice(words, b.index(numPanels), numPanels)};
}

Logits ProcessedLogits::process(Expr row, FindCutoff findCutoff) {
  Expr loaded = read(row);
  Summary unknown = Summary::getUnknown(b);
  Logits logits{loaded.toF32(),
                loaded.getElementType().isF32() ? Expr() : loaded,
                kind == Kind::Probabilities ? 0 : -kInfinity, unknown};
  size_t numFilters = 0;
  for (ProcessorLoweringInterface processor : processors) {
    Cutoff cutoff;
    if (processor.isFilter()) {
      cutoff = findCutoff(numFilters++, processor, logits);
    } else {
      Expr isNeutral = processor.buildIsNeutral(request);
      cutoff.summary.peak = select(isNeutral, logits.known.peak, unknown.peak);
      cutoff.summary.sum = select(isNeutral, logits.known.sum, unknown.sum);
    }
    logits = processor.buildRow(request, logits, row, cutoff.value);
    logits.known = cutoff.summary;
  }
  return logits;
}

static bool isFilter(ProcessorLoweringInterface processor) {
  return processor.isFilter();
}

Statistics ProcessedLogits::getBlank() {
  return {Exprs(llvm::count_if(processors, isFilter), b.f32(-kInfinity)),
          Summary::getUnknown(b)};
}

/// Runs the first `numFilters`, in one task however many sweeps they need.
Statistics ProcessedLogits::filter(Expr row, size_t numFilters) {
  Statistics found = getBlank();
  if (numFilters == 0)
    return found;
  auto findCutoff = [&](size_t number, ProcessorLoweringInterface processor,
                        const Logits &logits) {
    auto find = [&] {
      Cutoff cutoff = processor.buildCutoff(request, logits);
      Expr peak = cutoff.summary.peak;
      cutoff.value =
          select(kernel::isWithin(peak, -FLT_MAX, FLT_MAX), cutoff.value, peak);
      return cutoff;
    };
    Cutoff cutoff{b.f32(-kInfinity), logits.known};
    if (number < numFilters)
      cutoff = kernel::branch(
          kernel::logicalNot(processor.buildIsNeutral(request)), find, cutoff);
    found.cutoffs[number] = cutoff.value;
    return cutoff;
  };
  Exprs results = row::task(b, [&] {
    found.summary = process(row, findCutoff).known;
    return kernel::pack(found);
  });
  return kernel::unpack(found, results);
}

Statistics ProcessedLogits::filter(Expr row) {
  return filter(row, llvm::count_if(processors, isFilter));
}

Statistics ProcessedLogits::filterForArgMax(Expr row) {
  ArrayRef<ProcessorLoweringInterface> decisive = processors;
  while (!decisive.empty() &&
         (isFilter(decisive.back()) || isa<TemperatureOp>(decisive.back())))
    decisive = decisive.drop_back();
  return filter(row, llvm::count_if(decisive, isFilter));
}

Expr ProcessedLogits::buildRow(Expr row, const Statistics &statistics) {
  auto recall = [&](size_t number, ProcessorLoweringInterface,
                    const Logits &logits) {
    return Cutoff{statistics.cutoffs[number], logits.known};
  };
  return process(row, recall).values;
}

Statistics ProcessedLogits::normalize(Expr row, Statistics statistics) {
  Expr values = buildRow(row, statistics);
  if (kind != Kind::Probabilities) {
    statistics.summary =
        Logits{values, {}, -kInfinity, statistics.summary}.summarize();
    return statistics;
  }
  Expr sum =
      row::reduce(row::Combiner::Add, select(values >= 0.0, values, kInfinity));
  Expr isSound =
      kernel::isWithin(sum, 1 / kProbabilitySumRange, kProbabilitySumRange);
  Expr isNormalised =
      kernel::isWithin(sum, 1 - kProbabilitySumSlack, 1 + kProbabilitySumSlack);
  statistics.summary = {select(isSound, b.f32(0), kInfinity),
                        select(isNormalised, 1.0, sum)};
  return statistics;
}

Expr ProcessedLogits::buildWeights(Expr row, const Statistics &statistics) {
  Expr values = buildRow(row, statistics);
  return kind == Kind::Probabilities
             ? values
             : kernel::mass(values, statistics.summary.peak);
}
