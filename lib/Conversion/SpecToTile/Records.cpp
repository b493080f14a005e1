//===- Records.cpp - A request's recurrent state and its records ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Records.h"

#include "Padded.h"
#include "Runs.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;

RecurrenceOptions::RecurrenceOptions(Tuner &tuner) {
  int64_t width = tuner.getTarget().getVectorWidth();
  // Two sums of four vectors each hide the latency of a CPU's FMA.
  stripColumns = tuner.choose("strip-columns", {1, 4 * width});
  unrolledRows = tuner.choose("unrolled-rows", {128, 0}, 0);
  stagedBytes = tuner.choose("staged-bytes", {33792, 0}, 0);
  prefetchRows = tuner.choose("prefetch-rows", {0, 6}, 0);
  commitRun = tuner.chooseAmong("commit-run", {1, width}, {1, 2, 4, 8, 16});
  alignedRows = tuner.getTarget().hasAlignedRows();
}

/// Records are numbered in f32s, which count exactly so far.
static constexpr int64_t kMaxRecords = 1 << 24;

llvm::MaybeAlign spec::getRunAlignment(int64_t length,
                                       const RecurrenceOptions &options) {
  if (!options.alignedRows)
    return std::nullopt;
  return llvm::Align(std::min(length, kHeadStep) * sizeof(float));
}

Exprs spec::loadFactors(Expr buffer, ArrayRef<Expr> indices, int64_t length,
                        const RecurrenceOptions &options) {
  // A CPU broadcasts as it loads, and a GPU saves instructions by a wide load.
  Expr run;
  if (options.alignedRows)
    run = loadRun(buffer, indices, length, getRunAlignment(length, options));
  return llvm::map_to_vector(llvm::seq(length), [&](int64_t i) {
    if (run)
      return kernel::getElement(run, i);
    Exprs own = kernel::toIndices(indices);
    own.back() = own.back() + i;
    return buffer.getBuilder().load(buffer, own);
  });
}

Records::Records(Request &request, const StateOperands &operands,
                 const RecurrenceOptions &options)
    : b(request.getBuilder()), options(options), shape(operands.getShape()),
      buffer(request.getBuffer(operands.records)), stateId(request.getIndex()),
      stateExists(b.boolean(true)), pending(b.index(0)) {
  if (operands.stateIds) {
    stateId = request.read(operands.stateIds).toIndex();
    stateExists =
        kernel::isWithin(stateId, 0, request.getSize(operands.state, 0) - 1);
  }
  if (operands.pending)
    pending = request.read(operands.pending).toIndex();
  capacity =
      kernel::minUnsigned(request.getSize(operands.records, 1), kMaxRecords);
}

Records Records::inLayer(Expr layer) const {
  Records copy = *this;
  copy.buffer = layer;
  return copy;
}

Expr Records::hasRoomFor(Expr count) const {
  return kernel::isWithin(pending, 0, capacity - count.toIndex());
}

//===----------------------------------------------------------------------===//
// Validity
//===----------------------------------------------------------------------===//

Expr Records::readField(Expr record, Expr field) const {
  return b.load(buffer, kernel::toIndices({stateId, record, field}));
}

Exprs Records::locateCount() const {
  return {stateId, b.index(0), b.index(shape.getCountField())};
}

Expr Records::areValid(Expr end) const {
  return kernel::equal(end, 0) | (b.load(buffer, locateCount()) >= end.toF32());
}

Expr Records::isChild(Expr record, Expr parent) const {
  return kernel::equal(readField(record, b.i32(shape.getParentField())),
                       parent.toF32());
}

void Records::setValid(Expr end) const {
  b.store(end.toF32(), buffer, locateCount());
}

void Records::dropTree() const {
  // One thread reads the count, as the one that writes it might be ahead.
  tile::threads(kernel::select(stateExists & hasRoomFor(b.i32(1)), b.i32(1), 0),
                [&](Expr) {
                  Expr count = b.load(buffer, locateCount());
                  Expr kept = pending.toF32();
                  storeElement(kernel::select(count > kept, kept, count),
                               buffer, locateCount());
                });
}

void Records::writeParent(Expr record, Expr parent) const {
  storeElement(parent, buffer,
               {stateId, record, b.i32(shape.getParentField())});
}

//===----------------------------------------------------------------------===//
// Vectors
//===----------------------------------------------------------------------===//

Exprs Records::readKey(Expr record, Expr keyHead, Expr first,
                       int64_t length) const {
  Expr start = (keyHead * shape.keySize).toIndex();
  return loadFactors(buffer, {stateId, record, start + first.toIndex()}, length,
                     options);
}

void Records::writeKey(Expr record, Expr keyHead, Expr first, Expr run) const {
  storeRun(run, buffer, {stateId, record, keyHead * shape.keySize + first});
}

Expr Records::readDecay(Expr record, Expr head) const {
  return readField(record, head + shape.getDecaysField());
}

void Records::writeDecay(Expr record, Expr head, Expr decay) const {
  storeElement(decay, buffer, {stateId, record, head + shape.getDecaysField()});
}

Expr Records::locateDeltas(Expr head, Expr column) const {
  return head * shape.valueSize + column + shape.getDeltasField();
}

Expr Records::readDeltas(Expr record, Expr head, Expr column,
                         int64_t length) const {
  return loadRun(buffer, {stateId, record, locateDeltas(head, column)}, length,
                 getRunAlignment(length, options));
}

void Records::writeDeltas(Expr record, Expr head, Expr column, Expr run) const {
  storeRun(run, buffer, {stateId, record, locateDeltas(head, column)});
}

Expr Records::readInputs(Expr record, Expr channel, int64_t length) const {
  return loadRun(buffer, {stateId, record, channel + shape.getInputsField()},
                 length);
}

void Records::writeInputs(Expr record, Expr channel, Expr run) const {
  storeRun(run, buffer, {stateId, record, channel + shape.getInputsField()});
}
