//===- Tiles.cpp - One lane's share of a row ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Tiles.h"

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

static constexpr int64_t kCacheLineBytes = 64;

/// A GPU lane's registers hold whole vectors of this many rows. A row that has
/// more sources is computed `kPartWidth` elements at a time.
static constexpr int64_t kMaxSources = 2, kPartWidth = 8;

static int64_t getElementBytes(LoadOp op) {
  return llvm::divideCeil(op.getType().getElementTypeBitWidth(), 8);
}

Expr row::sliceVector(Expr vector, int64_t begin, int64_t size) {
  return vector.getBuilder().make<vector::ExtractStridedSliceOp>(
      vector, ArrayRef<int64_t>{begin}, ArrayRef<int64_t>{size},
      ArrayRef<int64_t>{1});
}

static Expr insertVector(Expr part, Expr whole, int64_t begin) {
  return whole.getBuilder().make<vector::InsertStridedSliceOp>(
      part, whole, ArrayRef<int64_t>{begin}, ArrayRef<int64_t>{1});
}

Tile::Tile(kernel::Builder &b, Layout layout, Options options, Expr start,
           int64_t size, DenseMap<Value, Value> &vectors)
    : b(b), layout(layout), options(options), start(start), size(size),
      width(layout.width), vectors(&vectors) {
  if (layout.lanes == 1) {
    laneOffset = b.index(0);
    return;
  }
  Expr lane = b.make<LaneOp>();
  Expr inGroup = lane & (layout.groupLanes - 1);
  laneOffset = (lane - inGroup) * layout.width + inGroup * layout.piece;
}

bool Tile::canPull(Operation *producer) {
  return isa_and_nonnull<LoadOp, LoadBitsOp, IotaOp, SplatOp>(producer) ||
         isElementwiseOnRows(producer);
}

SetVector<Operation *>
Tile::collectProducers(ValueRange values, function_ref<bool(Value)> isKnown) {
  SetVector<Operation *> producers;
  auto add = [&](ValueRange operands) {
    for (Value operand : operands)
      if (isRow(operand) && !(isKnown && isKnown(operand)))
        producers.insert(operand.getDefiningOp());
  };
  add(values);
  for (size_t next = 0; next < producers.size();)
    if (Operation *producer = producers[next++]; canPull(producer))
      add(producer->getOperands());
  return producers;
}

VectorType Tile::getVectorType(Value row) const {
  return VectorType::get(width, getElementTypeOrSelf(row));
}

Expr Tile::getIds(Expr origin) {
  SmallVector<int32_t> offsets;
  for (int64_t element = 0; element < width; ++element)
    offsets.push_back(layout.getOffset(element));
  Expr laneFirst = origin + (start + laneOffset).toI32();
  return laneFirst + b.make<arith::ConstantOp>(b.getI32VectorAttr(offsets));
}

Expr Tile::exists(int64_t element) {
  // A lane starts at a multiple of the piece. Rounding to one lets the elements
  // of a piece share their tests, and the registers that hold them.
  int64_t room = std::max<int64_t>(size - layout.getOffset(element), 0);
  if (room == 0 || layout.lanes == 1)
    return b.boolean(room != 0);
  return laneOffset < llvm::alignTo(room, layout.piece);
}

Expr Tile::pull(Value row) {
  Value vector = vectors->lookup(row);
  if (!vector) {
    vector = isCrowded(row) ? pullInParts(row) : pullAnew(row);
    (*vectors)[row] = vector;
  }
  return b.wrap(vector);
}

bool Tile::isCrowded(Value row) const {
  if (layout.lanes == 1 || width <= kPartWidth)
    return false;
  auto isKnown = [&](Value operand) { return vectors->contains(operand); };
  int64_t numSources = 0;
  for (Operation *op : collectProducers(row, isKnown)) {
    // A 64-bit element takes two registers.
    if (auto load = dyn_cast<LoadOp>(op))
      numSources += llvm::divideCeilSigned(getElementBytes(load), 4);
    else
      numSources += isa<MapOp, CountOp>(op) ? kMaxSources : isa<LoadBitsOp>(op);
  }
  return numSources > kMaxSources;
}

/// This is a loop, since a crowded row's code is most of its kernel's.
Exprs Tile::foldParts(const Exprs &state,
                      function_ref<Exprs(Tile &, Exprs)> visit) {
  int64_t stride = layout.getOffset(kPartWidth);
  return b.repeat(width / kPartWidth, state, [&](Expr i, const Exprs &now) {
    DenseMap<Value, Value> own;
    Tile part = *this;
    part.laneOffset = laneOffset + i * stride;
    part.width = kPartWidth;
    part.vectors = &own;
    return visit(part, now);
  });
}

/// Each part enters at the top and pushes the others down, as registers cannot
/// be indexed.
Expr Tile::pullInParts(Value row) {
  return foldParts({b.constant(getVectorType(row), 0)},
                   [&](Tile &part, const Exprs &result) {
                     Expr earlier =
                         sliceVector(result[0], kPartWidth, width - kPartWidth);
                     return Exprs{insertVector(
                         part.pull(row), insertVector(earlier, result[0], 0),
                         width - kPartWidth)};
                   })[0];
}

Expr Tile::pull(Value row, Term padding) {
  Expr vector = pull(row);
  if (size == layout.getStep())
    return vector;
  SmallVector<Value> elements;
  for (int64_t element = 0; element < width; ++element)
    elements.push_back(exists(element));
  Expr mask = b.make<vector::FromElementsOp>(
      VectorType::get(width, b.getI1Type()), elements);
  return select(mask, vector, padding);
}

Expr Tile::pullAnew(Value row) {
  Operation *producer = row.getDefiningOp();
  if (auto splat = dyn_cast<SplatOp>(producer))
    return b.constant(getVectorType(row), b.wrap(splat.getValue()));
  if (auto ids = dyn_cast<IotaOp>(producer))
    return getIds(b.wrap(ids.getStart()));
  if (auto op = dyn_cast<LoadOp>(producer))
    return buildGuarded(b, op, getVectorType(row), [&] { return load(op); });
  if (auto op = dyn_cast<LoadBitsOp>(producer))
    return loadBits(op);
  return cloneOnParts(b, producer, [&](Expr operand) { return pull(operand); });
}

SmallVector<Value> Tile::getIndices(ValueRange first, Term offset) {
  SmallVector<Value> indices = first;
  indices.back() = b.wrap(indices.back()) + start + offset;
  return indices;
}

Expr Tile::load(LoadOp op) {
  if (options.prefetch != 0)
    prefetch(op);
  auto inBounds = [&] {
    return Exprs{layout.lanes == 1 ? loadWhole(op) : loadInterleaved(op)};
  };
  if (!op.getClamped())
    return inBounds()[0];
  Expr end = b.wrap(getIndices(op.getIndices(), size).back());
  return b.ifElse(end <= op.getBuffer().getType().getShape().back(), inBounds,
                  [&] { return Exprs{loadClamped(op)}; })[0];
}

Expr Tile::loadClamped(LoadOp op) {
  Exprs indices = b.wrap(op.getIndices());
  return map(getIds(indices.back().toI32()), [&](Expr id) {
    indices.back() = clampToBuffer(id, op.getBuffer()).toIndex();
    return b.load(op.getBuffer(), indices);
  });
}

Expr Tile::loadBits(LoadBitsOp op) {
  int64_t run = std::min<int64_t>({layout.piece, width, 32});
  SmallVector<int32_t> powers;
  for (int64_t bit = 0; bit < run; ++bit)
    powers.push_back(static_cast<int32_t>(uint32_t{1} << bit));
  Expr selectors = b.make<arith::ConstantOp>(b.getI32VectorAttr(powers));

  Expr result = b.constant(getVectorType(op), 0);
  for (int64_t element = 0; element < width; element += run) {
    Expr offset = laneOffset + layout.getOffset(element);
    Expr bits = row::loadBits(op.getBuffer(),
                              b.wrap(getIndices(op.getIndices(), offset)), run);
    result = insertVector(equal(bits & selectors, selectors), result, element);
  }
  return result;
}

/// The lanes take the cache lines of a later step in turn.
void Tile::prefetch(LoadOp op) {
  int64_t line = kCacheLineBytes / getElementBytes(op);
  for (int64_t i = 0; i < size; i += line * layout.lanes) {
    SmallVector<Value> indices =
        getIndices(op.getIndices(), options.prefetch + i);
    // A GPU's look-ahead is long, and the next row may never be needed.
    if (layout.lanes > 1)
      indices.back() = clampToBuffer(
          b.wrap(indices.back()) + b.make<LaneOp>() * line, op.getBuffer());
    memref::PrefetchOp::create(b, op.getBuffer(), indices, /*isWrite=*/false,
                               llvm::to_underlying(Cache::L1),
                               /*isDataCache=*/true);
  }
}

/// With one lane the size is known here, so a short step is a short load.
Expr Tile::loadWhole(LoadOp op) {
  VectorType type = getVectorType(op);
  Expr loaded =
      b.make<vector::LoadOp>(VectorType::get(size, type.getElementType()),
                             op.getBuffer(), getIndices(op.getIndices(), 0));
  if (size == width)
    return loaded;
  // Padded as integers, since x86 moves a lone bf16 through a library call.
  Type bits = b.getIntegerType(type.getElementTypeBitWidth());
  Expr zeros = b.constant(type.clone(bits), 0);
  return insertVector(loaded.bitcast(bits), zeros, 0)
      .bitcast(type.getElementType());
}

/// Takes the widest loads that the row's address allows.
Expr Tile::loadInterleaved(LoadOp op) {
  int64_t run = options.loadBytes / getElementBytes(op);
  if (run < 2 || width < run || layout.piece % run != 0 || size % run != 0)
    return loadRuns(op, 1);
  Expr isAligned = b.make<IsAlignedOp>(
      op.getBuffer(), getIndices(op.getIndices(), 0), options.loadBytes);
  return b.ifElse(
      isAligned, [&] { return Exprs{loadRuns(op, run)}; },
      [&] { return Exprs{loadRuns(op, 1)}; })[0];
}

/// Loads the lane's elements `run` at a time. A run past the row's end reads
/// from the step's first piece instead, which needs no branch.
Expr Tile::loadRuns(LoadOp op, int64_t run) {
  VectorType type = getVectorType(op);
  Expr result = b.constant(type, 0);
  for (int64_t element = 0; element < width; element += run) {
    if (layout.getOffset(element) >= size)
      break;
    int64_t inPiece = element % layout.piece;
    Expr piece = laneOffset + layout.getOffset(element - inPiece);
    if (size != layout.getStep())
      piece = select(exists(element), piece, 0);
    SmallVector<Value> indices = getIndices(op.getIndices(), piece);
    indices.back() = b.wrap(indices.back()) + inPiece;
    if (run == 1) {
      Value scalar = b.make<memref::LoadOp>(op.getBuffer(), indices);
      result = b.make<vector::InsertOp>(scalar, result, element);
      continue;
    }
    auto load =
        vector::LoadOp::create(b, VectorType::get(run, type.getElementType()),
                               op.getBuffer(), indices);
    load.setAlignment(options.loadBytes);
    result = insertVector(b.wrap(load.getResult()), result, element);
  }
  return result;
}

/// The layout has one lane, or one element per lane.
void Tile::store(StoreOp op) {
  Expr elements = sliceVector(pull(op.getRow()), 0, std::min(size, width));
  b.when(laneOffset < size, [&] {
    vector::StoreOp::create(b, elements, op.getBuffer(),
                            getIndices(op.getIndices(), laneOffset));
  });
}

/// Most steps of a sparse scatter end at the mask.
void Tile::scatter(ScatterOp op) {
  if (isCrowded(op.getMask())) {
    foldParts({}, [&](Tile &part, const Exprs &) {
      part.scatter(op);
      return Exprs();
    });
    return;
  }
  Expr mask = pull(op.getMask(), 0);
  if (layout.lanes > 1 && width > 1)
    return scatterInTurn(op, mask);
  b.when(b.make<vector::ReductionOp>(vector::CombiningKind::OR, mask), [&] {
    DenseMap<Value, Value> conditional = *vectors;
    Tile inner = *this;
    inner.vectors = &conditional;
    Expr values = inner.pull(op.getValues());
    row::scatter(op.getUpdate(), values, b.wrap(op.getBuffer()),
                 inner.pull(op.getIndices()), mask);
  });
}

/// Returns one element as a vector, by selects, as registers cannot be indexed.
static Expr pick(Expr vector, Expr element) {
  for (int64_t half = getLength(vector) / 2; half > 0; half /= 2) {
    Expr low = sliceVector(vector, 0, half);
    Expr high = sliceVector(vector, half, half);
    vector = select(equal(element.toI32() & half, 0), low, high);
  }
  return vector;
}

/// Nearly every element is set in some lane of a worker, but few in any one.
/// So each lane loops over its own, and computes them again from its loads.
void Tile::scatterInTurn(ScatterOp op, Expr mask) {
  SetVector<Operation *> producers =
      collectProducers({op.getValues(), op.getIndices()});
  forEachSet(mask, [&](Expr element) {
    DenseMap<Value, Value> own;
    for (Operation *producer : producers)
      if (auto load = dyn_cast_or_null<LoadOp>(producer))
        if (Value loaded = vectors->lookup(load))
          own[load] = pick(b.wrap(loaded), element);
    Tile one = *this;
    Expr inPiece = element & (layout.piece - 1);
    one.laneOffset =
        laneOffset + (element - inPiece) * layout.groupLanes + inPiece;
    one.width = 1;
    one.vectors = &own;
    one.options.prefetch = 0;
    Expr values = one.pull(op.getValues());
    row::scatter(op.getUpdate(), values, b.wrap(op.getBuffer()),
                 one.pull(op.getIndices()),
                 b.constant(one.getVectorType(op.getMask()), -1));
  });
}
