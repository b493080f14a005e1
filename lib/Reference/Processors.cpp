//===- Processors.cpp - A request's rows, through its processors ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Processors.h"

#include "Formulas.h"
#include "spec/Support/Limits.h"
#include "llvm/ADT/TypeSwitch.h"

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

static void applyTemperature(Row &logits, double temperature) {
  if (temperature < kMinTemperature)
    return;
  for (Approx &z : logits)
    z = divide(z, temperature);
}

static void applyPenalty(ParameterOpInterface op, const Request &request,
                         Row &logits, ArrayRef<int64_t> path) {
  HistoryOp history = getHistory(op);
  ArrayRef<int64_t> tokens = request.getIntegers(history.getTokens());
  if (!isa<RepetitionPenaltyOp>(op))
    tokens = tokens.drop_front(getPromptLength(history, request));
  std::map<int64_t, double> counts;
  for (int64_t id : llvm::concat<const int64_t>(tokens, path))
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

static void applyFilter(Operation *op, Row &logits, double parameter,
                        Lean lean) {
  spec_request_status status = checkLogits(logits);
  if (status == SPEC_REQUEST_BAD_LOGITS)
    llvm::fill(logits, Approx{NAN});
  if (status != SPEC_REQUEST_OK)
    return;
  TypeSwitch<Operation *>(op)
      .Case([&](TopKOp) { applyTopK(logits, std::llround(parameter), lean); })
      .Case([&](TopPOp) { applyTopP(logits, parameter, lean); })
      .Case([&](MinPOp) { applyMinP(logits, parameter, lean); })
      .Case([&](TopAOp) { applyTopA(logits, parameter, lean); })
      .DefaultUnreachable("unknown filter");
}

static void applyBias(BiasOp op, const Request &request, Row &logits) {
  ArrayRef<double> biases = request.getShape(op.getBias()).size() == 1
                                ? ArrayRef(request.get(op.getBias()).reals)
                                : request.getReals(op.getBias());
  for (auto [z, bias] : llvm::zip_equal(logits, biases))
    z = inF32(z + Approx{bias});
}

static void applyMask(Row &logits, ArrayRef<int64_t> words) {
  for (auto [id, z] : llvm::enumerate(logits))
    if (!(words[id / 32] >> id % 32 & 1))
      z = kBanned;
}

static void applyVocabulary(VocabularyOp op, Row &logits, Approx absent) {
  logits.resize(op.getSize());
  logits.resize(getVocabulary(op.getResult()), absent);
}

static void applyMap(MapVocabularyOp op, const Request &request, Row &logits,
                     Approx absent) {
  Row mapped(getVocabulary(op.getResult()), absent);
  for (auto [column, z] : llvm::enumerate(logits))
    mapped[column + request.get(op.getD2t()).integers[column]] = z;
  logits = std::move(mapped);
}

void ProcessedRows::applyParameter(ParameterOpInterface op, Row &logits,
                                   ArrayRef<int64_t> path) const {
  if (isNeutral(op, request))
    return;
  double parameter = request.getNumber(op.getParameter());
  if (isa<TemperatureOp>(op))
    applyTemperature(logits, parameter);
  else if (op.findHistory())
    applyPenalty(op, request, logits, path);
  else
    applyFilter(op, logits, parameter, lean);
}

void ProcessedRows::apply(Operation *processor, Row &logits, int64_t row,
                          ArrayRef<int64_t> path) const {
  TypeSwitch<Operation *>(processor)
      .Case([&](ParameterOpInterface op) { applyParameter(op, logits, path); })
      .Case([&](BiasOp op) { applyBias(op, request, logits); })
      .Case([&](MapLogitsOp op) { applyFormula(op, request, row, logits); })
      .Case([&](MaskOp op) {
        applyMask(logits, request.getIntegerRow(op.getAllowed(), row));
      })
      .Case([&](VocabularyOp op) { applyVocabulary(op, logits, absent); })
      .Case([&](MapVocabularyOp op) { applyMap(op, request, logits, absent); })
      .DefaultUnreachable("unknown processor");
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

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
