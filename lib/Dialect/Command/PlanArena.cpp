//===- PlanArena.cpp - Places all temporaries in one arena ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "spec/Dialect/Command/Transforms/Passes.h"
#include "spec/Support/Count.h"

namespace mlir::command {
#define GEN_PASS_DEF_PLANARENAPASS
#include "spec/Dialect/Command/Transforms/Passes.h.inc"
} // namespace mlir::command

using namespace mlir;
using namespace mlir::command;

/// A cache line, and two of a GPU's sectors.
static constexpr int64_t kSlotAlignment = 64;

namespace {
struct Temporary {
  bool meets(const Temporary &other) const {
    return first <= other.last && other.first <= last;
  }

  AllocOp op;
  /// Positions among the ops of the block that allocates it.
  int64_t first, last;
  double typicalBytes;
  size_t number;
};

using Slot = SmallVector<Temporary>;
} // namespace

/// Returns the value of a size when each unknown is that of a small batch.
static double estimate(Value size) {
  if (APInt constant; matchPattern(size, m_ConstantInt(&constant)))
    return constant.signedRoundToDouble();
  if (auto sum = size.getDefiningOp<arith::AddIOp>())
    return estimate(sum.getLhs()) + estimate(sum.getRhs());
  if (auto product = size.getDefiningOp<arith::MulIOp>())
    return estimate(product.getLhs()) * estimate(product.getRhs());
  return 8;
}

/// Returns the ops of its block that may touch the memory of `op`.
static SmallVector<Operation *> findAccesses(AllocOp op) {
  SmallVector<Operation *> accesses;
  SetVector<Value> aliases;
  aliases.insert(op);
  for (size_t next = 0; next < aliases.size(); ++next) {
    for (Operation *user : aliases[next].getUsers()) {
      if (!isa<ViewOp>(user))
        accesses.push_back(op->getBlock()->findAncestorOpInBlock(*user));
      // A loop may give back any buffer that it takes.
      for (Value result : user->getResults())
        if (isa<BufferType, ViewType>(result.getType()))
          aliases.insert(result);
    }
  }
  return accesses;
}

static SmallVector<Temporary> findTemporaries(ProgramOp program) {
  DenseMap<Operation *, std::pair<int64_t, int64_t>> spans;
  int64_t position = 0;
  program.walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      spans[op].first = ++position;
    if (stage.isAfterAllRegions())
      spans[op].second = position;
  });
  SmallVector<Temporary> temporaries;
  program.walk([&](AllocOp op) {
    Temporary own{op, INT64_MAX, 0, estimate(op.getBytes()),
                  temporaries.size()};
    for (Operation *access : findAccesses(op)) {
      own.first = std::min(own.first, spans[access].first);
      own.last = std::max(own.last, spans[access].second);
    }
    temporaries.push_back(own);
  });
  return temporaries;
}

static SmallVector<Slot, 0> assignSlots(SmallVector<Temporary> temporaries) {
  llvm::sort(temporaries, [](const Temporary &a, const Temporary &b) {
    return std::tuple(-a.typicalBytes, a.first, a.number) <
           std::tuple(-b.typicalBytes, b.first, b.number);
  });
  SmallVector<Slot, 0> slots;
  for (const Temporary &temporary : temporaries) {
    Slot *free = llvm::find_if(slots, [&](const Slot &slot) {
      return llvm::none_of(
          slot, [&](const Temporary &other) { return temporary.meets(other); });
    });
    (free == slots.end() ? slots.emplace_back() : *free).push_back(temporary);
  }
  return slots;
}

static Value buildSlotBytes(ImplicitLocOpBuilder &b, const Slot &slot) {
  SetVector<Value> sizes;
  for (Temporary temporary : slot)
    sizes.insert(temporary.op.getBytes());
  // Nothing checks the sizes in a loop that does not run.
  Value bytes = arith::ConstantIndexOp::create(b, 0);
  for (Value size : sizes)
    bytes = b.createOrFold<arith::MaxSIOp>(bytes, size);
  Value unit = arith::ConstantIndexOp::create(b, kSlotAlignment);
  bytes = b.createOrFold<arith::AddIOp>(
      bytes, arith::ConstantIndexOp::create(b, kSlotAlignment - 1));
  return b.createOrFold<arith::MulIOp>(
      b.createOrFold<arith::DivSIOp>(bytes, unit), unit);
}

namespace {
struct PlanArenaPass : command::impl::PlanArenaPassBase<PlanArenaPass> {
  static inline spec::Count numTemporaries{"command-plan-arena", "temporaries",
                                           "Temporaries placed"};
  static inline spec::Count numSlots{"command-plan-arena", "slots",
                                     "Slots that they share"};

  void runOnOperation() override {
    Block *body = getOperation().getBody();
    SmallVector<Temporary> temporaries = findTemporaries(getOperation());
    if (temporaries.empty())
      return;
    Operation *start = body->findAncestorOpInBlock(*temporaries.front().op);
    for (Temporary temporary : temporaries) {
      Operation *size = temporary.op.getBytes().getDefiningOp();
      if (!size || size->getBlock() != body || !size->isBeforeInBlock(start)) {
        temporary.op.emitOpError("needs a size from before the first alloc");
        return signalPassFailure();
      }
    }

    ImplicitLocOpBuilder b(getOperation().getLoc(), start);
    SmallVector<Slot, 0> slots = assignSlots(temporaries);
    SmallVector<Value> offsets{arith::ConstantIndexOp::create(b, 0)};
    for (const Slot &slot : slots)
      offsets.push_back(b.createOrFold<arith::AddIOp>(offsets.back(),
                                                      buildSlotBytes(b, slot)));
    Value arena = ArenaOp::create(b, offsets.back());
    for (auto [slot, offset] : llvm::zip(slots, offsets)) {
      Value buffer = SlotOp::create(b, arena, offset);
      for (Temporary temporary : slot)
        temporary.op.replaceAllUsesWith(buffer);
    }
    for (Temporary temporary : temporaries)
      temporary.op.erase();
    numTemporaries += temporaries.size();
    numSlots += slots.size();
  }
};
} // namespace
