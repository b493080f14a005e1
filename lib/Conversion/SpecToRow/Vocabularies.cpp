//===- Vocabularies.cpp - Processors that change the vocabulary -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Processors.h"

using namespace mlir;
using namespace mlir::spec;

/// Moves the values and the keys alike, and blanks the ids that are no token.
static Logits rearrange(const Logits &logits, Expr isToken,
                        function_ref<Expr(Expr)> move) {
  Logits moved = logits.withSameOrder(
      kernel::select(isToken, move(logits.values), logits.absent));
  if (logits.keys)
    moved.keys = move(logits.keys);
  return moved;
}

namespace {
struct VocabularyLowering
    : ProcessorLoweringInterface::ExternalModel<VocabularyLowering,
                                                VocabularyOp> {
  Logits buildRow(Operation *op, Request &request, const Logits &logits, Expr,
                  Expr) const {
    int64_t length = getVocabulary(op->getResult(0));
    Expr ids = row::iota(request.getBuilder().i32(0), length);
    return rearrange(logits, ids < cast<VocabularyOp>(op).getSize(),
                     [&](Expr row) { return row::resize(row, length); });
  }
};

/// Sweeps run over the target's ids, so the map is inverted into a table that
/// holds each id's column plus one, or 0.
struct MapVocabularyLowering
    : ProcessorLoweringInterface::ExternalModel<MapVocabularyLowering,
                                                MapVocabularyOp> {
  Expr buildTables(Operation *operation, Request &request) const {
    constexpr int64_t kChunk = 256;
    auto op = cast<MapVocabularyOp>(operation);
    kernel::Builder &b = request.getBuilder();
    int64_t length = getVocabulary(op), numColumns = getVocabulary(op.getD2t());
    Expr table = request.allocate(MemRefType::get(length, b.getI32Type()));
    request.tables[op] = table;

    return row::task(b, [&] {
      Expr columns = row::iota(b.i32(0), numColumns), entries = columns + 1;
      Expr wideIds =
          request.readPerToken(op.getD2t()).toI64() + columns.toI64();
      Expr isInRange = kernel::isWithin(wideIds, 0, length - 1),
           ids = wideIds.toI32();
      row::clear(b, table);
      row::sweepChunks(b, numColumns, kChunk, [&](Expr start, int64_t size) {
        auto part = [&](Expr row) { return row::slice(row, start, size); };
        row::scatter(row::Update::Add, part(entries), table, part(ids),
                     part(isInRange));
        return Exprs();
      });
      b.barrier();
      // Two columns of one id have left their sum, which is neither's entry.
      Expr isAlone = kernel::equal(
          row::take(row::loadRow(b, table, length), ids), entries);
      Expr isSound =
          kernel::equal(row::countTrue(isInRange & isAlone), numColumns);
      return Exprs{require(b.i32(SPEC_REQUEST_OK), isSound,
                           SPEC_REQUEST_BAD_VOCABULARY_MAP)};
    })[0];
  }

  Logits buildRow(Operation *op, Request &request, const Logits &logits, Expr,
                  Expr) const {
    Value result = op->getResult(0);
    Expr entries = row::loadRow(request.getBuilder(), request.tables.at(result),
                                getVocabulary(result));
    return rearrange(logits, entries > 0,
                     [&](Expr row) { return row::take(row, entries - 1); });
  }
};

struct ShardLowering
    : ProcessorLoweringInterface::ExternalModel<ShardLowering, ShardOp> {
  Logits buildRow(Operation *op, Request &request, const Logits &logits, Expr,
                  Expr) const {
    // It comes first, so any keys are the values before they were widened.
    Expr part = logits.keys ? logits.keys : logits.values;
    Expr whole = request.getBuilder().make<row::ShardOp>(
        RankedTensorType::get(getVocabulary(op->getResult(0)),
                              part.getElementType()),
        part, cast<ShardOp>(op).getGroupOp().getOffset());
    return {whole.toF32(), logits.keys ? whole : Expr(), logits.absent,
            logits.known};
  }
};
} // namespace

static const Attachment<VocabularyOp, VocabularyLowering> kVocabularyLowering;
static const Attachment<MapVocabularyOp, MapVocabularyLowering>
    kMapVocabularyLowering;
static const Attachment<ShardOp, ShardLowering> kShardLowering;
