//===- RecurrentState.cpp - Advances a recurrent layer's state ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Recurrence.h"
#include "Slots.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

StatePlace::StatePlace(const StateOperands &operands, const Request &request)
    : shape(operands.getShape()),
      id(operands.stateIds ? request.getInteger(operands.stateIds)
                           : request.getIndex()),
      pending(operands.pending ? request.getInteger(operands.pending) : 0),
      capacity(request.getShape(operands.records)[1]),
      exists(id >= 0 && id < request.getShape(operands.state)[0]) {}

//===----------------------------------------------------------------------===//
// HeadState
//===----------------------------------------------------------------------===//

HeadState::HeadState(const DeltaShape &shape, int64_t head, const double *first)
    : shape(shape), head(head),
      elements(first, first + shape.keySize * shape.valueSize),
      errors(shape.valueSize) {}

double HeadState::getColumnLength(int64_t column) const {
  double squares = 0;
  for (int64_t i = 0; i < shape.keySize; ++i)
    squares += std::pow(elements[i * shape.valueSize + column], 2);
  return std::sqrt(squares);
}

double HeadState::multiply(const double *vector, int64_t column) const {
  double sum = 0;
  for (int64_t i = 0; i < shape.keySize; ++i)
    sum += elements[i * shape.valueSize + column] * vector[i];
  return sum;
}

void HeadState::update(const double *record) {
  const double *key = record + head / shape.getGroup() * shape.keySize;
  const double *deltas =
      record + shape.getDeltasField() + head * shape.valueSize;
  double decay = record[shape.getDecaysField() + head];
  for (int64_t j = 0; j < shape.valueSize; ++j) {
    errors[j] += kStepError * (getColumnLength(j) + std::abs(deltas[j]));
    for (int64_t i = 0; i < shape.keySize; ++i) {
      double &element = elements[i * shape.valueSize + j];
      element = decay * element + key[i] * deltas[j];
    }
  }
}

//===----------------------------------------------------------------------===//
// CommitStateOp
//===----------------------------------------------------------------------===//

static void advanceState(const StatePlace &place,
                         ArrayRef<const double *> tokens, Array &state) {
  state.tolerances.resize(state.reals.size());
  for (int64_t head : llvm::seq(place.shape.valueHeads)) {
    int64_t first = place.locateHead(head);
    HeadState own(place.shape, head, &state.reals[first]);
    for (const double *record : tokens)
      own.update(record);
    for (auto [i, element] : llvm::enumerate(own.elements)) {
      state.reals[first + i] = element;
      state.tolerances[first + i] = own.errors[i % own.errors.size()] + FLT_MIN;
    }
  }
}

static void advanceConvolution(const StatePlace &place,
                               ArrayRef<const double *> tokens, Array &state) {
  int64_t channels = place.shape.getNumChannels();
  double *first = &state.reals[place.locateConvRow(0)];
  double *last = first + (place.shape.lag - 1) * channels;
  for (const double *record : tokens) {
    std::copy(first + channels, last + channels, first);
    std::copy_n(record + place.shape.getInputsField(), channels, last);
  }
}

/// Returns how many requests that are not padding name a state.
static int64_t countCommits(CommitStateOp op, const Request &request,
                            int64_t state) {
  int64_t found = 0;
  if (op.getStateIds())
    for (auto [id, count] :
         llvm::zip_equal(request.get(op.getStateIds()).integers,
                         request.get(op.getCounts()).integers))
      found += id == state && count != 0;
  return found;
}

static spec_request_status
evaluateCommitState(CommitStateOp op, const Request &request, Batch &batch) {
  int64_t count = request.getInteger(op.getCounts());
  if (count == 0)
    return SPEC_REQUEST_OK;
  auto rows = readPath(request.getIntegers(op.getPath()), kMaxDrafts, count);
  if (!rows)
    return SPEC_REQUEST_BAD_PATH;
  StatePlace place(op.getStateOperands(), request);
  if (!place.exists || countCommits(op, request, place.id) > 1)
    return SPEC_REQUEST_BAD_PAGE;
  if (!place.hasRoomFor(rows->back() + 1))
    return SPEC_REQUEST_BAD_LENGTH;

  auto kept = llvm::to_vector(llvm::seq(place.pending));
  for (int64_t row : ArrayRef(*rows).take_front(count))
    kept.push_back(place.pending + row);
  auto findTokens = [&](Value records) {
    return llvm::map_to_vector(kept, [&](int64_t record) {
      return &request.get(records).reals[place.locateRecord(record)];
    });
  };
  for (Value records : op.getRecords()) {
    SmallVector<const double *> tokens = findTokens(records);
    if (!(tokens[0][place.shape.getCountField()] >= kept.back() + 1))
      return SPEC_REQUEST_BAD_PATH;
    for (auto [i, record] : llvm::enumerate(tokens))
      if (record[place.shape.getParentField()] != (i ? kept[i - 1] : -1))
        return SPEC_REQUEST_BAD_PATH;
  }

  for (auto [state, convState, records] :
       llvm::zip_equal(op.getStates(), op.getConvStates(), op.getRecords())) {
    advanceState(place, findTokens(records), batch.written.at(state));
    advanceConvolution(place, findTokens(records), batch.written.at(convState));
  }
  return SPEC_REQUEST_OK;
}

static const DefinedPerRequest<CommitStateOp, evaluateCommitState>
    kCommitStateReference;
