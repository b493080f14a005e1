//===- Inline.cpp - Makes each entry point one function -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "spec/Dialect/Spec/IR/Spec.h"
#include "spec/Dialect/Spec/Transforms/Passes.h"
#include "spec/Support/Count.h"
#include "spec/Support/Limits.h"

namespace mlir::spec {
#define GEN_PASS_DEF_INLINEPASS
#include "spec/Dialect/Spec/Transforms/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

static LogicalResult verifyIsSource(Operation &op) {
  auto function = dyn_cast<func::FuncOp>(op);
  if (!function)
    return op.emitOpError("is no entry point: a source holds only functions");
  if (SpecDialect::EntryAttrHelper(op.getContext()).isAttrPresent(function))
    return op.emitError("this function is already a specialised variant; "
                        "compile the source that it came from");
  if (!function.getBody().hasOneBlock())
    return op.emitError("a function needs a body of one block");
  return success();
}

static int64_t countOps(Operation *root) {
  int64_t count = 0;
  root->walk([&](Operation *) { ++count; });
  return count;
}

/// Replaces `call` by the body of `callee`, and adds the calls in it to `next`.
static void inlineCall(func::CallOp call, func::FuncOp callee,
                       SmallVectorImpl<func::CallOp> &next) {
  OpBuilder builder(call);
  IRMapping mapping;
  mapping.map(callee.getArguments(), call.getOperands());
  for (Operation &op : callee.front().without_terminator()) {
    builder.clone(op, mapping)->walk([&](Operation *copy) {
      copy->setLoc(CallSiteLoc::get(copy->getLoc(), call.getLoc()));
      if (auto inner = dyn_cast<func::CallOp>(copy))
        next.push_back(inner);
    });
  }
  call.replaceAllUsesWith(llvm::map_to_vector(
      callee.front().getTerminator()->getOperands(),
      [&](Value result) { return mapping.lookup(result); }));
  call.erase();
}

namespace {
struct InlinePass : spec::impl::InlinePassBase<InlinePass> {
  static inline Count numCalls{"spec-inline", "calls", "Calls written out"};

  LogicalResult flatten(func::FuncOp entry, SymbolTable &symbols) {
    SmallVector<func::CallOp> calls;
    entry.walk([&](func::CallOp call) { calls.push_back(call); });
    int64_t numOps = countOps(entry);
    for (int64_t depth = 0; !calls.empty(); ++depth) {
      for (func::CallOp call : std::exchange(calls, {})) {
        auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
        if (callee == entry || depth == kMaxCallDepth)
          return call.emitOpError("is recursive, or over ")
                 << kMaxCallDepth << " calls deep; repeat with scf.for";
        numOps += countOps(callee);
        if (numOps > kMaxProgramOps)
          return entry.emitError("with its calls written out, this function "
                                 "has over ")
                 << kMaxProgramOps << " ops; repeat with scf.for";
        inlineCall(call, callee, calls);
        ++numCalls;
      }
    }
    return success();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (Operation &op : *module.getBody())
      if (failed(verifyIsSource(op)))
        return signalPassFailure();
    SymbolTable symbols(module);
    auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
    for (func::FuncOp function : functions)
      if (function.isPublic() && failed(flatten(function, symbols)))
        return signalPassFailure();
    for (func::FuncOp function : functions)
      if (!function.isPublic())
        function.erase();
  }
};
} // namespace
