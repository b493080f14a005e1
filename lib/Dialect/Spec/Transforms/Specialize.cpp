//===- Specialize.cpp - One variant per speculation depth -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "spec/Dialect/Spec/Analysis/KernelSource.h"
#include "spec/Dialect/Spec/Transforms/Passes.h"
#include "spec/Support/Count.h"
#include "spec/Support/Limits.h"

#include <set>

namespace mlir::spec {
#define GEN_PASS_DEF_SPECIALIZEPASS
#include "spec/Dialect/Spec/Transforms/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

static std::set<int64_t> chooseDepths(Operation *op,
                                      ArrayRef<int64_t> requested) {
  if (std::optional<int64_t> depth =
          cast<StepOpInterface>(op).getDraftCapacity())
    return {*depth};
  if (auto drafts = getStaticNumDrafts(cast<PortsOpInterface>(op)))
    return {*drafts};
  if (requested.empty())
    return {1, 2, 4, 8};
  return {requested.begin(), requested.end()};
}

static std::set<int64_t> chooseRows(RowBlockOpInterface op,
                                    ArrayRef<int64_t> requested) {
  if (std::optional<int64_t> rows = op.getVariantRows())
    return {*rows};
  if (ArrayRef<int64_t> shape = op.getRowShape();
      ShapedType::isStaticShape(shape))
    return {std::clamp<int64_t>(llvm::product_of(shape), 1, kMaxLinearRows)};
  if (requested.empty())
    return {8, 16, 32, 64};
  return {requested.begin(), requested.end()};
}

/// Returns the step op of a new copy of `function`.
static Operation *addVariant(func::FuncOp function, const Twine &suffix,
                             SymbolTable &symbols) {
  func::FuncOp variant = function.clone();
  variant.setName((function.getName() + suffix).str());
  symbols.insert(variant, function->getIterator());
  return KernelSource::findStep(variant);
}

static void specialize(func::FuncOp function,
                       const SpecializePassOptions &requested,
                       SymbolTable &symbols) {
  SpecDialect::EntryAttrHelper entry(function.getContext());
  if (entry.isAttrPresent(function))
    return;
  entry.setAttr(function, function.getNameAttr());

  Operation *step = KernelSource::findStep(function);
  if (auto linear = dyn_cast_or_null<RowBlockOpInterface>(step)) {
    for (int64_t rows : chooseRows(linear, requested.rows))
      cast<RowBlockOpInterface>(
          addVariant(function, "_r" + Twine(rows), symbols))
          .specialize(rows);
    symbols.erase(function);
  } else if (isa_and_present<SpecializableOpInterface>(step)) {
    for (int64_t depth : chooseDepths(step, requested.depths))
      cast<SpecializableOpInterface>(
          addVariant(function, "_d" + Twine(depth), symbols))
          .specialize(depth);
    symbols.erase(function);
  }
}

namespace {
struct SpecializePass : spec::impl::SpecializePassBase<SpecializePass> {
  static inline Count numVariants{"spec-specialize", "variants",
                                  "Variants made"};

  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (int64_t depth : depths) {
      if (depth < 0 || depth > kMaxDrafts) {
        emitError(UnknownLoc::get(&getContext()), "a depth must be from 0 to ")
            << kMaxDrafts << ", not " << depth;
        return signalPassFailure();
      }
    }
    for (int64_t count : rows) {
      if (count < 1 || count > kMaxLinearRows) {
        emitError(UnknownLoc::get(&getContext()), "rows must be from 1 to ")
            << kMaxLinearRows << ", not " << count;
        return signalPassFailure();
      }
    }
    WalkResult search = module.walk([](func::CallOp call) -> WalkResult {
      return call.emitOpError("names a function that would become several; run "
                              "convert-spec-to-command first");
    });
    if (search.wasInterrupted())
      return signalPassFailure();
    SymbolTable symbols(module);
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      specialize(function, {llvm::to_vector(depths), llvm::to_vector(rows)},
                 symbols);
    numVariants += llvm::range_size(module.getOps<func::FuncOp>());
  }
};
} // namespace
