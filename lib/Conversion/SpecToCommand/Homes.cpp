//===- Homes.cpp - Decides where each tensor lives ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "ProgramLowering.h"
#include "spec/Dialect/Spec/Analysis/Flow.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::spec;

SmallVector<Value> ProgramLowering::getBuffers(const View &view) const {
  SmallVector<Value> buffers{view.buffer};
  while (Value initial = initialBuffers.lookup(buffers.back()))
    buffers.push_back(initial);
  return buffers;
}

void ProgramLowering::place(Value value, const View &view) {
  for (Value buffer : getBuffers(view))
    residents[buffer].push_back(value);
  views.insert_or_assign(value, View(view));
}

View ProgramLowering::allocate(Value value) {
  View view = b.allocate(getElementTypeOrSelf(getStorageType(value.getType())),
                         sizes.getShape(value));
  owners[view.buffer] = value.getParentBlock();
  return view;
}

bool ProgramLowering::isFree(Value buffer, Operation *op,
                             OpOperand *use) const {
  auto found = residents.find(buffer);
  if (found == residents.end())
    return true;
  for (Value resident : llvm::reverse(found->second)) {
    for (OpOperand &other : resident.getUses()) {
      if (&other == use || isa<tensor::DimOp>(other.getOwner()))
        continue;
      // A use in a loop lasts as long as the loop.
      Operation *user =
          resident.getParentBlock()->findAncestorOpInBlock(*other.getOwner());
      if (user->isAncestor(op) || positions.at(user) > positions.at(op))
        return false;
    }
  }
  return true;
}

bool ProgramLowering::isOursToWrite(Value buffer, Operation *op,
                                    OpOperand *use) const {
  return owners.lookup(buffer) == op->getBlock() && isFree(buffer, op, use);
}

View ProgramLowering::getPiece(tensor::ConcatOp op, const View &whole,
                               unsigned index) const {
  auto getLength = [&](Value input) {
    return sizes.getShape(input)[op.getDim()];
  };
  Size first = 0;
  for (Value earlier : op.getInputs().take_front(index))
    first = first + getLength(earlier);
  return whole.slice(op.getDim(), first, getLength(op.getInputs()[index]));
}

View ProgramLowering::getSlice(OffsetSizeAndStrideOpInterface op,
                               View whole) const {
  for (auto [dim, first, count] :
       llvm::enumerate(op.getMixedOffsets(), op.getMixedSizes()))
    whole = whole.slice(dim, sizes.getInteger(first), sizes.getInteger(count),
                        op.getStaticStride(dim));
  llvm::SmallBitVector dropped = getDroppedDims(op);
  for (int dim = dropped.find_last(); dim >= 0; dim = dropped.find_prev(dim)) {
    whole.sizes.erase(whole.sizes.begin() + dim);
    whole.strides.erase(whole.strides.begin() + dim);
  }
  return whole;
}

std::optional<View> ProgramLowering::findHomeThrough(OpOperand &use,
                                                     Operation *writer) {
  if (auto known = destinations.find(&use); known != destinations.end())
    return known->second;
  using Home = std::optional<View>;
  Value value = use.get();
  return TypeSwitch<Operation *, Home>(use.getOwner())
      .Case<tensor::CastOp, AssumeDrawnOp>(
          [&](Operation *op) { return findHome(op->getResult(0), writer); })
      .Case([&](tensor::ConcatOp op) {
        return getPiece(op, getHome(op, writer), use.getOperandNumber());
      })
      .Case([&](tensor::CollapseShapeOp op) -> Home {
        if (Home home = findHome(op, writer))
          return home->expand(op.getReassociationIndices(),
                              sizes.getShape(value));
        return std::nullopt;
      })
      .Case([&](tensor::ExpandShapeOp op) -> Home {
        SmallVector<std::pair<Size, Size>> conditions;
        Home home = findHome(op, writer);
        if (home)
          home = home->collapse(op.getReassociationIndices(), conditions);
        return conditions.empty() ? home : std::nullopt;
      })
      .Case([&](tensor::InsertSliceOp op) -> Home {
        OpOperand &dest = op.getDestMutable();
        if (&use == &dest)
          return value.hasOneUse() ? findHome(op, writer) : std::nullopt;
        if (op.getDest().getDefiningOp<tensor::EmptyOp>())
          return getSlice(op, getHome(op, writer));
        auto whole = views.find(op.getDest());
        if (whole == views.end() ||
            !isOursToWrite(whole->second.buffer, writer, &dest))
          return std::nullopt;
        return getSlice(op, whole->second);
      })
      .Case([&](scf::ForOp loop) -> Home {
        OpResult result = loop.getTiedLoopResult(&use);
        if (value.hasOneUse() && updatesInPlace(loop, result.getResultNumber()))
          return findHome(result, writer);
        return std::nullopt;
      })
      .Default([](Operation *) { return std::nullopt; });
}

std::optional<View> ProgramLowering::findHome(Value value, Operation *writer) {
  if (auto known = homes.find(value);
      known != homes.end() && !blocked.contains(known->second.buffer))
    return known->second;
  // This bounds the recursion. A longer chain of views costs a copy.
  constexpr int kMaxLookAhead = 64;
  if (lookAhead == kMaxLookAhead)
    return std::nullopt;
  llvm::SaveAndRestore deeper(lookAhead, lookAhead + 1);
  for (OpOperand &use : value.getUses()) {
    if (use.getOwner()->getBlock() != value.getParentBlock())
      continue;
    if (std::optional<View> home = findHomeThrough(use, writer);
        home && !blocked.contains(home->buffer))
      return homes[value] = *home;
  }
  return std::nullopt;
}

View ProgramLowering::getHome(Value value, Operation *writer) {
  std::optional<View> home = findHome(value, writer);
  return home ? *home : homes[value] = allocate(value);
}
