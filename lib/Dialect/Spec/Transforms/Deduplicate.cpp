//===- Deduplicate.cpp - Keeps one of each kernel -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "spec/Dialect/Spec/Transforms/Passes.h"
#include "spec/Support/Count.h"

namespace mlir::spec {
#define GEN_PASS_DEF_DEDUPLICATEPASS
#include "spec/Dialect/Spec/Transforms/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

static llvm::hash_code hashKernel(func::FuncOp kernel) {
  llvm::hash_code hash = hash_value(kernel.getFunctionType());
  kernel.getBody().walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

namespace {
struct DeduplicatePass : spec::impl::DeduplicatePassBase<DeduplicatePass> {
  static inline Count numKept{"spec-deduplicate", "kept",
                              "Kernels that remain"};
  static inline Count numMerged{"spec-deduplicate", "merged",
                                "Kernels that equalled an earlier one"};

  void runOnOperation() override {
    std::map<size_t, SmallVector<func::FuncOp, 1>> byHash;
    DenseMap<StringAttr, StringAttr> replacements;
    for (auto kernel :
         llvm::make_early_inc_range(getOperation().getOps<func::FuncOp>())) {
      if (kernel.isPublic())
        continue;
      SmallVector<func::FuncOp, 1> &kept = byHash[hashKernel(kernel)];
      auto *same = llvm::find_if(kept, [&](func::FuncOp other) {
        return OperationEquivalence::isRegionEquivalentTo(
            &kernel.getBody(), &other.getBody(),
            OperationEquivalence::IgnoreLocations);
      });
      if (same == kept.end()) {
        kept.push_back(kernel);
        ++numKept;
        continue;
      }
      replacements[kernel.getNameAttr()] = same->getNameAttr();
      kernel.erase();
      ++numMerged;
    }
    getOperation().walk([&](func::CallOp call) {
      if (StringAttr name = replacements.lookup(call.getCalleeAttr().getAttr()))
        call.setCallee(name);
    });
  }
};
} // namespace
