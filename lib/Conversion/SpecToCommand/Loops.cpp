//===- Loops.cpp - The tensors that a loop carries ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "ProgramLowering.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::spec;

bool ProgramLowering::updatesInPlace(scf::ForOp loop, unsigned position) {
  Value value = loop.getYieldedValues()[position];
  while (value.getParentBlock() == loop.getBody()) {
    if (auto insert = value.getDefiningOp<tensor::InsertSliceOp>())
      value = insert.getDest();
    else if (auto inner = value.getDefiningOp<scf::ForOp>();
             inner &&
             updatesInPlace(inner, cast<OpResult>(value).getResultNumber()))
      value = inner.getTiedLoopInit(cast<OpResult>(value))->get();
    else
      break;
  }
  return value == loop.getRegionIterArg(position);
}

View ProgramLowering::takeOver(OpOperand &use, Value result) {
  Operation *op = use.getOwner();
  if (use.get().getDefiningOp<tensor::EmptyOp>())
    return getHome(result, op);
  View old = views.at(use.get());
  if (isOursToWrite(old.buffer, op, &use))
    return old;
  // What is still needed there must outlast the ops that would fill that home.
  if (std::optional<View> home = findHome(result, op);
      home && home->buffer == old.buffer)
    blocked.insert(old.buffer);
  View own = getHome(result, op);
  copy(old, own, "its old value is an input, or is needed later");
  return own;
}

namespace {
/// A tensor that each iteration makes anew. Two buffers take turns, so that an
/// iteration can read the last one's while it writes its own.
struct Alternating {
  unsigned position;
  /// Its first value among those of the new loop: the buffer, the offset and
  /// the strides of the current tensor, then the next buffer, then the spare.
  unsigned first;
};
} // namespace

static void appendView(ViewBuilder &b, const View &view,
                       SmallVectorImpl<Value> &values) {
  values.append({view.buffer, b.build(view.offset)});
  for (const Size &stride : view.strides)
    values.push_back(b.build(stride));
}

/// Undoes `appendView`, for a view whose usual layout is that of `usual`.
static View readView(ViewBuilder &b, ValueRange values, View usual) {
  usual.buffer = values[0];
  usual.offset = b.addLayoutSymbol(values[1], 0);
  for (auto [stride, value] : llvm::zip(usual.strides, values.drop_front(2)))
    stride = b.addLayoutSymbol(value, stride);
  return usual;
}

LogicalResult ProgramLowering::lowerLoop(scf::ForOp loop) {
  Block *body = loop.getBody();
  MutableArrayRef<OpOperand> yields = body->getTerminator()->getOpOperands();
  SmallVector<Value> inits;
  SmallVector<Alternating> alternating;
  llvm::MapVector<unsigned, View> updated;
  for (auto [position, init] : llvm::enumerate(loop.getInitArgsMutable())) {
    Value result = loop.getResult(position);
    if (updatesInPlace(loop, position)) {
      updated[position] = takeOver(init, result);
      continue;
    }
    View first = views.at(init.get()), next = allocate(result);
    // The body is lowered for a temporary's layout.
    View usual = b.getUsual(first);
    usual.buffer = next.buffer;
    if (!usual.isAt(next))
      first = copyOut(first, "a loop carries whole tensors");
    alternating.push_back(
        {static_cast<unsigned>(position), static_cast<unsigned>(inits.size())});
    appendView(b, first, inits);
    inits.append({next.buffer, allocate(result).buffer});
  }

  auto lowered = scf::ForOp::create(
      b, scalars.lookup(loop.getLowerBound()),
      scalars.lookup(loop.getUpperBound()), scalars.lookup(loop.getStep()),
      inits, [](OpBuilder &, Location, Value, ValueRange) {});
  b.setInsertionPointToStart(lowered.getBody());
  scalars.map(loop.getInductionVar(), lowered.getInductionVar());
  for (auto [position, first] : alternating) {
    Value carried = loop.getRegionIterArg(position);
    ValueRange own = lowered.getRegionIterArgs().drop_front(first);
    Shape shape = sizes.getShape(carried);
    View next = b.layOutTemporary(
        own[2 + shape.size()],
        getElementTypeOrSelf(getStorageType(carried.getType())), shape);
    place(carried, readView(b, own, next));
    destinations[&yields[position]] = next;
    owners[next.buffer] = body;
  }
  // Within the body, such a buffer holds carried tensors alone.
  DenseMap<Value, SmallVector<Value>> outerResidents;
  for (auto &[position, view] : updated) {
    if (!outerResidents.contains(view.buffer))
      outerResidents[view.buffer] = std::exchange(residents[view.buffer], {});
    owners[view.buffer] = body;
    place(loop.getRegionIterArg(position), view);
  }

  lowerHostOps(*body);
  if (failed(lowerTensorOps(*body)))
    return failure();

  b.setLoc(body->getTerminator()->getLoc());
  SmallVector<Move, 0> moves;
  SmallVector<Value> nexts;
  for (auto [position, first] : alternating) {
    View next = destinations.at(&yields[position]);
    moves.push_back({views.at(yields[position].get()), next});
    appendView(b, next, nexts);
    nexts.append({lowered.getRegionIterArg(nexts.size() + 1), next.buffer});
  }
  for (auto &[position, view] : updated)
    moves.push_back({views.at(yields[position].get()), view});
  copyAll(moves, "the loop carries it to the next iteration");
  scf::YieldOp::create(b, nexts);
  b.setInsertionPointAfter(lowered);

  for (auto &[buffer, outer] : outerResidents) {
    residents[buffer] = outer;
    owners[buffer] = loop->getBlock();
  }
  for (auto &[position, view] : updated)
    place(loop.getResult(position), view);
  for (auto [position, first] : alternating) {
    initialBuffers[lowered.getResult(first)] = inits[first];
    place(loop.getResult(position),
          readView(b, lowered.getResults().drop_front(first),
                   destinations.at(&yields[position])));
  }
  return success();
}
