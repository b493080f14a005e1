//===- Builder.cpp - Writes row programs as C++ expressions ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Row/Utils/Builder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

Expr row::iota(Expr start, int64_t length) {
  kernel::Builder &b = start.getBuilder();
  return b.make<IotaOp>(RankedTensorType::get(length, b.getI32Type()),
                        start.toI32());
}

Expr row::slice(Expr row, Expr start, int64_t length) {
  return row.getBuilder().make<SliceOp>(
      RankedTensorType::get(length, row.getElementType()), row, start);
}

Expr row::resize(Expr row, int64_t length) {
  if (length == getLength(row))
    return row;
  return row.getBuilder().make<ResizeOp>(
      RankedTensorType::get(length, row.getElementType()), row);
}

Expr row::take(Expr row, Expr indices) {
  return row.getBuilder().make<TakeOp>(
      withElements(indices.getType(), row.getElementType()), row, indices);
}

Expr row::map(Expr input, function_ref<Expr(Expr)> body) {
  kernel::Builder &b = input.getBuilder();
  Region region;
  Type element = b.buildBody<YieldOp>(
      region, input.getElementType(),
      [&](const Exprs &arguments) { return Exprs{body(arguments[0])}; })[0];
  auto op = MapOp::create(b, withElements(input.getType(), element), input);
  op.getRegion().takeBody(region);
  return b.wrap(op.getResult());
}

Expr row::count(Expr ids, Term counts, Expr first,
                function_ref<Exprs(Expr)> link) {
  kernel::Builder &b = ids.getBuilder();
  auto op = CountOp::create(b, ids.getType(), ids,
                            b.constant(ids.getType(), counts), first);
  b.buildBody<YieldOp>(
      op.getRegion(), b.getIndexType(),
      [&](const Exprs &arguments) { return link(arguments[0]); });
  return b.wrap(op.getResult());
}

void row::scatter(Update update, Term values, Expr buffer, Expr indices,
                  Expr mask) {
  kernel::Builder &b = indices.getBuilder();
  const Expr *given = values.asExpr();
  ScatterOp::create(b, update,
                    given ? *given : b.constant(indices.getType(), values),
                    buffer, indices, mask);
}

Expr row::extract(Expr row, Expr index) {
  return row.getBuilder().make<ExtractOp>(row.getElementType(), row, index);
}

Expr row::reduce(Combiner combiner, Expr row) {
  return row.getBuilder().make<ReduceOp>(row.getElementType(), combiner, row);
}

Expr row::countTrue(Expr conditions) {
  return reduce(Combiner::Add,
                select(conditions, conditions.getBuilder().f32(1), 0.0));
}

std::pair<Expr, Expr> row::argMax(Expr values, Expr labels) {
  kernel::Builder &b = values.getBuilder();
  auto op = ArgMaxOp::create(b, values, labels);
  return {b.wrap(op.getMax()), b.wrap(op.getLabel())};
}

Expr row::uniform(Expr id, const NoiseKey &key) {
  return id.getBuilder().make<UniformOp>(withF32Elements(id.getType()), id,
                                         key.seed, key.position, key.stream);
}

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

Expr row::loadRow(kernel::Builder &b, Value buffer, int64_t length) {
  return b.make<LoadOp>(
      RankedTensorType::get(length, getElementTypeOrSelf(buffer)), buffer,
      ValueRange{b.index(0)});
}

void row::clear(kernel::Builder &b, Value buffer) {
  constexpr int64_t kChunk = 256;
  auto clearChunk = [&](Expr start, int64_t length) {
    Type type = RankedTensorType::get(length, getElementTypeOrSelf(buffer));
    StoreOp::create(b, b.constant(type, 0), buffer, ValueRange{start});
    return Exprs();
  };
  b.barrier();
  sweepChunks(b, getLength(buffer), kChunk, clearChunk, Work::Light);
  b.barrier();
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Exprs row::walk(kernel::Builder &b, Expr limit, int64_t capacity,
                const Exprs &state, kernel::Builder::Step body) {
  SmallVector<Value> inits = toValues(state);
  auto op =
      WalkOp::create(b, ValueRange(inits).getTypes(), limit, capacity, inits);
  SmallVector<Type> arguments{b.getIndexType()};
  llvm::append_range(arguments, op.getResultTypes());
  b.buildBody<YieldOp>(op.getRegion(), arguments, [&](const Exprs &values) {
    return body(values[0], Exprs(llvm::drop_begin(values)));
  });
  return b.wrap(op.getResults());
}

Exprs row::task(kernel::Builder &b, function_ref<Exprs()> body) {
  // The body comes first, since it decides the result types.
  Region region;
  auto op = TaskOp::create(
      b,
      b.buildBody<YieldOp>(region, {}, [&](const Exprs &) { return body(); }));
  op.getRegion().takeBody(region);
  return b.wrap(op.getResults());
}

Exprs row::sweep(kernel::Builder &b, Term numChunks,
                 function_ref<Exprs(Expr)> body, Work work) {
  Value begin = b.index(0), end = b.constant(b.getIndexType(), numChunks);
  Region region;
  SmallVector<Type> types =
      b.buildBody<YieldOp>(region, b.getIndexType(),
                           [&](const Exprs &chunk) { return body(chunk[0]); });
  for (Type &type : types)
    type = RankedTensorType::get(getConstantIntValue(end).value(), type);
  auto op = SweepOp::create(b, types, begin, end, work);
  op.getRegion().takeBody(region);
  return b.wrap(op.getResults());
}

Exprs row::sweepChunks(kernel::Builder &b, int64_t length, int64_t chunk,
                       function_ref<Exprs(Expr, int64_t)> body, Work work) {
  int64_t numWhole = length / chunk, rest = length % chunk;
  auto visit = [&](Expr number) {
    auto whole = [&] { return body(number * chunk, chunk); };
    auto last = [&] { return body(b.index(numWhole * chunk), rest); };
    if (rest == 0)
      return whole();
    return numWhole == 0 ? last() : b.ifElse(number < numWhole, whole, last);
  };
  return sweep(b, numWhole + (rest != 0), visit, work);
}
