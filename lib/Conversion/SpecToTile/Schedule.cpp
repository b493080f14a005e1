//===- Schedule.cpp - Shares a step's drafts between sequences ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// One job does it all, since each phase needs the whole of the one before.
//
// A slot's *key* is an i64 that orders it as its rank does. The high half is
// the bits of its survival plus one, or 0 past its sequence's limit. The low
// half is the complement of its number, so no two keys are equal.

#include "Runs.h"
#include "Shares.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "spec/Dialect/Tile/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

/// Sums of survivals are integers, so their order does not matter.
static constexpr double kUnitsPerToken = 0x1p32;

static Exprs add(const Exprs &a, const Exprs &b) { return {a[0] + b[0]}; }

namespace {
struct Sequence {
  Expr index, hasRows, limit, status;
};

/// The slots that a step verifies: the top `ranks`, less those past `depth`.
struct Selection {
  Expr ranks, depth;
};

class Scheduler {
public:
  Scheduler(Request &request, ScheduleOp op)
      : b(request.getBuilder()), request(request), op(op),
        batch(request.getSize(op.getConfidences(), 0).toI32()),
        drafts(request.getSize(op.getConfidences(), 1).toI32()),
        slots(batch * drafts),
        lastBudget(kernel::minUnsigned(request.getSize(op.getStepCost(), 0) - 1,
                                       slots.toIndex())
                       .toI32()),
        draftCost(op.getDraftCost() ? request.read(op.getDraftCost())
                                    : b.f32(0)) {}

  void run() {
    // The op's one request is number 0.
    Expr budget =
        op.getBudget() ? request.read(op.getBudget()).toI64() : Expr();
    sharedStatus = checkShared(budget);
    Expr sequences = writeKeys();
    Expr sorted = sort();
    Exprs best = findBest(sorted, sequences);
    request.write(op.getBest(), best[Drafts]);
    if (budget)
      handOut(sorted,
              {kernel::clamp(budget, 0, slots.toI64()).toI32(), drafts});
    else
      handOut(sorted, {best[Ranks], best[Depth]});
  }

private:
  /// The fields of a candidate for the best step.
  enum Candidate : uint8_t { Rate, Drafts, Ranks, Depth, NumFields };
  /// The fields of a set of slots. Its tokens are expected ones, in units.
  enum Admitted : uint8_t { Tokens, Deepest, Count };

  Expr read(Value tensor, ArrayRef<Expr> indices) {
    return b.load(request.getBuffer(tensor), kernel::toIndices(indices));
  }
  Expr readKey(Expr list, Expr index) {
    return b.load(request.temporary, kernel::toIndices({list, index}));
  }
  Expr toF64(Expr value) { return value.to(b.getF64Type()); }

  Expr checkShared(Expr budget) {
    Expr holds = logicalNot(tile::any(lastBudget + 1, [&](Expr k) {
      return logicalNot(read(op.getStepCost(), k) > 0.0);
    }));
    holds = holds & kernel::isWithin(draftCost, 0.0, FLT_MAX);
    return require(b.i32(SPEC_REQUEST_OK),
                   budget ? holds & (budget >= 0) : holds,
                   SPEC_REQUEST_INVALID_PARAMETER);
  }

  Sequence readSequence(Expr index) {
    Expr limit = drafts;
    if (op.getLimits())
      limit =
          kernel::clamp(read(op.getLimits(), index).toI64(), -1, drafts.toI64())
              .toI32();
    Expr status =
        b.repeat(limit, {sharedStatus}, [&](Expr j, const Exprs &now) {
          Expr confidence = read(op.getConfidences(), {index, j}).toF32();
          return Exprs{require(now[0], kernel::isWithin(confidence, 0.0, 1.0),
                               SPEC_REQUEST_INVALID_PARAMETER)};
        })[0];
    Expr hasRows = limit >= 0;
    return {index, hasRows, select(hasRows & isOk(status), limit, 0),
            select(hasRows, status, SPEC_REQUEST_OK)};
  }

  /// Threads `state` through the keys of a sequence's first `count` slots.
  Expr foldKeys(const Sequence &sequence, Expr count, Expr state,
                function_ref<Expr(Expr slot, Expr key, Expr state)> step) {
    return b.repeat(count, {b.f32(1), state}, [&](Expr j, const Exprs &now) {
      Expr exists = j < sequence.limit, slot = sequence.index * drafts + j;
      Expr survival = kernel::branch(
          exists,
          [&] {
            return now[0] *
                   read(op.getConfidences(), {sequence.index, j}).toF32();
          },
          now[0]);
      // The mask makes -0 a 0.
      Expr high =
          select(exists, (survival.bitcast(b.getI32Type()) & INT32_MAX) + 1, 0);
      Expr key = high.toI64() << 32 | (UINT32_MAX - slot.toI64());
      return Exprs{survival, step(slot, key, now[1])};
    })[1];
  }

  /// Fills list 0, and returns how many sequences have rows.
  Expr writeKeys() {
    auto write = [&](Expr index, const Exprs &count) {
      Sequence sequence = readSequence(index);
      writeElement(request, op.getStatus(), sequence.status, index);
      foldKeys(sequence, drafts, count[0], [&](Expr slot, Expr key, Expr same) {
        storeElement(key, request.temporary, {b.i32(0), slot});
        return same;
      });
      return Exprs{count[0] + select(sequence.hasRows, b.i32(1), 0)};
    };
    Exprs none{b.i32(0)};
    return foldShares(
               batch, [&](Expr) { return none; }, write)
        .joinAll(none, add)[0];
  }

  /// Counts the keys above `key` among `count` descending ones.
  Expr countAbove(Expr key, Expr list, Expr first, Expr count) {
    Exprs range = b.loop(
        {b.i32(0), count}, [](const Exprs &now) { return now[0] < now[1]; },
        [&](const Exprs &now) {
          Expr middle = (now[0] + now[1]) >> 1;
          Expr isAbove = readKey(list, first + middle) > key;
          return Exprs{select(isAbove, middle + 1, now[0]),
                       select(isAbove, now[1], middle)};
        });
    return range[0];
  }

  /// A sequence's keys descend already. Each round merges pairs of such runs,
  /// with every key finding its own place. Returns the list that ends up
  /// sorted.
  Expr sort() {
    auto mergePairs = [&](const Exprs &now) {
      Expr length = now[0], list = now[1];
      tile::threads(slots, [&](Expr index) {
        auto [run, place] = kernel::divide(index, length);
        Expr other = (run ^ 1) * length, key = readKey(list, index);
        place = place + countAbove(key, list, other,
                                   kernel::clamp(slots - other, 0, length));
        storeElement(key, request.temporary,
                     {list ^ 1, (run & -2) * length + place});
      });
      b.barrier();
      return Exprs{length * 2, list ^ 1};
    };
    return b.loop(
        {drafts, b.i32(0)}, [&](const Exprs &now) { return now[0] < slots; },
        mergePairs)[1];
  }

  /// Adds a slot, if it exists and is no deeper than `cap`.
  Exprs admit(Expr key, Expr cap, const Exprs &before) {
    Expr high = (key >> 32).toI32();
    Expr units = b.make<arith::FPToSIOp>(
        b.getI64Type(),
        kernel::max(high - 1, 0).bitcast(b.getF32Type()) * kUnitsPerToken);
    Expr depth = kernel::divide(key.toI32() ^ -1, drafts).remainder + 1;
    Expr counts = (high > 0) & (depth <= cap);
    return {before[Tokens] + select(counts, units, 0),
            kernel::max(before[Deepest], select(counts, depth, 0)),
            before[Count] + select(counts, b.i32(1), 0)};
  }

  Expr getRate(const Exprs &admitted) {
    Expr k = kernel::minUnsigned(admitted[Count], lastBudget);
    Expr time = toF64(read(op.getStepCost(), k)) +
                toF64(draftCost) * toF64(admitted[Deepest]);
    return select(admitted[Count] <= lastBudget, toF64(admitted[Tokens]) / time,
                  0.0);
  }

  static Exprs better(const Exprs &earlier, const Exprs &later) {
    Expr wins = later[Rate] > earlier[Rate];
    Exprs winner;
    for (unsigned field = 0; field < NumFields; ++field)
      winner.push_back(select(wins, later[field], earlier[field]));
    return winner;
  }

  /// Tries each prefix of the slots that are no deeper than `cap`.
  Exprs improve(const Exprs &best, Expr list, Expr cap, const Exprs &roots) {
    Exprs nothing{b.i32(0).toI64(), b.i32(0), b.i32(0)};
    Partials totals = foldShares(
        slots, [&](Expr) { return nothing; },
        [&](Expr i, const Exprs &now) {
          return admit(readKey(list, i), cap, now);
        });
    auto unite = [](const Exprs &a, const Exprs &b) {
      return Exprs{a[Tokens] + b[Tokens], kernel::max(a[Deepest], b[Deepest]),
                   a[Count] + b[Count]};
    };

    // A state is the best candidate, then what has been admitted.
    auto start = [&](Expr share) {
      Exprs state = best;
      state.append(totals.joinBefore(share, roots, unite));
      return state;
    };
    auto step = [&](Expr i, const Exprs &now) {
      Exprs admitted = admit(readKey(list, i), cap,
                             Exprs(now.begin() + NumFields, now.end()));
      Exprs state =
          better(now, {getRate(admitted), admitted[Count], i + 1, cap});
      state.append(admitted);
      return state;
    };
    return foldShares(slots, start, step).joinAll(best, better);
  }

  Exprs findBest(Expr list, Expr sequences) {
    Exprs roots{sequences.toI64() << 32, b.i32(0), b.i32(0)};
    Exprs plain{getRate(roots), b.i32(0), b.i32(0), drafts};
    if (op.getBudget() || !op.getDraftCost())
      return improve(plain, list, drafts, roots);
    // A lower cap can only win by saving passes of the drafter.
    return b.repeat(select(draftCost > 0.0, drafts, 1), plain,
                    [&](Expr cut, const Exprs &best) {
                      return improve(best, list, drafts - cut, roots);
                    });
  }

  void handOut(Expr list, const Selection &chosen) {
    Expr cutoff = kernel::branch(
        chosen.ranks > 0, [&] { return readKey(list, chosen.ranks - 1); },
        b.constant(b.getI64Type(), INT64_MAX));
    auto countRows = [&](Expr index) {
      Sequence sequence = readSequence(index);
      return foldKeys(sequence,
                      kernel::minUnsigned(sequence.limit, chosen.depth),
                      select(sequence.hasRows, b.i32(1), 0),
                      [&](Expr, Expr key, Expr rows) {
                        return select(key >= cutoff, rows + 1, rows);
                      });
    };
    Exprs none{b.i32(0)};
    Partials totals = foldShares(
        batch, [&](Expr) { return none; },
        [&](Expr index, const Exprs &sum) {
          return Exprs{sum[0] + countRows(index)};
        });
    request.write(op.getRowOffsets(), none[0]);
    foldShares(
        batch, [&](Expr share) { return totals.joinBefore(share, none, add); },
        [&](Expr index, const Exprs &first) {
          Expr rows = countRows(index), end = first[0] + rows;
          writeElement(request, op.getDepths(), kernel::max(rows - 1, 0),
                       index);
          writeElement(request, op.getRowOffsets(), end, index + 1);
          return Exprs{end};
        });
  }

  kernel::Builder &b;
  Request &request;
  ScheduleOp op;
  Expr batch, drafts, slots;
  /// The greatest k that has both slots and a cost.
  Expr lastBudget;
  Expr draftCost;
  /// Of what all sequences have in common.
  Expr sharedStatus;
};
} // namespace

static void lowerSchedule(Request &request, ScheduleOp op, Tuner &) {
  runAsOneJob(request.getBuilder(), [&] { Scheduler(request, op).run(); });
}

static const LowersToTiles<ScheduleOp, lowerSchedule> kScheduleLowering;
