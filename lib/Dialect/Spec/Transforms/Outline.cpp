//===- Outline.cpp - Makes each group of ops a function -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Transforms/RegionUtils.h"
#include "spec/Dialect/Spec/Analysis/KernelSource.h"
#include "spec/Dialect/Spec/Transforms/Passes.h"
#include "spec/Support/Count.h"

namespace mlir::spec {
#define GEN_PASS_DEF_OUTLINEPASS
#include "spec/Dialect/Spec/Transforms/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

static func::FuncOp outline(FusedOp op) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op.getRegion(), op.getRegion(), captured);
  IRRewriter rewriter(op);
  auto kernel = func::FuncOp::create(
      op.getLoc(), "kernel",
      rewriter.getFunctionType(TypeRange(captured.getArrayRef()),
                               op.getResultTypes()));
  kernel.setPrivate();
  kernel.getBody().takeBody(op.getRegion());
  for (Value value : captured)
    replaceAllUsesInRegionWith(
        value, kernel.front().addArgument(value.getType(), value.getLoc()),
        kernel.getBody());
  rewriter.replaceOpWithNewOp<func::CallOp>(op, kernel, captured.getArrayRef());

  Operation *results = kernel.front().getTerminator();
  rewriter.setInsertionPoint(results);
  rewriter.replaceOpWithNewOp<func::ReturnOp>(results, results->getOperands());
  return kernel;
}

namespace {
struct OutlinePass : spec::impl::OutlinePassBase<OutlinePass> {
  static inline Count numKernels{"spec-outline", "kernels", "Functions made"};

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    SmallVector<FusedOp> groups;
    getOperation().walk([&](FusedOp op) { groups.push_back(op); });
    llvm::StringMap<int64_t> counts;
    for (FusedOp op : groups) {
      auto entry = op->getParentOfType<func::FuncOp>();
      Operation *next = op->getNextNode();
      func::FuncOp kernel = outline(op);
      StepOpInterface step = KernelSource::findStep(kernel);
      std::string name = (entry.getName() + "_" +
                          (step ? step->getName().stripDialect() : "kernel"))
                             .str();
      if (int64_t count = ++counts[name]; count > 1)
        name += std::to_string(count);
      kernel.setName(name);
      cast<func::CallOp>(next->getPrevNode())
          .setCallee(symbols.insert(kernel, entry->getIterator()));
      ++numKernels;
    }
  }
};
} // namespace
