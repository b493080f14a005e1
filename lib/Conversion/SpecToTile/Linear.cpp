//===- Linear.cpp - Shares a linear op's panels between jobs --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Linear.h"

#include "Runs.h"

using namespace mlir;
using namespace mlir::spec;

LinearOptions::LinearOptions(Tuner &tuner)
    : target(tuner.getTarget()), sources(tuner) {
  int64_t width = target.getVectorWidth();
  bool hasIntegerProducts = width >= 8;
  int64_t i8Bits = target.hasVNNI() ? 8 : hasIntegerProducts ? 16 : 32;
  i8OperandBits =
      tuner.chooseAmong("i8-operand-bits", {8, i8Bits}, {8, 16, 32});
  i4OperandBits = tuner.chooseAmong("i4-operand-bits",
                                    {8, hasIntegerProducts ? 8 : 32}, {8, 32});
  outputRun = tuner.chooseAmong("output-run", {1, width}, {1, 2, 4, 8, 16});
  sumPadding = tuner.chooseAmong("sum-padding", {4, 0}, {0, 4, 8, 12, 16});
  minJobs = tuner.choose("min-jobs", {128, 1});
  jobBytes = tuner.choose("job-bytes", {0, 256 << 10}, 0);
  // With AVX2, a core's own prefetcher on two streams outruns ours on one.
  twinRows = tuner.choose("twin-rows", {0, width == 8 ? kFewRows : 0}, 0);
  jobGroups = tuner.choose("job-groups", {128, 512});
}

int64_t LinearOptions::countPanelsPerJob(PackedType weights, int64_t count,
                                         int64_t streams) const {
  int64_t bytes =
      streams * weights.getNumGroups() * weights.getPacking().getBlockBytes();
  // Threads finish together only if each has several jobs.
  constexpr int64_t kEnoughJobs = 32;
  return std::max<int64_t>(1, std::min(jobBytes / bytes, count / kEnoughJobs));
}

RowBlock::RowBlock(Request &request, LinearOp op) : capacity(*op.getRows()) {
  request.setBlockRows(capacity);
  Value x = findStoredRows(op.getX());
  Expr total = request.getSize(x, 0);
  if (op.getType().getRank() == 3) {
    rowsPerRequest = request.getSize(x, 1).toI32();
    total = total * rowsPerRequest.toIndex();
  }
  first = request.getIndex().toI32() * capacity;
  count = kernel::minUnsigned(total.toI32() - first, capacity);
}

Exprs RowBlock::locate(Expr row, Expr column) const {
  if (!rowsPerRequest)
    return {first + row, column};
  auto [request, own] = kernel::divide(first + row, rowsPerRequest);
  return {request, own, column};
}

/// Sums are in buffers whose rows start at multiples of 16 bytes.
static llvm::Align getSumAlignment(int64_t length) {
  return llvm::Align(std::min<int64_t>(16, length * sizeof(float)));
}

Expr spec::makeSums(kernel::Builder &b, int64_t layers, int64_t rows,
                    const LinearOptions &options) {
  return makeScratch(b, {layers, rows, kPanel + options.sumPadding},
                     b.getF32Type());
}

Expr spec::loadSums(Expr sums, ArrayRef<Expr> indices, int64_t length) {
  return loadRun(sums, indices, length, getSumAlignment(length));
}

/// Returns the groups of one split over k. That depends on the weights' shape
/// alone, since it decides the order of the sums.
static int64_t getSplitGroups(PackedType type, int64_t minJobs) {
  // A whole step of every format's pipeline.
  constexpr int64_t kUnit = 8, kMaxSplits = 16;
  int64_t splits = std::min(
      kMaxSplits, llvm::divideCeilSigned(minJobs, type.getNumPanels()));
  return llvm::alignTo(llvm::divideCeil(type.getNumGroups(), splits), kUnit);
}

namespace {
class LinearBuilder {
public:
  LinearBuilder(Request &request, LinearOp op, const LinearOptions &options)
      : b(request.getBuilder()), request(request), op(op), options(options),
        type(op.getWeight().getType()), block(request, op),
        inputs(prepareInputs(request, op, block, options)),
        numLayers(op.getUp() ? 2 : 1),
        splitGroups(getSplitGroups(type, options.minJobs)),
        numSplits(llvm::divideCeilSigned(type.getNumGroups(), splitGroups)) {}

  void build() {
    if (numSplits > 1)
      buildSplit();
    else if (block.getCapacity() <= options.twinRows)
      op.getUp() ? buildGatedTwins() : buildTwins();
    else
      buildWhole();
  }

private:
  Expr multiply(Expr panel, Expr firstGroup, Expr numGroups) {
    Expr sums = makeSums(b, numLayers, block.getCapacity(), options);
    b.forEach(numLayers, [&](Expr layer) {
      Expr weights =
          op.getUp() ? request.pickBuffer({op.getWeight(), op.getUp()}, layer)
                     : request.getBuffer(op.getWeight());
      tile::project(inputs,
                    {weights, type.getFormat(), panel, firstGroup, numGroups},
                    sums, layer);
    });
    return sums;
  }

  Expr multiplyTwins(Expr panel, Value twin, Expr twinPanel) {
    Expr sums = makeSums(b, 2, block.getCapacity(), options);
    tile::project(inputs,
                  {request.getBuffer(op.getWeight()), type.getFormat(), panel,
                   b.i32(0), b.i32(type.getNumGroups()),
                   request.getBuffer(twin), twinPanel},
                  sums, b.i32(0));
    return sums;
  }

  /// Shares out the numbers below `count`, which each stand for `streams`
  /// panels.
  void forEachPanel(int64_t count, int64_t streams,
                    function_ref<void(Expr)> body) {
    int64_t perJob = options.countPanelsPerJob(type, count, streams);
    int64_t numJobs = llvm::divideCeilSigned(count, perJob);
    tile::jobs(b.index(numJobs), numJobs, [&](Expr job) {
      Expr first = job * perJob;
      b.forEach(kernel::minUnsigned(count - first, perJob),
                [&](Expr i) { body(first + i); });
    });
  }

  /// The panel's sums start at `firstLayer`.
  void finish(Expr panel, Expr sums, Expr firstLayer) {
    finishPanel(request, op, block, panel, options,
                [&](int64_t layer, Expr row, Expr column, int64_t length) {
                  return loadSums(sums, {firstLayer + layer, row, column},
                                  length);
                });
  }

  void buildWhole() {
    forEachPanel(type.getNumPanels(), numLayers, [&](Expr panel) {
      Expr sums = multiply(panel, b.i32(0), b.i32(type.getNumGroups()));
      finish(panel, sums, b.i32(0));
    });
  }

  void buildGatedTwins() {
    forEachPanel(type.getNumPanels(), 2, [&](Expr panel) {
      Expr sums = multiplyTwins(panel, op.getUp(), panel);
      finish(panel, sums, b.i32(0));
    });
  }

  /// Each half of the weights is one long stream. A panel that is left over is
  /// its own twin.
  void buildTwins() {
    int64_t numPanels = type.getNumPanels(), half = (numPanels + 1) / 2;
    forEachPanel(half, 2, [&](Expr panel) {
      Expr twin = kernel::select(panel + half < numPanels, panel + half, panel);
      Expr sums = multiplyTwins(panel, op.getWeight(), twin);
      b.forEach(b.i32(2), [&](Expr layer) {
        finish(kernel::select(kernel::equal(layer, 0), panel, twin), sums,
               layer);
      });
    });
  }

  void buildSplit() {
    int64_t numPanels = type.getNumPanels(), numJobs = numPanels * numSplits;
    Expr partials = request.allocate(MemRefType::get(
        {numJobs, numLayers, block.getCapacity(), kPanel}, b.getF32Type()));
    auto merge = [&](Expr panel) {
      auto add = [&](int64_t layer, Expr row, Expr column, int64_t length) {
        Expr sum;
        for (int64_t split = 0; split < numSplits; ++split) {
          Expr part = loadSums(
              partials, {panel * numSplits + split, b.i32(layer), row, column},
              length);
          sum = sum ? sum + part : part;
        }
        return sum;
      };
      finishPanel(request, op, block, panel, options, add);
    };

    bool mergesOnArrival = options.target.isGPU();
    tile::jobs(b.index(numJobs), numJobs, [&](Expr job) {
      kernel::Division place = kernel::divide(job, numSplits);
      Expr panel = place.quotient, split = place.remainder;
      Expr first = split * splitGroups;
      Expr sums = multiply(
          panel, first,
          kernel::minUnsigned(type.getNumGroups() - first, splitGroups));
      constexpr int64_t kRun = 4;
      tile::threads(block.getCount() * (kPanel / kRun), [&](Expr item) {
        auto [row, run] = kernel::divide(item, kPanel / kRun);
        for (int64_t layer = 0; layer < numLayers; ++layer)
          storeRun(loadSums(sums, {b.i32(layer), row, run * kRun}, kRun),
                   partials, {job, b.i32(layer), row, run * kRun},
                   getSumAlignment(kRun));
      });
      if (mergesOnArrival)
        b.when(arrive(panel + request.reserveCounters(numPanels),
                      b.index(numSplits)),
               [&] { merge(panel); });
    });
    if (!mergesOnArrival)
      tile::jobs(b.index(numPanels), numPanels, merge);
  }

  kernel::Builder &b;
  Request &request;
  LinearOp op;
  const LinearOptions &options;
  PackedType type;
  RowBlock block;
  tile::Inputs inputs;
  int64_t numLayers, splitGroups, numSplits;
};
} // namespace

static void lowerLinear(Request &request, LinearOp op, Tuner &tuner) {
  LinearOptions options(tuner);
  LinearBuilder(request, op, options).build();
}

bool spec::multipliesDifferently(PackedType weights, const Target &target,
                                 const Target &lower) {
  Type format = weights.getFormat();
  if (target.streamsIntoL1() != lower.streamsIntoL1())
    return true;
  if (format.isInteger())
    return target.hasVNNI() != lower.hasVNNI();
  return target.multipliesNarrow(format) != lower.multipliesNarrow(format);
}

static bool linearDiffers(LinearOp op, const Target &target,
                          const Target &lower) {
  return multipliesDifferently(op.getWeight().getType(), target, lower);
}

static const LowersToTiles<LinearOp, lowerLinear, linearDiffers>
    kLinearLowering;
