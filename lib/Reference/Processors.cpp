//===- Processors.cpp - A request's rows, through its processors ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Processors.h"

#include "spec/Support/Limits.h"

#include <map>
#include <set>

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

static HistoryOp getHistory(LogitProcessorOpInterface op) {
  Value history = op.findHistory();
  return history ? history.getDefiningOp<HistoryOp>() : HistoryOp();
}

static int64_t getPromptLength(HistoryOp op, const Request &request) {
  return op.getPromptLens() ? request.getInteger(op.getPromptLens()) : 0;
}

static bool isNeutral(ParameterOpInterface op, const Request &request) {
  double parameter = request.getNumber(op.getParameter());
  return parameter == op.getRange().neutral ||
         (isa<TopKOp>(op) && parameter >= getVocabulary(op.getLogits()));
}

bool ProcessedRows::hasValidParameters() const {
  for (LogitProcessorOpInterface processor : chain.processors) {
    if (auto op = dyn_cast<ParameterOpInterface>(*processor)) {
      double value = request.getNumber(op.getParameter());
      ParameterRange range = op.getRange();
      if (std::isnan(value) || value < range.lowest || value > range.highest)
        return false;
    }
    if (HistoryOp history = getHistory(processor)) {
      int64_t length = getPromptLength(history, request);
      if (length < 0 || length > request.getShape(history.getTokens())[1])
        return false;
    }
  }
  return true;
}

bool ProcessedRows::hasValidHistories() const {
  for (LogitProcessorOpInterface processor : chain.processors) {
    HistoryOp history = getHistory(processor);
    if (!history || isNeutral(cast<ParameterOpInterface>(*processor), request))
      continue;
    for (int64_t id : request.getIntegers(history.getTokens()))
      if (!isTokenOrNone(id, vocabulary))
        return false;
  }
  return true;
}

bool ProcessedRows::hasValidMaps() const {
  for (Operation *processor : chain.processors) {
    auto map = dyn_cast<MapVocabularyOp>(processor);
    if (!map)
      continue;
    std::set<int64_t> ids;
    int64_t column = 0, size = getVocabulary(map.getResult());
    for (int64_t offset : request.get(map.getD2t()).integers) {
      if (offset < -column || offset >= size - column ||
          !ids.insert(column + offset).second)
        return false;
      ++column;
    }
  }
  return true;
}

bool ProcessedRows::isGreedy() const {
  return llvm::any_of(chain.processors, [&](Operation *processor) {
    auto op = dyn_cast<TemperatureOp>(processor);
    return op && request.getNumber(op.getParameter()) < kMinTemperature;
  });
}

//===----------------------------------------------------------------------===//
// Processors
//===----------------------------------------------------------------------===//

/// A kernel may multiply by a rounded reciprocal.
static Approx divide(Approx z, double divisor) {
  return inF32(z * inF32({1 / divisor}));
}

static void applyTemperature(TemperatureOp op, const RowPlace &place,
                             Row &logits) {
  double temperature = place.request.getNumber(op.getParameter());
  if (temperature < kMinTemperature)
    return;
  for (Approx &z : logits)
    z = divide(z, temperature);
}

static void applyPenalty(ParameterOpInterface op, const RowPlace &place,
                         Row &logits) {
  const Request &request = place.request;
  HistoryOp history = getHistory(op);
  ArrayRef<int64_t> tokens = request.getIntegers(history.getTokens());
  if (!isa<RepetitionPenaltyOp>(op))
    tokens = tokens.drop_front(getPromptLength(history, request));
  std::map<int64_t, double> counts;
  for (int64_t id : llvm::concat<const int64_t>(tokens, place.path))
    if (id >= 0 && id < getVocabulary(op.getLogits()))
      ++counts[id];

  Approx penalty{request.getNumber(op.getParameter())};
  for (auto [id, count] : counts) {
    Approx &z = logits[id];
    if (isa<RepetitionPenaltyOp>(op))
      z = z.value > 0 ? divide(z, penalty.value) : inF32(z * penalty);
    else if (isa<FrequencyPenaltyOp>(op))
      z = inF32(z - inF32(penalty * Approx{count}));
    else
      z = inF32(z - penalty);
  }
}

static void applyBias(BiasOp op, const RowPlace &place, Row &logits) {
  const Request &request = place.request;
  ArrayRef<double> biases = request.getShape(op.getBias()).size() == 1
                                ? ArrayRef(request.get(op.getBias()).reals)
                                : request.getReals(op.getBias());
  for (auto [z, bias] : llvm::zip_equal(logits, biases))
    z = inF32(z + Approx{bias});
}

static void applyMask(MaskOp op, const RowPlace &place, Row &logits) {
  ArrayRef<int64_t> words =
      place.request.getIntegerRow(op.getAllowed(), place.row);
  for (auto [id, z] : llvm::enumerate(logits))
    if (!(words[id / 32] >> id % 32 & 1))
      z = kBanned;
}

static void applyVocabulary(VocabularyOp op, const RowPlace &place,
                            Row &logits) {
  logits.resize(op.getSize());
  logits.resize(getVocabulary(op.getResult()), place.absent);
}

static void applyMap(MapVocabularyOp op, const RowPlace &place, Row &logits) {
  Row mapped(getVocabulary(op.getResult()), place.absent);
  for (auto [column, z] : llvm::enumerate(logits))
    mapped[column + place.request.get(op.getD2t()).integers[column]] = z;
  logits = std::move(mapped);
}

static const DefinedOnRow<TemperatureOp, applyTemperature>
    kTemperatureReference;
static const DefinedOnRow<RepetitionPenaltyOp, applyPenalty>
    kRepetitionReference;
static const DefinedOnRow<FrequencyPenaltyOp, applyPenalty> kFrequencyReference;
static const DefinedOnRow<PresencePenaltyOp, applyPenalty> kPresenceReference;
static const DefinedOnRow<BiasOp, applyBias> kBiasReference;
static const DefinedOnRow<MaskOp, applyMask> kMaskReference;
static const DefinedOnRow<VocabularyOp, applyVocabulary> kVocabularyReference;
static const DefinedOnRow<MapVocabularyOp, applyMap> kMapVocabularyReference;

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

void ProcessedRows::apply(Operation *processor, Row &logits, int64_t row,
                          ArrayRef<int64_t> path) const {
  auto op = dyn_cast<ParameterOpInterface>(processor);
  if (!op || !isNeutral(op, request))
    cast<ProcessorReferenceInterface>(processor).apply(
        {request, row, path, lean, absent}, logits);
}

Row ProcessedRows::getRow(int64_t row, ArrayRef<int64_t> path) const {
  Row logits = request.getRealRow(chain.raw, row);
  for (Operation *processor : chain.processors)
    apply(processor, logits, row, path);
  return logits;
}

Row ProcessedRows::getRawRow(int64_t row) const {
  Row logits = request.getRealRow(chain.raw, row);
  for (Operation *processor : chain.processors)
    if (keepsLogitsRaw(processor))
      apply(processor, logits, row, /*path=*/{});
  return logits;
}
