//===- CheckPrograms.cpp - Checks and names entry points ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/IR/BuiltinOps.h"
#include "spec/Dialect/Spec/Analysis/EntryPoint.h"
#include "spec/Dialect/Spec/Analysis/Flow.h"
#include "spec/Dialect/Spec/Transforms/Passes.h"

namespace mlir::spec {
#define GEN_PASS_DEF_CHECKPROGRAMSPASS
#include "spec/Dialect/Spec/Transforms/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

static LogicalResult verifyAcrossOps(Operation *op) {
  if (auto accept = dyn_cast<AcceptOp>(op))
    return verifyDraftFlow(accept);
  if (auto linear = dyn_cast<LinearOp>(op);
      linear && linear.getArgmax() && !linear.feedsArgMax())
    return op->emitOpError("has argmax, but more of its result matters");
  return success();
}

static LogicalResult checkProgram(func::FuncOp function) {
  FailureOr<EntryPoint> entry = EntryPoint::analyze(function);
  if (failed(entry) ||
      function
          .walk([](Operation *op) -> WalkResult { return verifyAcrossOps(op); })
          .wasInterrupted())
    return failure();
  if (function.getNumResults() == 0 &&
      llvm::none_of(entry->inputs, [](auto &own) { return own.isUpdated(); }))
    return function.emitError(
        "an entry point must return a result or update a memref");

  // Setting them one by one would copy the whole list each time.
  Builder builder(function);
  auto withName = [&](DictionaryAttr old, const EntryPoint::Argument &own) {
    NamedAttrList attributes(old);
    attributes.set(SpecDialect::NameAttrHelper::getNameStr(),
                   builder.getStringAttr(own.name));
    return attributes.getDictionary(builder.getContext());
  };
  SmallVector<DictionaryAttr> ofInputs, ofOutputs;
  for (auto [argument, input] :
       llvm::zip_equal(function.getArguments(), entry->inputs)) {
    if (argument.use_empty())
      emitWarning(argument.getLoc(), "this argument is never used");
    ofInputs.push_back(
        withName(function.getArgAttrDict(argument.getArgNumber()), input));
  }
  for (auto [index, output] : llvm::enumerate(entry->outputs))
    ofOutputs.push_back(withName(function.getResultAttrDict(index), output));
  function.setAllArgAttrs(ofInputs);
  function.setAllResultAttrs(ofOutputs);
  return success();
}

namespace {
struct CheckProgramsPass
    : spec::impl::CheckProgramsPassBase<CheckProgramsPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(checkProgram(function)))
        return signalPassFailure();
  }
};
} // namespace
