//===- DeltaStrip.cpp - Takes a strip of a state through a tree -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// The columns of a state never meet. So a thread takes a *strip* of them, keeps
// it near, and brings it to each row's parent by the very updates that commits
// would make. No sum crosses threads, and a row's bits cannot depend on the
// tree around it.

#include "DeltaRule.h"
#include "Padded.h"
#include "Runs.h"

#include <numeric>

using namespace mlir;
using namespace mlir::spec;

namespace {
/// What a job's strips share.
struct Job {
  Expr head, keyHead, firstColumn;
  /// The job's columns, from which a tree's branches start again, so that the
  /// state is read once. Null for a chain.
  Expr copy = {};
  /// `[N+1, 2, Dk]`: each row's key and query, or null.
  Expr staged = {};
};

class Strip {
public:
  /// It has `width` of the job's columns, from `offset` on.
  Strip(DeltaRule &rule, const Job &job, Expr offset, int64_t width)
      : b(rule.b), rule(rule), records(rule.records), head(job.head),
        keyHead(job.keyHead), column(job.firstColumn + offset), offset(offset),
        width(width), copy(job.copy), staged(job.staged),
        buffer(b.allocate(rule.shape.keySize * width, b.getF32Type())) {}

  void build() {
    load();
    // The strip has been through the record that it `holds`, and its ancestors.
    b.repeat(rule.rows.getNumRows(), {b.i32(-1)},
             [&](Expr row, const Exprs &holds) {
               Expr parent = rule.getParent(rule.getFirstNew() + row);
               b.when(logicalNot(kernel::equal(parent, holds[0])),
                      [&] { reach(parent, holds[0]); });
               runRow(row);
               return Exprs{parent};
             });
  }

private:
  /// Runs `body` on each `kStep` rows. A GPU's strip is in registers, which
  /// only constants can index.
  Exprs foldSteps(Exprs state, kernel::Builder::Step body) {
    int64_t numRows = rule.shape.keySize;
    if (numRows > rule.options.unrolledRows)
      return b.repeat(numRows / kStep, state, [&](Expr i, const Exprs &now) {
        return body(i * kStep, now);
      });
    for (int64_t first = 0; first < numRows; first += kStep)
      state = body(b.index(first), state);
    return state;
  }

  void forEachStep(function_ref<void(Expr first)> body) {
    foldSteps({}, [&](Expr first, const Exprs &) {
      body(first);
      return Exprs();
    });
  }

  Expr get(Expr row) { return loadRun(buffer, row * width, width); }
  void set(Expr row, Expr elements) { storeRun(elements, buffer, row * width); }

  void load() {
    Expr state = rule.request.getBuffer(rule.op.getState());
    forEachStep([&](Expr first) {
      for (int64_t i = 0; i < kStep; ++i) {
        Expr row = first + i;
        Expr elements =
            loadRun(state, {records.getStateId(), head, row, column}, width);
        set(row, elements);
        if (copy)
          storeRun(elements, copy, {row, offset});
      }
    });
  }

  void restore() {
    forEachStep([&](Expr first) {
      for (int64_t i = 0; i < kStep; ++i)
        set(first + i, loadRun(copy, {first + i, offset}, width));
    });
  }

  void update(Expr record) {
    Expr decay = records.readDecay(record, head);
    Expr deltas = records.readDeltas(record, head, column, width);
    forEachStep([&](Expr first) {
      Exprs key = records.readKey(record, keyHead, first, kStep);
      for (int64_t i = 0; i < kStep; ++i)
        set(first + i, updateState(get(first + i), decay, key[i], deltas));
    });
  }

  /// Takes one step to `record` if it can, and else all from the state.
  void reach(Expr record, Expr held) {
    Expr isNext = kernel::equal(rule.getParent(record), held);
    if (copy)
      b.when(logicalNot(isNext) & (held >= 0), [&] { restore(); });
    Expr count = kernel::branch(
        logicalNot(isNext), [&] { return rule.getDepth(record) + 1; },
        b.i32(1));
    b.forEach(count, [&](Expr i) {
      update(kernel::branch(
          i < count - 1, [&] { return rule.getAncestor(record, count - 1, i); },
          record));
    });
  }

  /// A CPU's thread goes on to the next head, which is contiguous. Each strip
  /// fetches a stretch of that, shared out over the tree's first rows, so that
  /// memory works while the arithmetic does.
  void prefetchNextHead(Expr row, Expr first) {
    if (!rule.options.prefetchRows)
      return;
    int64_t shares = llvm::bit_floor<uint64_t>(
        std::min<int64_t>(rule.op.getDepthAttr().getInt() + 1, kStep));
    Expr own = first + (row & (shares - 1)).toIndex() * (kStep / shares);
    prefetchRun(rule.request.getBuffer(rule.op.getState()),
                {records.getStateId(), head + 1, b.index(0),
                 column.toIndex() * rule.shape.keySize + own * width},
                width * kStep / shares, kernel::Cache::L2);
  }

  /// With S the parent's state, the row's own is `decay * S + outer(k, delta)`.
  /// So its output needs only `S^T q` and `k . q`, and a leaf costs no update.
  void runRow(Expr row) {
    Expr record = rule.getFirstNew() + row;
    Expr zeros = b.constant(VectorType::get(width, b.getF32Type()), 0);
    Exprs recalled = foldSteps({zeros, zeros}, [&](Expr first, Exprs sums) {
      prefetchNextHead(row, first);
      auto read = [&](Expr source, Expr part) {
        return loadFactors(source, {row, part, first}, kStep, rule.options);
      };
      Exprs key = staged ? read(staged, b.index(0))
                         : records.readKey(record, keyHead, first, kStep);
      Exprs query =
          staged ? read(staged, b.index(1)) : read(rule.queries, keyHead);
      for (int64_t i = 0; i < kStep; ++i) {
        Expr state = get(first + i);
        sums = {kernel::fma(state, key[i], sums[0]),
                kernel::fma(state, query[i], sums[1])};
      }
      return sums;
    });

    Expr decay = records.readDecay(record, head);
    Expr values = loadRun(rule.values, {row, head, column}, width);
    Expr rate = b.load(rule.rates, kernel::toIndices({row, head}));
    Expr deltas = (values - recalled[0] * decay) * rate;
    records.writeDeltas(record, head, column, deltas);

    Value output = rule.op.getOutput();
    if (!rule.request.isReturned(output))
      return;
    Expr overlap = b.load(rule.overlaps, kernel::toIndices({row, keyHead}));
    storeRun(updateState(recalled[1], decay, overlap, deltas)
                 .to(getElementTypeOrSelf(output)),
             rule.request.getBuffer(output),
             rule.rows.locateRow(row, {head, column}));
  }

  kernel::Builder &b;
  DeltaRule &rule;
  const Records &records;
  Expr head, keyHead, column, offset;
  int64_t width;
  Expr copy, staged, buffer;
};
} // namespace

/// A GPU's threads all read each key and query. From global memory, ptxas would
/// hoist those loads until the strip spilled.
static Expr stageRows(DeltaRule &rule, Expr keyHead) {
  kernel::Builder &b = rule.b;
  int64_t size = rule.shape.keySize;
  auto type = MemRefType::get({rule.op.getDepthAttr().getInt() + 1, 2, size},
                              b.getF32Type());
  if (kernel::getPaddedSize(type) > rule.options.stagedBytes)
    return {};
  Expr staged = b.make<tile::ScratchOp>(type);
  tile::threads(rule.rows.getNumRows() * size, [&](Expr item) {
    auto [row, i] = kernel::divide(item, size);
    Expr record = rule.getFirstNew() + row;
    storeElement(rule.records.readKey(record, keyHead, i, 1)[0], staged,
                 {row, b.index(0), i});
    storeRun(loadRun(rule.queries, {row, keyHead, i}, 1), staged,
             {row, b.index(1), i});
  });
  b.barrier();
  return staged;
}

void spec::buildDeltaStrips(DeltaRule &rule, Expr head, Expr firstColumn,
                            int64_t numColumns) {
  kernel::Builder &b = rule.b;
  Job job{head, kernel::divide(head, rule.shape.getGroup()).quotient,
          firstColumn};
  if (!rule.tree.isChain())
    job.copy = b.make<tile::ScratchOp>(
        MemRefType::get({rule.shape.keySize, numColumns}, b.getF32Type()));
  job.staged = stageRows(rule, job.keyHead);
  int64_t width = std::gcd(rule.options.stripColumns, numColumns);
  tile::threads(b.i32(numColumns / width), [&](Expr number) {
    Strip(rule, job, number * width, width).build();
  });
  // A GPU's block may go on to another job.
  b.barrier();
}
