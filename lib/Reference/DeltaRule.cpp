//===- DeltaRule.cpp - A gated delta net for the rows of a tree -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Recurrence.h"
#include "Slots.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::reference;

static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

static double softplus(double x) {
  return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x)));
}

namespace {
/// A query or a key, with a bound on the length of its error in a kernel.
struct Direction {
  std::vector<double> elements;
  double error;
};

/// Each row runs the recurrence anew from the committed state.
class DeltaRule {
public:
  DeltaRule(TreeDeltaRuleOp op, const Request &request, Batch &batch)
      : op(op), request(request), batch(batch),
        rows(op.getSlotOperands(), request),
        place(op.getStateOperands(), request), shape(place.shape),
        records(batch.written.at(op.getRecords())),
        output(batch.written.at(op.getOutput())) {}

  spec_request_status run();

private:
  spec_request_status check();
  double &getField(int64_t record, int64_t field) {
    return records.reals[place.locateRecord(record) + field];
  }
  void setField(int64_t record, int64_t field, Approx number) {
    getField(record, field) = number.value;
    records.tolerances[place.locateRecord(record) + field] = number.error;
  }
  int64_t getParent(int64_t record) const {
    return record > place.pending
               ? place.pending + parents[record - place.pending - 1]
               : record - 1;
  }

  std::vector<Approx> convolve(int64_t record);
  HeadState reachParent(int64_t record, int64_t head);
  void runHead(int64_t row, int64_t head, ArrayRef<Approx> channels);
  void writeOutput(int64_t row, const HeadState &state, const Direction &query);

  TreeDeltaRuleOp op;
  const Request &request;
  Batch &batch;
  Slots rows;
  StatePlace place;
  DeltaShape shape;
  Array &records, &output;
  SmallVector<int64_t> parents;
  /// The record of row 0.
  int64_t firstNew = 0;
  /// What each new record and head adds to the error of each column.
  DenseMap<std::pair<int64_t, int64_t>, std::vector<double>> inputErrors;
};
} // namespace

static Direction normalize(ArrayRef<Approx> head) {
  double squares = 1e-6, errorSquares = 0;
  for (Approx element : head) {
    squares += element.value * element.value;
    errorSquares += element.error * element.error;
  }
  Direction unit{{}, 2 * std::sqrt(errorSquares / squares)};
  for (Approx element : head)
    unit.elements.push_back(element.value / std::sqrt(squares));
  return unit;
}

spec_request_status DeltaRule::check() {
  auto found = rows.findParents(op.getTreeAttr(), op.getParents());
  if (!found)
    return SPEC_REQUEST_BAD_TREE;
  parents = *found;
  auto nodes = static_cast<int64_t>(parents.size()) + 1;
  if (!place.exists)
    return SPEC_REQUEST_BAD_PAGE;
  if (!place.hasRoomFor(nodes))
    return SPEC_REQUEST_BAD_LENGTH;
  firstNew = place.pending + nodes - rows.numRows;
  if (firstNew > 0 && !(getField(0, shape.getCountField()) >= firstNew))
    return SPEC_REQUEST_BAD_LENGTH;
  if (!isTree(parents))
    return SPEC_REQUEST_BAD_TREE;
  for (int64_t record : llvm::seq(firstNew))
    if (getField(record, shape.getParentField()) != getParent(record))
      return SPEC_REQUEST_BAD_TREE;
  return SPEC_REQUEST_OK;
}

std::vector<Approx> DeltaRule::convolve(int64_t record) {
  int64_t size = shape.getNumChannels();
  std::vector<Approx> sums(size);
  for (int64_t tap = shape.lag; tap >= 0; --tap, record = getParent(record)) {
    const double *weights = &request.get(op.getConvWeight()).reals[tap * size];
    const double *inputs =
        record >= 0 ? &getField(record, shape.getInputsField())
                    : &request.get(op.getConvState())
                           .reals[place.locateConvRow(record + shape.lag)];
    for (int64_t c = 0; c < size; ++c) {
      double term = weights[c] * inputs[c];
      sums[c] = sums[c] + Approx{term, std::abs(term) * kStepError};
    }
  }
  for (Approx &sum : sums)
    sum.value *= sigmoid(sum.value);
  return sums;
}

HeadState DeltaRule::reachParent(int64_t record, int64_t head) {
  record = getParent(record);
  SmallVector<int64_t> ancestors;
  for (; record >= 0; record = getParent(record))
    ancestors.push_back(record);
  HeadState state(shape, head,
                  &request.get(op.getState()).reals[place.locateHead(head)]);
  for (int64_t ancestor : llvm::reverse(ancestors)) {
    state.update(&getField(ancestor, 0));
    for (auto [error, more] :
         llvm::zip(state.errors, inputErrors[{ancestor, head}]))
      error += more;
  }
  return state;
}

void DeltaRule::runHead(int64_t row, int64_t head, ArrayRef<Approx> channels) {
  int64_t record = firstNew + row;
  int64_t gate = (rows.firstRow + row) * shape.valueHeads + head;
  double step = softplus(request.get(op.getA()).reals[gate] +
                         request.get(op.getDtBias()).reals[head]);
  double decay =
      std::exp(-std::exp(request.get(op.getALog()).reals[head]) * step);
  double rate = sigmoid(request.get(op.getB()).reals[gate]);
  setField(record, shape.getDecaysField() + head, {decay, kStepError});

  int64_t first = head / shape.getGroup() * shape.keySize;
  Direction key =
      normalize(channels.slice(shape.getKeyChannel() + first, shape.keySize));
  for (auto [i, element] : llvm::enumerate(key.elements))
    setField(record, first + i, {element, key.error});

  HeadState state = reachParent(record, head);
  std::vector<double> &added = inputErrors[{record, head}];
  for (int64_t j = 0; j < shape.valueSize; ++j) {
    int64_t column = head * shape.valueSize + j;
    Approx value = channels[shape.getValueChannel() + column];
    double delta =
        rate * (value.value - decay * state.multiply(key.elements.data(), j));
    added.push_back(value.error +
                    (key.error + kStepError) *
                        (state.getColumnLength(j) + std::abs(delta)));
    state.errors[j] += added.back();
    setField(record, shape.getDeltasField() + column,
             {delta, state.errors[j] + FLT_MIN});
  }
  state.update(&getField(record, 0));
  writeOutput(row, state, normalize(channels.slice(first, shape.keySize)));
}

void DeltaRule::writeOutput(int64_t row, const HeadState &state,
                            const Direction &query) {
  auto element = cast<FloatType>(getElementTypeOrSelf(op.getOutput()));
  double rounding = 2 * getRoundingError(element);
  double underflow = getUnderflowError(element);
  double scale = 1 / std::sqrt(shape.keySize);
  int64_t first =
      ((rows.firstRow + row) * shape.valueHeads + state.head) * shape.valueSize;
  for (int64_t j = 0; j < shape.valueSize; ++j) {
    double value = scale * state.multiply(query.elements.data(), j);
    double error =
        state.errors[j] + (query.error + kStepError) * state.getColumnLength(j);
    output.reals[first + j] = roundTo(value, element);
    output.tolerances[first + j] =
        scale * error + rounding * std::abs(value) + underflow;
  }
}

spec_request_status DeltaRule::run() {
  output.tolerances.resize(output.reals.size());
  records.tolerances.resize(records.reals.size());
  spec_request_status status = SPEC_REQUEST_BAD_ROW_OFFSETS;
  if (succeeded(rows.findRows(batch.drafts))) {
    if (rows.numRows == 0)
      return SPEC_REQUEST_OK;
    status = check();
  }
  if (status) {
    int64_t size = shape.valueHeads * shape.valueSize;
    std::fill_n(output.reals.begin() + rows.firstRow * size,
                rows.numRows * size, NAN);
    if (place.exists && place.hasRoomFor(1) &&
        getField(0, shape.getCountField()) > place.pending)
      getField(0, shape.getCountField()) = place.pending;
    return status;
  }

  int64_t size = shape.getNumChannels();
  for (int64_t row : llvm::seq(rows.numRows)) {
    int64_t record = firstNew + row;
    getField(record, shape.getParentField()) = getParent(record);
    std::copy_n(&request.get(op.getQkv()).reals[(rows.firstRow + row) * size],
                size, &getField(record, shape.getInputsField()));
    std::vector<Approx> channels = convolve(record);
    for (int64_t head : llvm::seq(shape.valueHeads))
      runHead(row, head, channels);
  }
  getField(0, shape.getCountField()) = firstNew + rows.numRows;
  return SPEC_REQUEST_OK;
}

static spec_request_status evaluateTreeDeltaRule(TreeDeltaRuleOp op,
                                                 const Request &request,
                                                 Batch &batch) {
  return DeltaRule(op, request, batch).run();
}

static const DefinedPerRequest<TreeDeltaRuleOp, evaluateTreeDeltaRule>
    kTreeDeltaRuleReference;
