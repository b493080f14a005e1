//===- TopK.cpp - Choosing the likeliest draft tokens ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Sampling.h"
#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"
#include "spec/Dialect/Row/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::kInfinity;
using kernel::select;

namespace {
/// Lists a row's greatest logits in one sweep. It keeps the best of each group
/// of ids, so taking a logit costs a look at one group.
class Ranking {
public:
  Ranking(Request &request, Expr logits)
      : b(request.getBuilder()), logits(logits),
        groupSize(std::min(kernel::getLength(logits), kGroupSize)),
        numGroups(llvm::divideCeilSigned(kernel::getLength(logits), groupSize)),
        bests(request.allocate(MemRefType::get(numGroups, b.getF32Type()))),
        ids(request.allocate(MemRefType::get(numGroups, b.getI32Type()))) {
    Exprs found = row::sweep(b, numGroups, [&](Expr group) {
      return findBest(group, b.f32(kInfinity), b.i32(0));
    });
    onOneWorker([&] {
      row::StoreOp::create(b, found[0], bests, ValueRange{b.index(0)});
      row::StoreOp::create(b, found[1], ids, ValueRange{b.index(0)});
    });
  }

  /// Returns the next logit, which is -inf if none is left, and its id.
  std::pair<Expr, Expr> takeNext() {
    std::pair<Expr, Expr> best = row::argMax(row::loadRow(b, bests, numGroups),
                                             row::loadRow(b, ids, numGroups));
    Expr group =
        kernel::minUnsigned(best.second.toIndex() / groupSize, numGroups - 1);
    onOneWorker([&] {
      Exprs next = findBest(group, best.first, best.second);
      b.store(next[0], bests, group);
      b.store(next[1], ids, group);
    });
    return best;
  }

private:
  static constexpr int64_t kGroupSize = 1024;

  void onOneWorker(function_ref<void()> body) {
    b.barrier();
    row::sweep(b, 1, [&](Expr) {
      body();
      return Exprs();
    });
    b.barrier();
  }

  /// Finds the best logit of `group` that ranks after `last`, and its id.
  Exprs findBest(Expr group, Expr last, Expr lastId) {
    // A short last group borrows ids from its neighbour, to keep a static
    // length.
    Expr first = group * groupSize;
    Expr start =
        kernel::minUnsigned(first, kernel::getLength(logits) - groupSize);
    Expr values = row::slice(logits, start, groupSize),
         labels = row::iota(start, groupSize);
    Expr isLater =
        (values < last) | (kernel::equal(values, last) & (labels > lastId));
    Expr isEligible = isLater & (labels >= first.toI32());
    auto [best, id] =
        row::argMax(select(isEligible, values, -kInfinity), labels);
    return {best, id};
  }

  kernel::Builder &b;
  Expr logits;
  int64_t groupSize, numGroups;
  Expr bests, ids;
};
} // namespace

static void writeEach(Request &request, DraftTopKOp op,
                      function_ref<std::pair<Expr, Expr>()> next) {
  request.getBuilder().repeat(op.getCount(), {}, [&](Expr j, const Exprs &) {
    auto [token, logprob] = next();
    request.write(op.getTokens(), token, j);
    request.write(op.getLogprobs(), logprob, j);
    return Exprs();
  });
}

/// Writes the best columns of `logits` as their tokens, and returns a status.
static Expr writeBest(Request &request, DraftTopKOp op, ProcessedLogits logits,
                      function_ref<Expr(Expr column)> toToken) {
  kernel::Builder &b = request.getBuilder();
  auto rank = [&] {
    Expr root = b.index(0);
    Statistics statistics = logits.normalize(root, logits.filter(root));
    Ranking ranking(request, logits.buildRow(root, statistics));
    writeEach(request, op, [&] {
      std::pair<Expr, Expr> best = ranking.takeNext();
      Expr token = kernel::branch(
          best.first > -kInfinity, [&] { return toToken(best.second); },
          b.i32(-1));
      return std::pair(token, getLogprob(best.first, statistics.summary));
    });
    return getRowStatus(statistics.summary.peak);
  };
  Expr status =
      logits.buildTables(logits.checkParameters(b.i32(SPEC_REQUEST_OK)));
  return kernel::branch(isOk(status), rank, status);
}

/// Returns the map of `logits`, if no processor after it asks which id is
/// which.
static MapVocabularyOp findFinalMap(Value logits) {
  auto processor = logits.getDefiningOp<ParameterOpInterface>();
  if (processor && !processor.findHistory())
    return findFinalMap(processor.getLogits());
  return logits.getDefiningOp<MapVocabularyOp>();
}

/// Whether the ids rise, and stay within the vocabulary.
static Expr isAscending(Expr ids, int64_t vocabulary) {
  int64_t length = kernel::getLength(ids);
  kernel::Builder &b = ids.getBuilder();
  Expr fits = (row::extract(ids, b.index(0)) >= 0) &
              (row::extract(ids, b.index(length - 1)) < vocabulary);
  if (length == 1)
    return fits;
  Expr falls =
      row::slice(ids, b.index(1), length - 1) <= row::resize(ids, length - 1);
  return fits & kernel::equal(row::countTrue(falls), 0);
}

static void lowerDraftTopK(Request &request, DraftTopKOp op) {
  kernel::Builder &b = request.getBuilder();
  request.vocabulary = getVocabulary(op.getLogits());
  ProcessedLogits logits(request, op.getLogits());
  auto rankIds = [&] {
    return writeBest(request, op, logits, [](Expr id) { return id; });
  };

  Expr status;
  if (MapVocabularyOp map = findFinalMap(op.getLogits())) {
    // An ascending map keeps even ties in order, so the drafter's own columns
    // can be ranked. They are few, and need no table.
    Expr offsets = request.readPerToken(map.getD2t()).toI64();
    Expr ids =
        offsets + row::iota(b.i32(0), kernel::getLength(offsets)).toI64();
    auto rankColumns = [&] {
      return writeBest(request, op, logits.without(map), [&](Expr column) {
        return row::extract(ids, column.toIndex()).toI32();
      });
    };
    status = kernel::branch(isAscending(ids, request.vocabulary), rankColumns,
                            rankIds);
  } else {
    status = rankIds();
  }
  b.when(kernel::logicalNot(isOk(status)), [&] {
    writeEach(request, op,
              [&] { return std::pair(b.i32(-1), b.f32(-kInfinity)); });
  });
  request.write(op.getStatus(), status);
}

static const LowersToRows<DraftTopKOp, lowerDraftTopK> kDraftTopKLowering;
