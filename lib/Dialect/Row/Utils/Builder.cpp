//===- Builder.cpp - Buffers and control flow -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Row/Utils/Builder.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::row;

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

Expr row::Builder::load(Value buffer, ArrayRef<Expr> indices) {
  return make<memref::LoadOp>(buffer, toValues(indices));
}

void row::Builder::store(Expr value, Value buffer, ArrayRef<Expr> indices) {
  memref::StoreOp::create(*this, value, buffer, toValues(indices));
}

Expr row::Builder::allocate(int64_t length, Type element) {
  return make<memref::AllocaOp>(MemRefType::get(length, element),
                                /*alignment=*/getI64IntegerAttr(64));
}

Expr row::Builder::loadRow(Value buffer, int64_t length) {
  return make<LoadOp>(
      RankedTensorType::get(length, getElementTypeOrSelf(buffer)), buffer,
      ValueRange{index(0)});
}

void row::Builder::clear(Value buffer) {
  constexpr int64_t kChunk = 256;
  auto clearChunk = [&](Expr start, int64_t length) {
    Type type = RankedTensorType::get(length, getElementTypeOrSelf(buffer));
    StoreOp::create(*this, constant(type, 0), buffer, ValueRange{start});
    return Exprs();
  };
  barrier();
  sweepChunks(getLength(buffer), kChunk, clearChunk, Work::Light);
  barrier();
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Exprs row::Builder::wrap(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return wrap(value); });
}

void row::Builder::when(Expr condition, function_ref<void()> body) {
  auto op = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPoint(op.thenYield());
  body();
}

Exprs row::Builder::ifElse(Expr condition, function_ref<Exprs()> onTrue,
                           function_ref<Exprs()> onFalse) {
  auto yielding = [&](function_ref<Exprs()> arm) {
    return [this, arm](OpBuilder &, Location) {
      scf::YieldOp::create(*this, toValues(arm()));
    };
  };
  return wrap(
      scf::IfOp::create(*this, condition, yielding(onTrue), yielding(onFalse))
          .getResults());
}

Exprs row::Builder::repeat(Term count, const Exprs &state, Step body) {
  Type type = count.asExpr() ? count.asExpr()->getType() : getIndexType();
  Value end = constant(type, count);
  if (isZeroInteger(end))
    return state;
  Value begin = constant(type, 0), step = constant(type, 1);
  auto buildStep = [&](OpBuilder &, Location, Value i, ValueRange current) {
    scf::YieldOp::create(*this, toValues(body(wrap(i), wrap(current))));
  };
  return wrap(
      scf::ForOp::create(*this, begin, end, step, toValues(state), buildStep)
          .getResults());
}

void row::Builder::forEach(Term count, function_ref<void(Expr)> body) {
  repeat(count, {}, [&](Expr index, const Exprs &) {
    body(index);
    return Exprs();
  });
}

Exprs row::Builder::loop(const Exprs &state, function_ref<Expr(Exprs)> test,
                         function_ref<Exprs(Exprs)> body) {
  SmallVector<Value> inits = toValues(state);
  auto buildTest = [&](OpBuilder &, Location, ValueRange current) {
    scf::ConditionOp::create(*this, test(wrap(current)), current);
  };
  auto buildStep = [&](OpBuilder &, Location, ValueRange current) {
    scf::YieldOp::create(*this, toValues(body(wrap(current))));
  };
  return wrap(scf::WhileOp::create(*this, ValueRange(inits).getTypes(), inits,
                                   buildTest, buildStep)
                  .getResults());
}

SmallVector<Type> row::Builder::buildBody(Region &region, TypeRange arguments,
                                          function_ref<Exprs(Exprs)> body,
                                          StringRef yield) {
  InsertionGuard guard(*this);
  Block *block = &region.emplaceBlock();
  for (Type type : arguments)
    block->addArgument(type, getLoc());
  // The region may have no op yet, so a listener hears of it with that op.
  Listener *listener = getListener();
  setListener(nullptr);
  setInsertionPointToStart(block);
  SmallVector<Value> values = toValues(body(wrap(block->getArguments())));
  OpBuilder::create(getLoc(), getStringAttr(yield), values);
  setListener(listener);
  return llvm::to_vector(ValueRange(values).getTypes());
}

Exprs row::Builder::walk(Expr limit, int64_t capacity, const Exprs &state,
                         Step body) {
  SmallVector<Value> inits = toValues(state);
  auto op = WalkOp::create(*this, ValueRange(inits).getTypes(), limit, capacity,
                           inits);
  SmallVector<Type> arguments{getIndexType()};
  llvm::append_range(arguments, op.getResultTypes());
  buildBody(op.getRegion(), arguments, [&](const Exprs &values) {
    return body(values[0], Exprs(llvm::drop_begin(values)));
  });
  return wrap(op.getResults());
}

Exprs row::Builder::task(function_ref<Exprs()> body) {
  // The body comes first, since it decides the result types.
  Region region;
  auto op = TaskOp::create(
      *this, buildBody(region, {}, [&](const Exprs &) { return body(); }));
  op.getRegion().takeBody(region);
  return wrap(op.getResults());
}

Exprs row::Builder::sweep(Term numChunks, function_ref<Exprs(Expr)> body,
                          Work work) {
  Value begin = index(0), end = constant(getIndexType(), numChunks);
  Region region;
  SmallVector<Type> types =
      buildBody(region, getIndexType(),
                [&](const Exprs &chunk) { return body(chunk[0]); });
  for (Type &type : types)
    type = RankedTensorType::get(getConstantIntValue(end).value(), type);
  auto op = SweepOp::create(*this, types, begin, end, work == Work::Light,
                            work == Work::Jobs);
  op.getRegion().takeBody(region);
  return wrap(op.getResults());
}

Exprs row::Builder::sweepChunks(int64_t length, int64_t chunk,
                                function_ref<Exprs(Expr, int64_t)> body,
                                Work work) {
  int64_t numWhole = length / chunk, rest = length % chunk;
  auto visit = [&](Expr number) {
    auto whole = [&] { return body(number * chunk, chunk); };
    auto last = [&] { return body(index(numWhole * chunk), rest); };
    if (rest == 0)
      return whole();
    return numWhole == 0 ? last() : ifElse(number < numWhole, whole, last);
  };
  return sweep(numWhole + (rest != 0), visit, work);
}
