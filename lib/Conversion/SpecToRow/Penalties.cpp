//===- Penalties.cpp - Processors that read the history -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A request's history becomes a table with an entry for each token, once a
// step. Each row then adds its own few ancestors as it reads that table.

#include "DraftTree.h"
#include "Processors.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

/// An entry is this flag for a token of the prompt, plus its count in the
/// output.
static constexpr int32_t kInPrompt = 1 << 30;

namespace {
class History {
public:
  History(Request &request, Operation *penalty)
      : b(request.getBuilder()), request(request),
        op(cast<LogitProcessorOpInterface>(penalty)
               .findHistory()
               .getDefiningOp<HistoryOp>()) {}

  Expr buildIsValid() {
    return kernel::isWithin(getPromptLength(), 0, getCapacity());
  }

  /// Returns a status.
  Expr buildTable() {
    Expr ok = b.i32(SPEC_REQUEST_OK);
    if (request.tables.contains(op))
      return ok;
    // The last entry collects the ids that are out of range.
    Expr table = request.allocate(
        MemRefType::get(request.vocabulary + 1, b.getI32Type()));
    request.tables[op] = table;
    auto fill = [&] {
      row::clear(b, table);
      row::sweep(b, (getCapacity() + (kChunk - 1)) / kChunk, [&](Expr chunk) {
        enter(chunk * kChunk, table);
        return Exprs();
      });
      b.barrier();
      Expr strays = b.load(table, b.index(request.vocabulary));
      return Exprs{require(ok, kernel::equal(strays, 0),
                           SPEC_REQUEST_TOKEN_OUT_OF_RANGE)};
    };
    return b.ifElse(buildIsRead(), [&] { return row::task(b, fill); }, {ok})[0];
  }

  /// Returns the first `length` entries for the history of `row`.
  Expr buildEntries(Expr row, int64_t length) {
    Expr isRead = buildIsRead();
    Expr table = b.make<row::LoadOp>(
        RankedTensorType::get(request.vocabulary, b.getI32Type()),
        request.tables.at(op), ValueRange{b.index(0)}, isRead,
        /*clamped=*/false);
    Expr entries = row::resize(table, length);
    return request.tree
               ? request.tree->countPath(entries, select(isRead, row, 0))
               : entries;
  }

private:
  static constexpr int64_t kChunk = 128;

  Expr getCapacity() { return request.getSize(op.getTokens(), 1); }

  Expr getPromptLength() {
    return op.getPromptLens() ? request.read(op.getPromptLens()).toIndex()
                              : b.index(0);
  }

  Expr buildIsRead() {
    Expr isRead = b.boolean(false);
    for (Operation *user : op->getUsers())
      isRead =
          isRead |
          kernel::logicalNot(
              cast<ProcessorLoweringInterface>(user).buildIsNeutral(request));
    return isRead;
  }

  /// Adds one chunk of the history to the table.
  void enter(Expr start, Expr table) {
    Expr places = row::iota(start, kChunk);
    Expr tokens = row::map(places, [&](Expr place) {
      auto read = [&] {
        Expr token = request.readAt(op.getTokens(), place.toIndex());
        Expr isInRange = kernel::isWithin(token, -1, request.vocabulary - 1);
        return select(isInRange, token.toI32(), request.vocabulary);
      };
      return kernel::branch(place.toIndex() < getCapacity(), read, b.i32(-1));
    });
    Expr isToken = tokens >= 0, isOutput = places >= getPromptLength().toI32();
    row::scatter(row::Update::Add, 1, table, tokens, isToken & isOutput);
    if (op.getPromptLens())
      row::scatter(row::Update::Or, kInPrompt, table, tokens,
                   isToken & kernel::logicalNot(isOutput));
  }

  kernel::Builder &b;
  Request &request;
  HistoryOp op;
};

/// The base of a penalty, whose `apply` gets the logits and the table's
/// entries.
template <typename Derived, typename OpTy>
struct PenaltyLowering : ParameterLowering<Derived, OpTy> {
  Expr buildIsValid(Operation *op, Request &request) const {
    Expr isInRange =
        ParameterLowering<Derived, OpTy>::buildIsValid(op, request);
    return isInRange & History(request, op).buildIsValid();
  }

  Expr buildTables(Operation *op, Request &request) const {
    return History(request, op).buildTable();
  }

  Logits buildRow(Operation *op, Request &request, const Logits &logits,
                  Expr row, Expr) const {
    Expr entries = History(request, op).buildEntries(row, logits.getLength());
    return logits.withNewOrder(
        Derived::apply(logits.values, entries, this->read(op, request)));
  }
};

struct RepetitionLowering
    : PenaltyLowering<RepetitionLowering, RepetitionPenaltyOp> {
  static Expr apply(Expr logits, Expr entries, Expr penalty) {
    // A true quotient keeps greedy output equal to that of other engines.
    Expr lowered = select(logits > 0.0, logits / penalty, logits * penalty);
    return select(entries > 0, lowered, logits);
  }
};

struct FrequencyLowering
    : PenaltyLowering<FrequencyLowering, FrequencyPenaltyOp> {
  static Expr apply(Expr logits, Expr entries, Expr penalty) {
    return logits - (entries & (kInPrompt - 1)).toF32() * penalty;
  }
};

struct PresenceLowering : PenaltyLowering<PresenceLowering, PresencePenaltyOp> {
  static Expr apply(Expr logits, Expr entries, Expr penalty) {
    return logits - select((entries & (kInPrompt - 1)) > 0, penalty, 0.0);
  }
};
} // namespace

static const Attachment<RepetitionPenaltyOp, RepetitionLowering>
    kRepetitionLowering;
static const Attachment<FrequencyPenaltyOp, FrequencyLowering>
    kFrequencyLowering;
static const Attachment<PresencePenaltyOp, PresenceLowering> kPresenceLowering;
