//===- Compaction.cpp - Scatters from a packed list -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Compaction.h"

using namespace mlir;
using namespace mlir::kernel;
using namespace mlir::row;

static constexpr int64_t kListWidth = CompressOp::kWidth;
/// One branch skips this many elements if none of them is under the mask.
static constexpr int64_t kListStep = 4 * kListWidth;

/// Whether computing `rows` from the known ones needs no element's place.
static bool followsFrom(ValueRange rows, function_ref<bool(Value)> isKnown) {
  return llvm::all_of(Tile::collectProducers(rows, isKnown), [](Operation *op) {
    return isa<SplatOp>(op) || isElementwiseOnRows(op);
  });
}

/// Returns the rows to list, or none.
static SmallVector<Value> findSources(ScatterOp op) {
  SetVector<Operation *> ofMask = Tile::collectProducers(op.getMask());
  SetVector<Value> shared;
  auto isShared = [&](Value row) {
    if (!ofMask.contains(row.getDefiningOp()) ||
        !getElementTypeOrSelf(row).isF32())
      return false;
    shared.insert(row);
    return true;
  };
  if (!followsFrom({op.getValues(), op.getIndices()}, isShared))
    return {};
  // It is cheaper to compute a row again from another than to list both.
  for (Value row : llvm::to_vector(shared))
    if (followsFrom(row, [&](Value other) {
          return other != row && shared.contains(other);
        }))
      shared.remove(row);
  return llvm::to_vector(shared);
}

namespace {
class Compaction {
public:
  Compaction(kernel::Builder &b, ScatterOp op, SmallVector<Value> sources,
             Tile::Options options)
      : b(b), op(op), sources(std::move(sources)), options(options),
        length(getLength(op.getValues())) {
    for (size_t i = 0; i < this->sources.size(); ++i)
      lists.push_back(allocateList(b.getF32Type()));
  }

  void build() {
    Expr count = b.repeat(
        length / kListStep, {b.index(0)}, [&](Expr step, const Exprs &state) {
          return append(step * kListStep, kListStep, state[0]);
        })[0];
    if (int64_t rest = length % kListStep)
      count = append(b.index(length - rest), rest, count)[0];
    scatterListed(count);
  }

private:
  /// A whole vector is stored at the list's end.
  Expr allocateList(Type element) {
    return b.allocate(length + kListWidth, element);
  }

  Tile makeTile(Expr start, int64_t size, Tile::Options own,
                DenseMap<Value, Value> &vectors) {
    return {b, Layout::getContiguous(1, kListWidth), own, start, size, vectors};
  }

  /// Lists `size` elements after the `count` so far, and returns the new count.
  Exprs append(Expr start, int64_t size, Expr count) {
    SmallVector<Exprs> parts;
    Exprs masks;
    Expr anyBits = b.i32(0);
    for (int64_t first = 0; first < size; first += kListWidth) {
      DenseMap<Value, Value> vectors;
      // Two vectors share a cache line.
      bool prefetches = first % (2 * kListWidth) == 0;
      Tile tile = makeTile(start + first, std::min(size - first, kListWidth),
                           prefetches ? options : Tile::Options(), vectors);
      anyBits =
          anyBits | toBits(masks.emplace_back(tile.pull(op.getMask(), 0)));
      parts.push_back(llvm::map_to_vector(
          sources, [&](Value source) { return tile.pull(source); }));
    }
    auto store = [&] {
      Expr end = count;
      for (auto [mask, part] : llvm::zip_equal(masks, parts)) {
        for (auto [all, list] : llvm::zip_equal(part, lists))
          storeAt(b.make<CompressOp>(all, mask), list, end);
        end = end + b.make<math::CtPopOp>(toBits(mask)).toIndex();
      }
      return Exprs{end};
    };
    return b.ifElse(anyBits > 0, store, {count});
  }

  void storeAt(Expr vector, Expr list, Expr first) {
    vector::StoreOp::create(b, vector, list, ValueRange{first});
  }

  /// The updates get a loop of their own, in which none waits for arithmetic.
  void scatterListed(Expr count) {
    auto type = VectorType::get(kListWidth, b.getF32Type());
    for (Expr list : lists)
      storeAt(b.constant(type, 0.0), list, count);
    Expr values = allocateList(getElementTypeOrSelf(op.getValues()));
    Expr indices = allocateList(b.getI32Type());
    b.forEach(divide(count + (kListWidth - 1), kListWidth).quotient,
              [&](Expr i) {
                Expr first = i * kListWidth;
                DenseMap<Value, Value> vectors;
                for (auto [source, list] : llvm::zip_equal(sources, lists))
                  vectors[source] =
                      b.make<vector::LoadOp>(type, list, ValueRange{first});
                Tile tile = makeTile(first, kListWidth, {}, vectors);
                storeAt(tile.pull(op.getValues()), values, first);
                storeAt(tile.pull(op.getIndices()), indices, first);
              });
    b.forEach(count, [&](Expr i) {
      scatter(op.getUpdate(), fromElements(b.load(values, i)),
              b.wrap(op.getBuffer()), fromElements(b.load(indices, i)),
              fromElements(b.boolean(true)));
    });
  }

  kernel::Builder &b;
  ScatterOp op;
  SmallVector<Value> sources;
  Tile::Options options;
  int64_t length;
  /// One for each source.
  Exprs lists;
};
} // namespace

LogicalResult row::buildCompactScatter(kernel::Builder &b, ScatterOp op,
                                       Tile::Options options) {
  SmallVector<Value> sources = findSources(op);
  if (sources.empty())
    return failure();
  Compaction(b, op, std::move(sources), options).build();
  return success();
}
