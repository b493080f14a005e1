//===- SpecToRow.cpp - Entry points become kernels ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "spec/Conversion/Passes.h"
#include "spec/Conversion/SpecToKernel/Kernel.h"
#include "spec/Conversion/SpecToRow/ProcessorInterface.h"

namespace mlir::spec {
#define GEN_PASS_DEF_CONVERTSPECTOROWPASS
#include "spec/Conversion/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

static LogicalResult convert(func::FuncOp function) {
  FailureOr<KernelSource> source = KernelSource::analyze(function);
  if (failed(source))
    return failure();
  if (isTileKernel(function))
    return success();
  auto step = dyn_cast<RowLoweringInterface>(*source->step);
  if (!step)
    return source->step->emitOpError("has no registered lowering");
  for (Operation *processor : function.getOps<LogitProcessorOpInterface>())
    if (!isa<ProcessorLoweringInterface>(processor))
      return processor->emitOpError("has no registered lowering");
  FailureOr<int64_t> depth = findKernelDepth(step);
  if (failed(depth))
    return failure();

  replaceByKernel(*source, *depth, [&](Request &request) {
    if (GroupOp group = findGroup(function))
      row::JoinOp::create(request.getBuilder(),
                          request.getBuffer(group.getRound()),
                          request.getBuffer(group.getJournal()),
                          request.getBuffer(group.getProgress()),
                          group.getRank(), group.getRanks());
    step.buildRowProgram(request);
  });
  return success();
}

namespace {
struct ConvertSpecToRowPass
    : spec::impl::ConvertSpecToRowPassBase<ConvertSpecToRowPass> {
  void runOnOperation() override {
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (!kernel::Launch::get(function) && failed(convert(function)))
        return signalPassFailure();
  }
};
} // namespace
