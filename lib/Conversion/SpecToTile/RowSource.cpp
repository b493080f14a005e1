//===- RowSource.cpp - Reads rows that are stored or computed -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "RowSource.h"

#include "Padded.h"
#include "Runs.h"
#include "spec/Dialect/Tile/Utils/Builder.h"
#include "spec/library_format.h"

#include <numeric>

using namespace mlir;
using namespace mlir::spec;

#include "spec/Conversion/SpecToTile/RowSourceInterface.cpp.inc"

RowSourceOptions::RowSourceOptions(Tuner &tuner) {
  int64_t width = tuner.getTarget().getVectorWidth();
  normRun = tuner.chooseAmong("norm-run", {8, 4 * width}, {8, 16, 32, 64, 128});
  normShares = tuner.chooseAmong("norm-shares", {128, 1},
                                 {1, 2, 4, 8, 16, 32, 64, 128, 256});
  angleRun = tuner.chooseAmong("angle-run", {1, width}, {1, 2, 4, 8, 16});
  jobElements = tuner.choose("job-elements", {1024, 8192});
  alignedRows = tuner.getTarget().hasAlignedRows();
}

static llvm::MaybeAlign getRowAlignment(Value buffer, int64_t length,
                                        const RowSourceOptions &options) {
  if (!options.alignedRows)
    return std::nullopt;
  auto type = cast<MemRefType>(buffer.getType());
  return llvm::Align(
      spec_row_alignment(std::gcd(type.getShape().back(), length) *
                         type.getElementTypeBitWidth() / 8));
}

Expr spec::loadAlignedRun(Expr buffer, ArrayRef<Expr> indices, int64_t length,
                          const RowSourceOptions &options) {
  llvm::MaybeAlign alignment = getRowAlignment(buffer, length, options);
  if (cast<MemRefType>(buffer.getType()).getShape().back() % length == 0)
    return loadRun(buffer, indices, length, alignment);
  return loadPaddedBits(buffer, indices, length, alignment)
      .bitcast(buffer.getElementType());
}

RowReader spec::openRows(Request &request, Value tensor, const JobRows &rows,
                         const RowSourceOptions &options) {
  if (auto source = tensor.getDefiningOp<RowSourceInterface>())
    return source.buildReader(request, rows, options);
  Expr buffer = request.getBuffer(tensor);
  return {[=, &options](Expr row, Expr column, int64_t length) {
    Exprs indices = rows.locate(rows.first + row);
    indices.push_back(column);
    return loadAlignedRun(buffer, indices, length, options);
  }};
}

Value spec::findStoredRows(Value tensor) {
  while (auto source = tensor.getDefiningOp<RowSourceInterface>())
    tensor = source.getMappedRows();
  return tensor;
}

/// Builds jobs that run `body` on each number under `count`, which has no
/// bound. There are at most `maxJobs`, so each may take several numbers.
static void dealOut(Expr count, int64_t maxJobs,
                    function_ref<void(Expr)> body) {
  kernel::Builder &b = count.getBuilder();
  tile::jobs(kernel::minUnsigned(count, maxJobs), maxJobs, [&](Expr job) {
    b.forEach((count - job + (maxJobs - 1)) / maxJobs, [&](Expr round) {
      body(round * maxJobs + job);
      // The next round writes the same scratch buffers.
      b.barrier();
    });
  });
}

void spec::storeRows(Request &request, RowSourceInterface op,
                     const RowSourceOptions &options) {
  kernel::Builder &b = request.getBuilder();
  Expr result = request.getBuffer(op->getResult(0));
  ArrayRef<int64_t> shape = cast<MemRefType>(result.getType()).getShape();
  ArrayRef<int64_t> ofRequest = shape.drop_front().drop_back();
  int64_t width = shape.back();
  int64_t heads = ofRequest.size() == 2 ? ofRequest[1] : 1;
  auto locate = [&](Expr number) {
    auto [token, head] = kernel::divide(number, heads);
    Exprs indices{request.getIndex(), token, head};
    indices.truncate(shape.size() - 1);
    return indices;
  };

  // A reader keeps a few numbers for each row in scratch buffers.
  constexpr int64_t kMaxRows = 256;
  int64_t perJob =
      std::clamp<int64_t>(options.jobElements / width, 1, kMaxRows);
  auto runJob = [&](Expr job, Expr total) {
    Expr first = job * perJob;
    JobRows rows{first, kernel::minUnsigned(total - first, perJob), perJob,
                 locate};
    RowReader reader = op.buildReader(request, rows, options);
    int64_t length = std::gcd(std::gcd(width, options.normRun), reader.period);
    tile::threads(rows.count * (width / length), [&](Expr item) {
      auto [row, run] = kernel::divide(item, width / length);
      Exprs indices = locate(first + row);
      indices.push_back(run * length);
      storeRun(reader.read(row, run * length, length), result, indices,
               getRowAlignment(result, length, options));
    });
  };

  if (ShapedType::isStaticShape(ofRequest)) {
    int64_t total = llvm::product_of(ofRequest);
    if (total == 0)
      return runAsOneJob(b, [] {});
    perJob = std::min(perJob, total);
    int64_t numJobs = llvm::divideCeilSigned(total, perJob);
    return tile::jobs(b.index(numJobs), numJobs,
                      [&](Expr job) { runJob(job, b.i32(total)); });
  }
  // A GPU's grid is fixed when it is compiled. This one holds a usual tree.
  constexpr int64_t kUsualTokens = 16;
  Expr total = request.getSize(op->getResult(0), 1).toI32() * heads;
  dealOut((total + (perJob - 1)) / perJob,
          kUsualTokens * llvm::divideCeilSigned(heads, perJob),
          [&](Expr job) { runJob(job, total); });
}
