//===- AttentionStrand.cpp - An online softmax over a strand's tiles ------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A tile that lies within the context is one step for all rows. One that
// reaches past it is a step for each path of the tree, with that path's keys
// gathered into the order of their positions. A row then meets the same tiles
// as in plain decoding. A step that a row has no part in leaves its bits as
// they are.

#include "Attention.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;
using tile::Worker;

namespace {
struct Step {
  auto tie() { return std::tie(start, end, endDepth, nodes); }

  /// The tile's first position.
  Expr start;
  /// The last node of the path, or the root for a tile within the context.
  Expr end, endDepth;
  /// The set of the nodes that take part.
  Expr nodes;
};

class StrandBuilder {
public:
  StrandBuilder(Attention &attention, const Queries &source, Expr head,
                Expr strand, Expr firstRow, Expr lastRow)
      : b(attention.b), attention(attention), request(attention.request),
        op(attention.op), tiling(attention.tiling), tree(attention.tree),
        source(source), context(attention.slots.getContext()), head(head),
        strand(strand), firstRow(firstRow), lastRow(lastRow),
        firstNode(getNode(firstRow)), lastNode(getNode(lastRow)) {
    Expr isShallowest =
        b.boolean(tree.isChain()) | kernel::equal(firstNode, lastNode);
    windowStart = attention.getWindowStart(
        context + select(isShallowest, tree.getDepth(firstNode), 0));
  }

  void build() {
    Expr numSteps = countSteps();
    b.when(numSteps > 0, [&] {
      begin();
      auto plan = [&](Expr step) { return kernel::pack(planStep(step)); };
      auto locate = [&](const Exprs &step, Expr row) {
        return locateKey(kernel::unpack(Step(), step), row);
      };
      auto body = [&](const Exprs &step, const Exprs &tiles) {
        forEachWorker([&](Worker worker) {
          attend(worker, kernel::unpack(Step(), step), tiles[0], tiles[1]);
        });
      };
      tile::stream(numSteps,
                   {request.getBuffer(op.getKCache()),
                    request.getBuffer(op.getVCache())},
                   VectorType::get({tiling.tileSize, tiling.paddedHeadSize},
                                   tiling.operand),
                   {plan, locate, body});
      forEachWorker([&](Worker worker) { storePartials(worker); });
    });
  }

private:
  //===--------------------------------------------------------------------===//
  // Rows
  //===--------------------------------------------------------------------===//

  Expr getNode(Expr queryRow) const { return attention.getNode(queryRow); }

  /// May pass the last row.
  Expr getQueryRow(Worker worker, kernel::Term row) const {
    return firstRow + worker.number.toI32() * tiling.workerRows + row;
  }

  /// A worker's spare rows repeat the last one.
  Expr getRealRow(Worker worker, kernel::Term row) const {
    return kernel::minUnsigned(getQueryRow(worker, row), lastRow);
  }

  void forEachWorker(function_ref<void(Worker)> body) const {
    Expr count =
        kernel::divide(lastRow - firstRow, tiling.workerRows).quotient + 1;
    tile::workers(count, tiling.workers, body);
  }

  VectorType getTileType(int64_t width, Type element) const {
    return VectorType::get({tiling.workerRows, width}, element);
  }

  //===--------------------------------------------------------------------===//
  // Steps
  //===--------------------------------------------------------------------===//

  Expr countSteps() {
    firstTile = tiling.countTilesBefore(strand, windowStart);
    firstTail =
        kernel::max(tiling.countTilesBefore(strand, context), firstTile);
    auto findCover = [&] { return PathCover::find(tree, firstNode, lastNode); };
    Expr none = b.i32(0).toI64();
    cover = kernel::branch(tiling.meets(strand, context, context + lastNode),
                           findCover, PathCover{none, none, b.i32(0)});
    numPaths = cover.countPaths();
    Expr numTails =
        tiling.countTilesThrough(strand, context + cover.maxDepth) - firstTail;
    Expr numShared = firstTail - firstTile;
    return numShared + kernel::max(numTails, 0) * numPaths;
  }

  Step planStep(Expr number) const {
    Expr tile = firstTile + number;
    auto shared = [&] {
      return Step{tiling.locateTile(strand, tile), b.i32(0), b.i32(0),
                  b.i32(-1).toI64()};
    };
    auto alongPath = [&] {
      auto [tail, path] = kernel::divide(tile - firstTail, numPaths);
      Expr offset = cover.findEnd(path), end = firstNode + offset;
      return Step{tiling.locateTile(strand, firstTail + tail), end,
                  tree.getDepth(end), cover.findOwned(tree, firstNode, offset)};
    };
    return kernel::branch(tile < firstTail, shared, alongPath);
  }

  tile::Place locateKey(const Step &step, Expr row) const {
    Expr position = step.start + row, depth = position - context;
    auto locate = [&] {
      auto onPath = [&] {
        return context + tree.getAncestor(step.end, step.endDepth, depth);
      };
      return attention.slots.locate(kernel::branch(depth > 0, onPath, position),
                                    head);
    };
    Expr zero = b.index(0);
    return kernel::branch(
        kernel::isWithin(position, windowStart, context + step.endDepth),
        locate, tile::Place{b.boolean(false), {zero, zero, zero}});
  }

  //===--------------------------------------------------------------------===//
  // The softmax
  //===--------------------------------------------------------------------===//

  void begin() {
    scale = op.getScale() ? request.read(op.getScale())
                          : b.f32(1 / std::sqrt(double(tiling.headSize)));
    if (op.getKScale())
      scale = scale * readScale(request, op.getKScale(), head);

    VectorType column = getTileType(1, b.getF32Type());
    VectorType wide = getTileType(tiling.paddedHeadSize, b.getF32Type());
    auto makeCell = [&](VectorType type) {
      return tile::makeCell(b, tiling.workers, type);
    };
    queries = makeCell(wide.clone(tiling.operand));
    positions = makeCell(column.clone(b.getI32Type()));
    peaks = makeCell(column);
    totals = makeCell(column);
    sums = makeCell(wide);

    forEachWorker([&](Worker worker) {
      auto locateQuery = [&](Expr row) {
        auto [treeRow, member] =
            kernel::divide(getRealRow(worker, row), tiling.group);
        return source.locate(treeRow, head * tiling.group + member);
      };
      worker.set(queries,
                 tile::load(source.buffer, wide.getShape(), locateQuery)
                     .to(tiling.operand));
      worker.set(positions, tile::perRow(b, tiling.workerRows, [&](Expr row) {
                   return context +
                          tree.getDepth(getNode(getRealRow(worker, row)));
                 }));
      worker.set(peaks, b.constant(column, kNoPeak));
      worker.set(totals, b.constant(column, 0.0));
      worker.set(sums, b.constant(wide, 0.0));
    });
  }

  /// Returns whether any of a worker's rows from `first` to `last` takes part.
  Expr takesPart(const Step &step, Worker worker, kernel::Term first,
                 kernel::Term last) const {
    Expr low = getNode(getRealRow(worker, first)) - firstNode;
    Expr high = getNode(getRealRow(worker, last)) - firstNode;
    return logicalNot(kernel::equal(step.nodes & getBits(low, high), 0));
  }

  Expr mask(Expr scores, const Step &step, Worker worker) {
    Expr keys = tile::iotaLike(scores) + step.start,
         own = worker.get(positions);
    Expr isInStep = tile::perRow(b, tiling.workerRows, [&](Expr row) {
      return takesPart(step, worker, row, row);
    });
    Expr isVisible = keys <= select(isInStep, own, -1);
    if (op.getWindow())
      isVisible = isVisible & (keys > own - request.read(op.getWindow()));
    return select(isVisible, scores, -kernel::kInfinity);
  }

  Expr score(Worker worker, const Step &step, Expr keys) {
    Expr zero = b.constant(getTileType(tiling.tileSize, b.getF32Type()), 0.0);
    Expr scores =
        tile::multiplyTransposed(worker.get(queries), keys, zero) * scale;
    if (op.getSoftcap()) {
      Expr cap = request.read(op.getSoftcap());
      scores = b.make<math::TanhOp>(scores / cap) * cap;
    }
    Expr mayHide = step.start + tiling.tileSize > context;
    mayHide =
        mayHide | (step.start < attention.getWindowStart(context + lastNode));
    return kernel::branch(
        mayHide, [&] { return mask(scores, step, worker); }, scores);
  }

  void attend(Worker worker, const Step &step, Expr keys, Expr values) {
    b.when(takesPart(step, worker, 0, tiling.workerRows - 1), [&] {
      Expr scores = score(worker, step, keys), zero = b.f32(0);
      Expr oldPeak = worker.get(peaks);
      Expr peak = kernel::max(tile::rowMax(scores), oldPeak);
      Expr decay = kernel::mass(oldPeak - peak, zero);
      Expr weights = kernel::mass(scores - peak, zero);
      worker.set(peaks, peak);
      Expr gain = tile::rowSum(weights);
      worker.set(totals, kernel::fma(worker.get(totals), decay, gain));
      Expr rounded = weights.to(tiling.operand);
      worker.set(sums,
                 tile::multiply(rounded, values, worker.get(sums) * decay));
    });
  }

  void storePartials(Worker worker) {
    auto locate = [&](Expr row) {
      Expr queryRow = getQueryRow(worker, row);
      return tile::Place{queryRow <= lastRow, {head, strand, queryRow}};
    };
    tile::store(worker.get(peaks), attention.peaks, locate);
    tile::store(worker.get(totals), attention.totals, locate);
    tile::store(worker.get(sums), attention.sums, locate);
  }

  kernel::Builder &b;
  Attention &attention;
  Request &request;
  TreeAttentionOp op;
  const AttentionTiling &tiling;
  const QueryTree &tree;
  const Queries &source;
  Expr context, head, strand;
  /// The query rows and their nodes.
  Expr firstRow, lastRow, firstNode, lastNode;
  /// No row sees a position before this.
  Expr windowStart;
  /// Among the strand's own tiles: the first that is seen, and the first that
  /// reaches past the context.
  Expr firstTile, firstTail;
  PathCover cover;
  Expr numPaths, scale;
  /// Cells.
  Expr queries, positions, peaks, totals, sums;
};
} // namespace

void spec::buildStrand(Attention &attention, const Queries &queries, Expr head,
                       Expr strand, Expr firstRow, Expr lastRow) {
  StrandBuilder(attention, queries, head, strand, firstRow, lastRow).build();
}
