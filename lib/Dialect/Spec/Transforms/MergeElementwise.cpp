//===- MergeElementwise.cpp - Formulas join their consumers ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Formulas.h"
#include "spec/Dialect/Spec/Transforms/Passes.h"
#include "spec/Support/Count.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::spec {
#define GEN_PASS_DEF_MERGEELEMENTWISEPASS
#include "spec/Dialect/Spec/Transforms/Passes.h.inc"
} // namespace mlir::spec

using namespace mlir;
using namespace mlir::spec;

/// So many tensors of any rank fit among a GPU kernel's parameters.
static constexpr size_t kMaxMergedInputs = 32;

/// Returns why `op` cannot move into `user`, if there is a reason.
static std::optional<StringRef> refuseMove(Operation *op, Operation *user) {
  if (llvm::any_of(op->getUsers(),
                   [&](Operation *other) { return other != user; }))
    return "its result has another user";
  if (op->getBlock() != user->getBlock())
    return "its user is in a loop, which would compute it again";
  return std::nullopt;
}

static std::optional<StringRef> refuseMerge(FormulaOpInterface consumer,
                                            unsigned input) {
  auto producer = consumer.getInputs()[input].getDefiningOp<ElementwiseOp>();
  if (std::optional<StringRef> reason = refuseMove(producer, consumer))
    return reason;
  if (consumer.isPerRequest(input) ||
      producer.getType().getRank() != consumer.getResultType().getRank())
    return "its result is broadcast, so each element would be computed again";
  if (producer.getInputs().size() + consumer.getInputs().size() >
      kMaxMergedInputs)
    return "one kernel would have too many inputs";
  return std::nullopt;
}

/// If `use` takes logits that may pass through a processor, returns the offsets
/// of their packed rows, or null.
static std::optional<Value> findRowOffsets(OpOperand &use) {
  using Offsets = std::optional<Value>;
  auto ifLogits = [](bool isLogits, Value offsets) {
    return isLogits ? Offsets(offsets) : std::nullopt;
  };
  Value value = use.get();
  return TypeSwitch<Operation *, Offsets>(use.getOwner())
      .Case([&](LogitProcessorOpInterface op) {
        return ifLogits(value == op.getLogits(), op.getRowOffsets());
      })
      .Case([&](AcceptOp op) {
        return ifLogits(value == op.getTarget() || value == op.getDraftLaw(),
                        op.getRowOffsets());
      })
      .Case<DraftOp, DraftSiblingsOp, DraftTopKOp>(
          [&](auto op) { return ifLogits(value == op.getLogits(), {}); })
      .Default(std::nullopt);
}

/// Whether the kernel that computes an input of `op` can compute `op` too. It
/// then does so once, where sweeps would do so each time they read a row.
static bool fitsAnEpilogue(ElementwiseOp op) {
  return llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
    auto producer = use.get().getDefiningOp<FusingOpInterface>();
    return producer && !refuseMove(producer, op) &&
           !producer.refuseConsumer(use);
  });
}

namespace {
struct MergeElementwisePass
    : spec::impl::MergeElementwisePassBase<MergeElementwisePass> {
  static inline Count numMerged{"spec-merge-elementwise", "merged",
                                "Formulas merged into another"};
  static inline Count numMoved{"spec-merge-elementwise", "moved",
                               "Formulas moved into sweeps"};

  using Base::Base;

  void remark(Operation *op, const Twine &text) {
    if (remarks)
      emitRemark(op->getLoc(), text);
  }

  /// Returns the first input whose producer can be merged.
  static std::optional<unsigned> findMergeable(FormulaOpInterface op,
                                               unsigned first) {
    for (unsigned input = first; input < op.getInputs().size(); ++input)
      if (op.getInputs()[input].getDefiningOp<ElementwiseOp>() &&
          !refuseMerge(op, input))
        return input;
    return std::nullopt;
  }

  void mergeProducers(FormulaOpInterface op, DenseSet<Operation *> &merged) {
    FormulaEditor editor(op);
    unsigned first = editor.getFirstInput();
    while (std::optional<unsigned> input = findMergeable(op, first)) {
      Operation *producer = op.getInputs()[*input].getDefiningOp();
      editor.absorb(*input);
      editor.finish();
      if (!producer->use_empty())
        continue;
      remark(producer, "merged into the formula that uses it");
      merged.insert(producer);
      producer->erase();
      ++numMerged;
    }
  }

  void explainRefusals(FormulaOpInterface op) {
    for (auto [index, input] : llvm::enumerate(op.getInputs()))
      if (auto producer = input.getDefiningOp<ElementwiseOp>())
        if (std::optional<StringRef> reason = refuseMerge(op, index))
          remark(producer, "not merged: " + *reason);
  }

  void moveIntoSweeps(ElementwiseOp op) {
    auto use = llvm::find_if(op->getUses(), [](OpOperand &use) {
      return findRowOffsets(use).has_value();
    });
    if (use == op->use_end())
      return;
    Operation *user = use->getOwner();
    auto inputs = llvm::seq<unsigned>(op.getInputs().size());
    auto logits = llvm::find_if(
        inputs, [&](unsigned input) { return couldBeLogits(op, input); });

    std::optional<StringRef> reason = refuseMove(op, user);
    if (!reason && !op->hasOneUse())
      reason = "its result is used twice";
    if (!reason && logits == inputs.end())
      reason = "no input holds floats in the shape of the logits";
    if (!reason && fitsAnEpilogue(op))
      reason = "the kernel that computes its input can compute it too";
    if (reason)
      return remark(op, "not moved into the sweeps: " + *reason);

    remark(op, "moved into the sweeps over the logits");
    // The row offsets may be defined between the two.
    op->moveBefore(user);
    replaceByProcessor(op, *logits, *findRowOffsets(*use), /*isRaw=*/true);
    ++numMoved;
  }

  void runOnOperation() override {
    SmallVector<FormulaOpInterface> formulas;
    getOperation()->walk(
        [&](FormulaOpInterface op) { formulas.push_back(op); });
    // Once a formula's users have merged with each other, it has only one.
    DenseSet<Operation *> merged;
    for (FormulaOpInterface op : llvm::reverse(formulas))
      if (!merged.contains(op.getOperation()))
        mergeProducers(op, merged);
    getOperation()->walk([&](FormulaOpInterface op) { explainRefusals(op); });
    for (FormulaOpInterface op : formulas)
      if (!merged.contains(op.getOperation()))
        if (auto step = dyn_cast<ElementwiseOp>(*op))
          moveIntoSweeps(step);
  }
};
} // namespace
