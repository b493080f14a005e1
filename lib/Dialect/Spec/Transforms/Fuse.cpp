//===- Fuse.cpp - Groups ops into kernels ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "spec/Dialect/Spec/Analysis/Flow.h"
#include "spec/Dialect/Spec/Analysis/KernelSource.h"
#include "spec/Dialect/Spec/Analysis/Sizes.h"
#include "spec/Dialect/Spec/Transforms/Passes.h"
#include "spec/Support/Count.h"

namespace mlir::spec {
#define GEN_PASS_DEF_FUSEPASS
#include "spec/Dialect/Spec/Transforms/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

/// Processed logits are in no memory, so the host asks the raw ones.
static void measureRawLogits(tensor::DimOp op) {
  int64_t dim = *op.getConstantIndex();
  TensorType type = op.getSource().getType();
  if (type.isDynamicDim(dim))
    return op.getSourceMutable().assign(ProcessorChain(op.getSource()).raw);
  IRRewriter rewriter(op);
  rewriter.replaceOpWithNewOp<arith::ConstantIndexOp>(op, type.getDimSize(dim));
}

namespace {
/// The ops of one kernel, each after those that it uses.
using Group = SetVector<Operation *>;

struct FusePass : spec::impl::FusePassBase<FusePass> {
  static inline Count numKernels{"spec-fuse", "kernels", "Groups made"};
  static inline Count numProcessors{"spec-fuse", "processors",
                                    "Logit processors fused"};
  static inline Count numProducers{"spec-fuse", "producers",
                                   "Ops fused into a user"};
  static inline Count numConsumers{"spec-fuse", "consumers",
                                   "Ops fused into a producer"};

  using Base::Base;

  void remark(Operation *op, Operation *into, std::optional<StringRef> whyNot) {
    if (!remarks)
      return;
    emitRemark(op->getLoc())
        << op->getName() << (whyNot ? " is not fused into " : " is fused into ")
        << describePlace(into) << (whyNot ? ": " : "") << whyNot.value_or("");
  }

  std::optional<StringRef> judgeProducer(OpOperand &use) {
    auto user = dyn_cast<FusingOpInterface>(use.getOwner());
    if (!user)
      return "its kernel reads all its operands from memory";
    if (std::optional<StringRef> reason = user.refuseProducer(use))
      return reason;
    if (user->getBlock() != use.get().getParentBlock())
      return "the loop would repeat it";
    return std::nullopt;
  }

  /// Decides whether each user of `op` computes it for itself.
  bool isAbsorbedByUsers(Operation *op) {
    bool isAbsorbed = isPure(op) && !op->use_empty() &&
                      llvm::none_of(op->getUses(), [&](OpOperand &use) {
                        return judgeProducer(use).has_value();
                      });
    for (OpOperand &use : op->getUses()) {
      if (!isa<FusingOpInterface>(use.getOwner()))
        continue;
      std::optional<StringRef> reason = judgeProducer(use);
      if (!isAbsorbed && !reason)
        reason = "another user needs its result in memory";
      remark(op, use.getOwner(), reason);
    }
    return isAbsorbed;
  }

  std::optional<StringRef> judgeConsumer(FusingOpInterface op, OpOperand &use) {
    Operation *user = use.getOwner();
    if (std::optional<StringRef> reason = op.refuseConsumer(use))
      return reason;
    if (!llvm::all_equal(op->getUsers()))
      return "another user needs the result in memory";
    if (user->getBlock() != op->getBlock())
      return "the loop would repeat that op";
    if (absorbed.contains(user))
      return "it is fused into the op that gives another of its operands";
    return std::nullopt;
  }

  /// Returns the op that runs on the results of `step` in its kernel, or null.
  Operation *findConsumer(Operation *step) {
    if (step->hasOneUse() && isa<ToMaximaOp>(*step->user_begin()))
      return *step->user_begin();
    auto op = dyn_cast<FusingOpInterface>(step);
    if (!op || !neighbours || !isPure(step))
      return nullptr;
    for (OpOperand &use : step->getUses()) {
      Operation *user = use.getOwner();
      // An op that takes producers has had its say.
      if (!isa<StepOpInterface>(user) || isa<FusingOpInterface>(user))
        continue;
      std::optional<StringRef> reason = judgeConsumer(op, use);
      if (!reason || isa<FormulaOpInterface>(user))
        remark(user, step, reason);
      if (!reason)
        return ++numConsumers, user;
    }
    return nullptr;
  }

  void addWithProducers(Operation *root, Group &group) {
    SmallVector<Operation *> pending{root};
    while (!pending.empty()) {
      size_t size = pending.size();
      for (Value operand : llvm::reverse(pending.back()->getOperands()))
        if (Operation *producer = operand.getDefiningOp();
            producer && !group.contains(producer) &&
            (isLazy(producer) || producers.contains(producer)))
          pending.push_back(producer);
      if (pending.size() == size)
        group.insert(pending.pop_back_val());
    }
  }

  /// Copies `group` into a `spec.fused`, which takes the place of its last op.
  void wrap(const Group &group) {
    Operation *last = group.back();
    auto results = llvm::filter_to_vector(
        last->getResults(), [](Value result) { return !result.use_empty(); });
    OpBuilder builder(last);
    SmallVector<Value> values(results.begin(), results.end());
    auto fused = FusedOp::create(builder, last->getLoc(), TypeRange(values));
    builder.createBlock(&fused.getRegion());
    IRMapping mapping;
    for (Operation *op : group) {
      builder.clone(*op, mapping);
      numProducers += producers.contains(op);
      numProcessors += isa<LogitProcessorOpInterface>(op);
    }
    for (auto [value, result] : llvm::zip_equal(values, fused.getResults())) {
      value.replaceAllUsesWith(result);
      value = mapping.lookup(value);
    }
    FusedResultsOp::create(builder, last->getLoc(), values);
    ++numKernels;
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    function.walk(measureRawLogits);
    // Merging formulas may have left an op unused, and a kernel needs a result.
    IRRewriter rewriter(function);
    (void)runRegionDCE(rewriter, function.getBody());
    SmallVector<Operation *> steps, originals;
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<StepOpInterface>(op))
        steps.push_back(op);
      if (!isa<StepOpInterface, ToMaximaOp>(op) && !isLazy(op))
        return isa<FusedOp>(op) ? WalkResult::skip() : WalkResult::advance();
      originals.push_back(op);
      return WalkResult::skip();
    });

    producers.clear();
    for (Operation *step : steps)
      if (neighbours && isAbsorbedByUsers(step))
        producers.insert(step);
    absorbed = producers;
    // All is decided before anything changes, as ops judge their neighbours.
    SmallVector<Group, 0> groups;
    for (Operation *step : steps) {
      if (absorbed.contains(step))
        continue;
      addWithProducers(step, groups.emplace_back());
      if (Operation *consumer = findConsumer(step)) {
        absorbed.insert(consumer);
        addWithProducers(consumer, groups.back());
      }
    }
    for (const Group &group : groups)
      wrap(group);
    for (Operation *op : llvm::reverse(originals))
      if (op->use_empty())
        op->erase();
  }

  /// The steps that their users compute, and all that have no kernel.
  DenseSet<Operation *> producers, absorbed;
};
} // namespace
