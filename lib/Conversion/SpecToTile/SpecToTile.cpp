//===- SpecToTile.cpp - Entry points become tile kernels ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Programs.h"
#include "RowSource.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "spec/Conversion/SpecToKernel/Kernel.h"
#include "spec/Dialect/Tile/IR/Tile.h"
#include "spec/Support/Limits.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::spec {
#define GEN_PASS_DEF_CONVERTSPECTOTILEPASS
#include "spec/Conversion/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

static LogicalResult convert(func::FuncOp function,
                             const TileOptions &options) {
  FailureOr<EntryPoint> entry = EntryPoint::analyze(function);
  if (failed(entry))
    return failure();
  Operation *step = entry->head ? entry->head : entry->step;
  auto linear = dyn_cast<LinearOp>(step);
  if (linear && !linear.getRows())
    return linear.emitOpError("has no rows; run spec-specialize first");
  int64_t depth =
      isa<LinearOp, PackOp, EmbedOp, RowSourceInterface>(step) ? 0 : kMaxDrafts;
  if (auto variant = dyn_cast<SpecializableOpInterface>(step)) {
    std::optional<int64_t> specialized = variant.getVariantDepth();
    if (!specialized)
      return step->emitOpError("has no depth; run spec-specialize first");
    depth = *specialized;
  }
  func::FuncOp kernel = replaceByKernel(*entry, depth, [&](Request &request) {
    request.getBuilder().setLoc(step->getLoc());
    TypeSwitch<Operation *>(step)
        .Case<TreeAttentionOp, AppendKVOp, CommitKVOp, TreeDeltaRuleOp,
              CommitStateOp, PackOp, LinearOp, EmbedOp, ScheduleOp, PackRowsOp,
              RecordConfidenceOp, TopConfidenceOp, CalibrateOp>(
            [&](auto op) { buildProgram(request, op, options); })
        .Case([&](RowSourceInterface op) { storeRows(request, op, options); });
  });
  if (int64_t bytes = kernel::Launch::get(kernel)->workspace;
      bytes > UINT32_MAX)
    return kernel.emitError("a request would need a workspace of ")
           << bytes << " bytes, which is 4 GiB or more; use a smaller depth";
  return success();
}

namespace {
struct ConvertSpecToTilePass
    : spec::impl::ConvertSpecToTilePassBase<ConvertSpecToTilePass> {
  using Base::Base;

  void runOnOperation() override {
    TileOptions options{tileBytes,     segment,       strands,     columnStep,
                        rowStep,       maxRows,       narrowRows,  f16Operands,
                        bf16Operands,  runBytes,      alignedRows, jobItems,
                        i8OperandBits, i4OperandBits, outputRun,   sumPadding,
                        minJobs,       jobBytes,      twinRows,    jobGroups,
                        stripColumns,  unrolledRows,  stagedBytes, prefetchRows,
                        normRun,       normShares,    jobElements};
    if (std::min({options.tileBytes, options.segment, options.strands,
                  options.columnStep, options.rowStep, options.jobItems,
                  options.minJobs, options.jobGroups, options.stripColumns}) <
            1 ||
        maxRows < rowStep || maxRows > 64 || narrowRows < 0 ||
        narrowRows > 64 || runBytes < 8 || !llvm::isPowerOf2_64(runBytes)) {
      getOperation().emitError(
          "sizes must be positive, with at most 64 rows for a worker, and "
          "run-bytes a power of two from 8");
      return signalPassFailure();
    }
    if (!llvm::is_contained({8, 16, 32}, options.i8OperandBits) ||
        !llvm::is_contained({8, 32}, options.i4OperandBits) ||
        !llvm::is_contained({1, 2, 4, 8, 16}, options.outputRun) ||
        sumPadding < 0 || sumPadding % 4 != 0) {
      getOperation().emitError(
          "operands have 8, 16 (not for i4) or 32 bits, output-run is a power "
          "of two up to 16, and sum-padding a multiple of 4");
      return signalPassFailure();
    }
    if (normRun < 8 || !llvm::isPowerOf2_64(normRun) ||
        !llvm::isPowerOf2_64(normShares)) {
      getOperation().emitError(
          "norm-shares must be a power of two, and norm-run one from 8");
      return signalPassFailure();
    }
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (isTileKernel(function) && failed(convert(function, options)))
        return signalPassFailure();
  }
};
} // namespace
