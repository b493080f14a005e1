//===- Runs.cpp - The part of a row that one thread moves -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Runs.h"

#include "Padded.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

#include <numeric>

using namespace mlir;
using namespace mlir::spec;

RunOptions::RunOptions(Tuner &tuner) {
  const Target &target = tuner.getTarget();
  runBytes = tuner.chooseAmong("run-bytes", {16, 32 * target.getVectorWidth()},
                               {8, 16, 32, 64, 128, 256, 512, 1024});
  jobItems = tuner.choose("job-items", {128, 64});
  alignedRows = target.hasAlignedRows();
}

Runs::Runs(int64_t rowLength, Type widest, const RunOptions &options)
    : length(std::gcd(rowLength,
                      options.runBytes * 8 / widest.getIntOrFloatBitWidth())),
      count(rowLength / length), areAligned(options.alignedRows) {}

Runs Runs::unaligned() const {
  Runs copy = *this;
  copy.areAligned = false;
  return copy;
}

Runs Runs::dividing(int64_t period) const {
  Runs copy = *this;
  copy.length = std::gcd(length, period);
  copy.count = count * length / copy.length;
  return copy;
}

llvm::MaybeAlign Runs::getAlignment(Value buffer) const {
  if (!areAligned)
    return std::nullopt;
  int64_t bits = getElementTypeOrSelf(buffer).getIntOrFloatBitWidth();
  return llvm::Align(std::min<int64_t>(16, length * bits / 8));
}

Exprs Runs::getIndices(ArrayRef<Expr> row, Expr run) const {
  Exprs indices(row);
  indices.push_back(run * length);
  return indices;
}

Expr Runs::load(Expr buffer, ArrayRef<Expr> row, Expr run) const {
  return loadRun(buffer, getIndices(row, run), length, getAlignment(buffer));
}

void Runs::store(Expr elements, Value buffer, ArrayRef<Expr> row,
                 Expr run) const {
  storeRun(elements, buffer, getIndices(row, run), getAlignment(buffer));
}

Expr spec::makeScratch(kernel::Builder &b, ArrayRef<int64_t> shape,
                       Type element) {
  return b.make<tile::ScratchOp>(MemRefType::get(shape, element));
}

void spec::storeElement(Expr value, Value buffer, ArrayRef<Expr> indices) {
  kernel::Builder &b = value.getBuilder();
  Type element = getElementTypeOrSelf(buffer);
  storeRun(b.constant(VectorType::get(1, element), value.to(element)), buffer,
           indices);
}

void spec::writeElement(Request &request, Value result, Expr value,
                        ArrayRef<Expr> indices) {
  if (request.isReturned(result))
    storeElement(value, request.getBuffer(result), indices);
}

Expr spec::arrive(Expr counter, Expr expected) {
  return counter.getBuilder().make<kernel::ArriveOp>(counter.toIndex(),
                                                     expected.toIndex());
}

void spec::runAsOneJob(kernel::Builder &b, function_ref<void()> body) {
  tile::jobs(b.index(1), 1, [&](Expr) { body(); });
}

void spec::shareRanges(Expr count, int64_t capacity, int64_t perJob,
                       function_ref<Expr(Expr)> begin,
                       function_ref<void(Expr, Expr)> body) {
  Expr numJobs = kernel::max((count + (perJob - 1)) / perJob, 1);
  tile::jobs(numJobs, llvm::divideCeilSigned(capacity, perJob), [&](Expr job) {
    count.getBuilder().when(begin(job), [&] {
      Expr first = job * perJob;
      body(first, kernel::minUnsigned(count - first, perJob));
    });
  });
}

void spec::shareItems(Expr count, int64_t capacity, int64_t perJob,
                      function_ref<Expr(Expr)> begin,
                      function_ref<void(Expr)> body) {
  shareRanges(count, capacity, perJob, begin, [&](Expr first, Expr own) {
    tile::threads(own, [&](Expr i) { body(first + i); });
  });
}

void spec::prefetchRun(Expr buffer, ArrayRef<Expr> indices, int64_t length,
                       kernel::Cache cache) {
  constexpr int64_t kLineElements = 16;
  Exprs place = kernel::toIndices(indices);
  for (int64_t done = 0; done < length; done += kLineElements) {
    memref::PrefetchOp::create(buffer.getBuilder(), buffer,
                               kernel::toValues(place), /*isWrite=*/false,
                               llvm::to_underlying(cache),
                               /*isDataCache=*/true);
    place.back() = place.back() + kLineElements;
  }
}
