//===- Builder.cpp - Writes tile programs as C++ expressions --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Dialect/Tile/Utils/Builder.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tile;

/// Fills a region that gets one number.
static SmallVector<Type> buildOnNumber(kernel::Builder &b, Region &region,
                                       function_ref<Exprs(Expr)> body) {
  return b.buildBody<YieldOp>(
      region, b.getIndexType(),
      [&](const Exprs &arguments) { return body(arguments[0].toI32()); });
}

static void buildEffects(kernel::Builder &b, Region &region,
                         function_ref<void(Expr)> body) {
  buildOnNumber(b, region, [&](Expr number) {
    body(number);
    return Exprs();
  });
}

static Exprs flatten(const Place &place) {
  Exprs values{place.exists};
  values.append(kernel::toIndices(place.indices));
  return values;
}

void tile::jobs(Expr count, int64_t capacity, function_ref<void(Expr)> body) {
  kernel::Builder &b = count.getBuilder();
  buildEffects(b, JobsOp::create(b, count.toIndex(), capacity).getRegion(),
               body);
}

void tile::threads(Expr count, function_ref<void(Expr)> body) {
  kernel::Builder &b = count.getBuilder();
  buildEffects(b, ThreadsOp::create(b, count.toIndex()).getRegion(), body);
}

Expr tile::any(Expr count, function_ref<Expr(Expr)> holds) {
  kernel::Builder &b = count.getBuilder();
  auto op = AnyOp::create(b, b.getI1Type(), count.toIndex());
  buildOnNumber(b, op.getRegion(), [&](Expr i) { return Exprs{holds(i)}; });
  return b.wrap(op.getResult());
}

void tile::workers(Expr count, int64_t capacity,
                   function_ref<void(Worker)> body) {
  kernel::Builder &b = count.getBuilder();
  auto op = WorkersOp::create(b, count.toIndex(), capacity);
  b.buildBody<YieldOp>(op.getRegion(), b.getIndexType(),
                       [&](const Exprs &arguments) {
                         body({arguments[0]});
                         return Exprs();
                       });
}

Expr tile::makeCell(kernel::Builder &b, int64_t workers, VectorType tile) {
  return b.make<memref::AllocaOp>(MemRefType::get(workers, tile));
}

void tile::stream(Expr count, ValueRange buffers, VectorType tile,
                  const Stream &regions) {
  kernel::Builder &b = count.getBuilder();
  auto op = StreamOp::create(b, count.toIndex(), buffers);
  SmallVector<Type> ofLocate = buildOnNumber(b, op.getPlan(), regions.plan);
  SmallVector<Type> ofBody = ofLocate;
  size_t planSize = ofLocate.size();
  ofLocate.push_back(b.getIndexType());
  ofBody.append(buffers.size(), tile);
  b.buildBody<YieldOp>(op.getLocate(), ofLocate, [&](Exprs plan) {
    Expr row = plan.pop_back_val().toI32();
    return flatten(regions.locate(plan, row));
  });
  b.buildBody<YieldOp>(op.getBody(), ofBody, [&](const Exprs &arguments) {
    ArrayRef<Expr> all = arguments;
    regions.body(Exprs(all.take_front(planSize)),
                 Exprs(all.drop_front(planSize)));
    return Exprs();
  });
}

void tile::project(const Inputs &inputs, const Weights &weights, Value sums,
                   Expr layer) {
  Exprs indices =
      kernel::toIndices({inputs.firstRow, inputs.numRows, weights.panel,
                         weights.firstGroup, weights.numGroups, layer});
  Expr twinPanel = weights.twin ? weights.twinPanel.toIndex() : Expr();
  ProjectOp::create(layer.getBuilder(), weights.format, inputs.buffer,
                    inputs.factors, indices[0], indices[1], weights.buffer,
                    indices[2], indices[3], indices[4], sums, indices[5],
                    weights.twin, twinPanel);
}

/// Exchanges ever smaller blocks.
void tile::transpose(MutableArrayRef<Expr> rows) {
  kernel::Builder &b = rows[0].getBuilder();
  auto size = static_cast<int64_t>(rows.size());
  for (int64_t half = size / 2; half > 0; half /= 2) {
    SmallVector<int64_t> lower, upper;
    for (int64_t i = 0; i < size; ++i) {
      lower.push_back(i & half ? size + i - half : i);
      upper.push_back(i & half ? size + i : i + half);
    }
    for (int64_t i = 0; i < size; ++i) {
      if (i & half)
        continue;
      Expr first = rows[i], second = rows[i + half];
      rows[i] = b.make<vector::ShuffleOp>(first, second, lower);
      rows[i + half] = b.make<vector::ShuffleOp>(first, second, upper);
    }
  }
}

Expr tile::load(Expr buffer, ArrayRef<int64_t> shape,
                function_ref<Exprs(Expr)> locate) {
  kernel::Builder &b = buffer.getBuilder();
  auto op = LoadOp::create(b, VectorType::get(shape, buffer.getElementType()),
                           buffer);
  buildOnNumber(b, op.getRegion(),
                [&](Expr row) { return kernel::toIndices(locate(row)); });
  return b.wrap(op.getResult());
}

void tile::store(Expr tile, Value buffer, function_ref<Place(Expr)> locate) {
  kernel::Builder &b = tile.getBuilder();
  buildOnNumber(b, StoreOp::create(b, tile, buffer).getRegion(),
                [&](Expr row) { return flatten(locate(row)); });
}

Expr tile::perRow(kernel::Builder &b, int64_t rows,
                  function_ref<Expr(Expr)> body) {
  Region region;
  Type element =
      buildOnNumber(b, region, [&](Expr row) { return Exprs{body(row)}; })[0];
  auto op = PerRowOp::create(b, VectorType::get({rows, 1}, element));
  op.getRegion().takeBody(region);
  return b.wrap(op.getResult());
}

Expr tile::iotaLike(Expr tile) {
  kernel::Builder &b = tile.getBuilder();
  return b.make<IotaOp>(kernel::withElements(tile.getType(), b.getI32Type()));
}

Expr tile::rowMax(Expr tile) {
  return tile.getBuilder().make<RowMaxOp>(getColumnType(tile.getType()), tile);
}

Expr tile::rowSum(Expr tile) {
  return tile.getBuilder().make<RowSumOp>(getColumnType(tile.getType()), tile);
}

static Expr contract(Expr lhs, Expr rhs, Expr sum, bool isTransposed) {
  using Indices = SmallVector<AffineExpr, 2>;
  using vector::IteratorType;
  kernel::Builder &b = lhs.getBuilder();
  AffineExpr m, n, k;
  bindDims(b.getContext(), m, n, k);
  Indices ofLhs{m, k}, ofSum{m, n};
  Indices ofRhs = isTransposed ? Indices{n, k} : Indices{k, n};
  return b.make<vector::ContractionOp>(
      lhs, rhs, sum, ArrayRef<ArrayRef<AffineExpr>>{ofLhs, ofRhs, ofSum},
      ArrayRef<IteratorType>{IteratorType::parallel, IteratorType::parallel,
                             IteratorType::reduction});
}

Expr tile::multiply(Expr lhs, Expr rhs, Expr sum) {
  return contract(lhs, rhs, sum, /*isTransposed=*/false);
}

Expr tile::multiplyTransposed(Expr lhs, Expr rhs, Expr sum) {
  return contract(lhs, rhs, sum, /*isTransposed=*/true);
}
