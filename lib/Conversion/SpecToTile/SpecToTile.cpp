//===- SpecToTile.cpp - Entry points become tile kernels ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "spec/Conversion/Passes.h"
#include "spec/Conversion/SpecToKernel/Kernel.h"
#include "spec/Dialect/Tile/IR/Tile.h"

namespace mlir::spec {
#define GEN_PASS_DEF_CONVERTSPECTOTILEPASS
#include "spec/Conversion/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

static LogicalResult convert(func::FuncOp function, Tuner &tuner) {
  FailureOr<KernelSource> source = KernelSource::analyze(function);
  if (failed(source))
    return failure();
  Operation *step = source->step;
  auto linear = dyn_cast<RowBlockOpInterface>(step);
  if (linear && !linear.getVariantRows())
    return linear.emitOpError("has no rows; run spec-specialize first");
  FailureOr<int64_t> depth = findKernelDepth(step);
  if (failed(depth))
    return failure();
  func::FuncOp kernel = replaceByKernel(*source, *depth, [&](Request &request) {
    cast<TileLoweringInterface>(step).buildTileProgram(request, tuner);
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
    const Target *target = Target::lookup(targetName);
    if (!target) {
      getOperation().emitError("unknown target '") << targetName << "'";
      return signalPassFailure();
    }
    Tuner tuner(*target, *settings, getOperation().getLoc());
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (isTileKernel(function) && failed(convert(function, tuner)))
        return signalPassFailure();
    if (failed(tuner.finish()))
      signalPassFailure();
  }
};
} // namespace
