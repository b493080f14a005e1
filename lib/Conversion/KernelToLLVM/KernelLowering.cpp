//===- KernelLowering.cpp - The seam between a kernel and a target --------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "KernelLowering.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::Expr;

Value KernelLowering::convertType(kernel::Builder &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  return b.make<UnrealizedConversionCastOp>(type, value);
}

void KernelLowering::inlineAsLoop(kernel::Builder &b, row::SweepOp sweep,
                                  Value begin, Value end, Value step) {
  auto loop = scf::ForOp::create(b, begin, end, step);
  IRRewriter rewriter(b);
  rewriter.eraseOp(sweep.getBody()->getTerminator());
  rewriter.inlineBlockBefore(sweep.getBody(), loop.getBody()->getTerminator(),
                             loop.getInductionVar());
}

static bool isOnlyRead(Value buffer) {
  return llvm::all_of(buffer.getUsers(), [&](Operation *user) {
    return isa<MemoryEffectOpInterface>(user) &&
           !isa<ViewLikeOpInterface, kernel::PickOp>(user) &&
           !hasEffect<MemoryEffects::Write>(user, buffer);
  });
}

/// Returns the argument whose sizes and strides `argument` has, or null.
static IntegerAttr getLike(func::FuncOp kernel, BlockArgument argument) {
  return kernel.getArgAttrOfType<IntegerAttr>(
      argument.getArgNumber(),
      kernel::KernelDialect::LikeAttrHelper::getNameStr());
}

SmallVector<KernelLowering::Word>
KernelLowering::getWords(func::FuncOp kernel) {
  Type pointer = LLVM::LLVMPointerType::get(kernel.getContext());
  Word integer{IntegerType::get(kernel.getContext(), 64)};
  SmallVector<Word> words{{pointer}};
  for (BlockArgument argument : kernel.getArguments()) {
    if (auto type = dyn_cast<MemRefType>(argument.getType())) {
      words.push_back({pointer, isOnlyRead(argument)});
      if (!getLike(kernel, argument))
        words.append(2 * type.getRank(), integer);
    } else {
      words.push_back(integer);
    }
  }
  return words;
}

/// Builds an argument from the first of `words`, and drops those.
Value KernelLowering::buildArgument(kernel::Builder &b, Type type,
                                    ArrayRef<Value> &words) {
  Value first = words.consume_front();
  auto buffer = dyn_cast<MemRefType>(type);
  if (type.isIndex())
    return b.wrap(first).toIndex();
  if (!buffer) {
    Expr bits =
        b.wrap(first).to(b.getIntegerType(type.getIntOrFloatBitWidth()));
    return isa<FloatType>(type) ? bits.bitcast(type) : bits;
  }
  SmallVector<Value> fields{first, first, b.constant(b.getI64Type(), 0)};
  for (int64_t i = 0; i < 2 * buffer.getRank(); ++i)
    fields.push_back(words.consume_front());
  return convertType(
      b, MemRefDescriptor::pack(b, b.getLoc(), converter, buffer, fields),
      type);
}

Value KernelLowering::buildBuffer(kernel::Builder &b, MemRefType type,
                                  Value pointer) {
  Value descriptor = MemRefDescriptor::fromStaticShape(b, b.getLoc(), converter,
                                                       type, pointer);
  return convertType(b, descriptor, type);
}

MemRefDescriptor KernelLowering::getDescriptor(kernel::Builder &b,
                                               Value buffer) {
  return MemRefDescriptor(
      convertType(b, buffer, converter.convertType(buffer.getType())));
}

Value KernelLowering::withPointer(kernel::Builder &b, Value buffer,
                                  Value pointer) {
  MemRefDescriptor descriptor = getDescriptor(b, buffer);
  descriptor.setAlignedPtr(b, b.getLoc(), pointer);
  return convertType(b, descriptor, buffer.getType());
}

Value KernelLowering::buildPick(kernel::Builder &b, kernel::PickOp op) {
  Value pointer;
  for (auto [index, buffer] : llvm::enumerate(op.getBuffers())) {
    Value own = getDescriptor(b, buffer).alignedPtr(b, b.getLoc());
    pointer =
        pointer ? b.make<LLVM::SelectOp>(
                      kernel::equal(b.wrap(op.getIndex()), index), own, pointer)
                : own;
  }
  return withPointer(b, op.getBuffers().front(), pointer);
}

Value KernelLowering::getAddress(kernel::Builder &b, Value buffer,
                                 ValueRange indices) {
  auto type = cast<MemRefType>(buffer.getType());
  Value descriptor = getDescriptor(b, buffer);
  SmallVector<Value> words;
  for (Value index : indices)
    words.push_back(b.wrap(index).toI64());
  return LLVM::getStridedElementPtr(b, b.getLoc(), converter, type, descriptor,
                                    words);
}

Expr KernelLowering::toStoredInteger(Expr value, Value buffer) {
  Type integer = getElementTypeOrSelf(buffer);
  if (value.getType().isF32())
    return value.getBuilder().make<arith::FPToSIOp>(integer, value);
  return value.to(integer);
}

Expr KernelLowering::updateAtomically(row::Update update, Expr value,
                                      Value address, StringRef scope) {
  auto kind = update == row::Update::Add ? LLVM::AtomicBinOp::add
                                         : LLVM::AtomicBinOp::_or;
  return value.getBuilder().make<LLVM::AtomicRMWOp>(
      kind, address, value, LLVM::AtomicOrdering::monotonic, scope);
}

/// Returns null for an op that has no replacement.
Value KernelLowering::buildReplacement(kernel::Builder &b, Operation *op) {
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](kernel::RequestOp) { return buildRequest(b); })
      .Case([&](kernel::TeamOp) { return buildTeam(b); })
      .Case([&](kernel::LaneOp) { return buildLane(b); })
      .Case([&](kernel::ShuffleOp shuffle) {
        return buildShuffle(b.wrap(shuffle.getValue()),
                            b.wrap(shuffle.getLane()));
      })
      .Case([&](kernel::MaxOp max) {
        return buildMax(b.wrap(max.getValue()), b.wrap(max.getFloor()));
      })
      .Case([&](kernel::MassOp mass) {
        // Subtracting first keeps the error small however large the logits are.
        Expr gap = b.wrap(mass.getLogit()) - b.wrap(mass.getPeak());
        return buildExp(gap);
      })
      .Case([&](kernel::ScratchOp scratch) {
        MemRefType type = scratch.getType();
        return buildBuffer(b, type, buildScratch(b, type));
      })
      .Case([&](kernel::WorkspaceOp buffer) {
        Expr offset = buildRequest(b) * launch.workspace + buffer.getOffset();
        Value pointer =
            b.make<LLVM::GEPOp>(workspace.getType(), b.getI8Type(), workspace,
                                ValueRange{offset.toI64()});
        return buildBuffer(b, buffer.getType(), pointer);
      })
      .Case([&](kernel::PickOp pick) { return buildPick(b, pick); })
      .Case([&](kernel::IsAlignedOp test) {
        Value pointer = getAddress(b, test.getBuffer(), test.getIndices());
        Expr address = b.make<LLVM::PtrToIntOp>(b.getI64Type(), pointer);
        return kernel::equal(address & (test.getBytes() - 1), 0);
      })
      .Default(Value());
}

/// Rejects what the earlier passes should have removed.
static LogicalResult verifyDistributed(func::FuncOp kernel) {
  if (!kernel.getBody().hasOneBlock() || kernel.getNumResults() != 0)
    return kernel.emitOpError("must have one block and no results");
  for (BlockArgument argument : kernel.getArguments()) {
    IntegerAttr like = getLike(kernel, argument);
    if (like &&
        (like.getValue().uge(argument.getArgNumber()) ||
         !isa<MemRefType>(argument.getType()) ||
         kernel.getArgument(like.getInt()).getType() != argument.getType()))
      return kernel.emitOpError(
          "needs kernel.like to name an earlier buffer of the same type");
  }
  WalkResult result = kernel.walk([](Operation *op) -> WalkResult {
    if (isa<row::WalkOp, row::TaskOp, row::MapOp, row::CountOp, row::UniformOp>(
            op) ||
        llvm::any_of(op->getResults(), row::isRow))
      return op->emitOpError(
          "cannot be lowered; run row-distribute and row-expand-ops first");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

LogicalResult KernelLowering::lower(func::FuncOp kernel) {
  if (failed(verifyDistributed(kernel)))
    return failure();
  scratchBytes = 0;
  kernel.walk([&](kernel::ScratchOp op) {
    scratchBytes += kernel::getPaddedSize(op.getType());
  });
  kernel::Builder b(kernel);
  SmallVector<Value> values =
      buildFunction(b, kernel.getName(), getWords(kernel));

  ArrayRef<Value> words = values;
  workspace = words.consume_front();
  SmallVector<Value> arguments;
  for (BlockArgument argument : kernel.getArguments()) {
    IntegerAttr like = getLike(kernel, argument);
    arguments.push_back(
        like ? withPointer(b, arguments[like.getInt()], words.consume_front())
             : buildArgument(b, argument.getType(), words));
  }
  IRRewriter rewriter(b);
  rewriter.eraseOp(kernel.front().getTerminator());
  rewriter.inlineBlockBefore(
      &kernel.front(), LLVM::ReturnOp::create(b, ValueRange()), arguments);
  rewriter.eraseOp(kernel);

  auto moveTo = [&](Operation *op) {
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
  };
  function.walk([&](Operation *op) {
    moveTo(op);
    if (isa<kernel::BarrierOp>(op)) {
      buildBarrier(b);
      rewriter.eraseOp(op);
    } else if (Value replacement = buildReplacement(b, op)) {
      rewriter.replaceOp(op, replacement);
    }
  });
  function.getBody().walk([&](Operation *op) {
    moveTo(op);
    finish(b, op);
  });
  launch.attachTo(function);
  return success();
}

LogicalResult KernelLowering::run(ModuleOp module) {
  for (auto kernel : llvm::to_vector(module.getOps<func::FuncOp>())) {
    std::optional<kernel::Launch> found = kernel::Launch::get(kernel);
    if (!found)
      continue;
    launch = *found;
    if (failed(lower(kernel)))
      return failure();
  }
  // Only at a function's start is a private buffer one of its frame, which LLVM
  // can turn into registers.
  module.walk([](memref::AllocaOp op) {
    if (auto owner = op->getParentOfType<LLVM::LLVMFuncOp>();
        owner && op.getType().hasStaticShape())
      op->moveBefore(&owner.front(), owner.front().begin());
  });
  return success();
}
