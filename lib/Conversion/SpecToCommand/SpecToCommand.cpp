//===- SpecToCommand.cpp - Entry points become commands -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "ProgramLowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "spec/Conversion/Passes.h"
#include "spec/Support/Count.h"

namespace mlir::spec {
#define GEN_PASS_DEF_CONVERTSPECTOCOMMANDPASS
#include "spec/Conversion/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

/// A profiler then shows an entry point of one op under its own name.
static void nameSoleKernels(ModuleOp module) {
  SymbolTable symbols(module);
  DenseMap<StringAttr, SmallVector<command::DispatchOp>> dispatches;
  module.walk([&](command::DispatchOp op) {
    dispatches[op.getKernelAttr()].push_back(op);
  });
  for (auto program : module.getOps<command::ProgramOp>()) {
    SmallVector<StringAttr> own;
    program.walk(
        [&](command::DispatchOp op) { own.push_back(op.getKernelAttr()); });
    if (own.size() != 1 || !dispatches.contains(own[0]))
      continue;
    SymbolTable::setSymbolName(symbols.lookup(own[0]), program.getNameAttr());
    for (command::DispatchOp op : dispatches[own[0]])
      op.setKernelAttr(program.getNameAttr());
    dispatches.erase(own[0]);
  }
}

namespace {
struct ConvertSpecToCommandPass
    : spec::impl::ConvertSpecToCommandPassBase<ConvertSpecToCommandPass> {
  static inline Count numDispatches{"convert-spec-to-command", "dispatches",
                                    "Dispatches written"};
  static inline Count numCopies{"convert-spec-to-command", "copies",
                                "Those that only copy"};

  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto functions = llvm::filter_to_vector(
        module.getOps<func::FuncOp>(),
        [](func::FuncOp function) { return function.isPublic(); });
    Kernels kernels(module);
    for (func::FuncOp function : functions) {
      FailureOr<EntryPoint> entry = EntryPoint::analyze(function);
      if (failed(entry))
        return signalPassFailure();
      OpBuilder builder(function);
      auto program = command::ProgramOp::create(builder, function.getLoc(),
                                                function.getName());
      program.getRegion().emplaceBlock();
      ProgramLowering lowering(*entry, program, kernels, remarks);
      if (failed(lowering.run()))
        return signalPassFailure();
      numCopies += lowering.getNumCopies();
      program.walk([&](command::DispatchOp) { ++numDispatches; });
    }
    for (func::FuncOp function : functions)
      function.erase();
    nameSoleKernels(module);
  }
};
} // namespace
