//===- Builder.cpp - Buffers and control flow -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Kernel/Utils/Builder.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::kernel;

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

Expr kernel::Builder::load(Value buffer, ArrayRef<Expr> indices) {
  return make<memref::LoadOp>(buffer, toValues(indices));
}

void kernel::Builder::store(Expr value, Value buffer, ArrayRef<Expr> indices) {
  memref::StoreOp::create(*this, value, buffer, toValues(indices));
}

Expr kernel::Builder::allocate(int64_t length, Type element) {
  return make<memref::AllocaOp>(MemRefType::get(length, element),
                                /*alignment=*/getI64IntegerAttr(64));
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Exprs kernel::Builder::wrap(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return wrap(value); });
}

void kernel::Builder::when(Expr condition, function_ref<void()> body) {
  auto op = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPoint(op.thenYield());
  body();
}

Exprs kernel::Builder::ifElse(Expr condition, function_ref<Exprs()> onTrue,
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

Exprs kernel::Builder::repeat(Term count, const Exprs &state, Step body) {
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

void kernel::Builder::forEach(Term count, function_ref<void(Expr)> body) {
  repeat(count, {}, [&](Expr index, const Exprs &) {
    body(index);
    return Exprs();
  });
}

Exprs kernel::Builder::loop(const Exprs &state, function_ref<Expr(Exprs)> test,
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

SmallVector<Type> kernel::Builder::buildBody(Region &region,
                                             TypeRange arguments,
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
