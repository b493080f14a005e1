//===- VLLM.cpp - vLLM's chains -------------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Rules.h"
#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"
#include "spec/Dialect/Row/Utils/Builder.h"
#include "spec/Support/Limits.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

namespace {
/// A row's token, and whether that is the next draft.
struct Emission {
  Expr token, passes;
  auto tie() { return std::tie(token, passes); }
};
} // namespace

/// Whether a request has failed on a row's values, and not on an index.
static Expr hasBadRow(Expr status) {
  return kernel::equal(status, SPEC_REQUEST_BAD_LOGITS) |
         kernel::equal(status, SPEC_REQUEST_NO_ALLOWED_TOKEN) |
         kernel::equal(status, SPEC_REQUEST_BAD_DRAFT_LAW);
}

/// vLLM does not stop at a bad row, so neither can a drop-in. This goes on from
/// the row at which `verdict` failed, if it did. The sweeps of a loop take no
/// launch of their own, so sound requests pay nothing.
static Verdict goOnFromBadRow(const Verdict &verdict,
                              function_ref<Emission(Expr row)> visit) {
  struct Position {
    Expr row, token, goesOn;
    auto tie() { return std::tie(row, token, goesOn); }
  };
  Position last = kernel::iterate(
      Position{verdict.node, verdict.token, hasBadRow(verdict.status)},
      [](const Position &now) { return now.goesOn; },
      [&](const Position &now) {
        auto [token, passes] = visit(now.row);
        return Position{select(passes, now.row + 1, now.row), token, passes};
      });
  return {last.row, last.token, verdict.status};
}

static Expr listTokens(Expr logits) {
  return row::iota(logits.getBuilder().i32(0), kernel::getLength(logits));
}

/// The lowest token of the greatest logit that is no NaN, or 0 if none is above
/// -inf.
static Expr findBestNumber(Expr logits) {
  auto [peak, token] = row::argMax(logits, listTokens(logits));
  return select(peak > -kernel::kInfinity, token, 0);
}

/// Writes the drafts before `verdict.node`, the final token and the padding,
/// and returns how many tokens that is.
static Expr emitChain(Request &request, Value result, const Verdict &verdict,
                      function_ref<Expr(Expr i)> getDraft) {
  // An engine feeds the tokens back unchecked, so even a failure needs one.
  Expr isJudged = isOk(verdict.status) | hasBadRow(verdict.status);
  Expr depth = select(isJudged, verdict.node, 0);
  Expr last = select(isJudged, verdict.token, 0);
  request.getBuilder().forEach(request.getSize(result, 1), [&](Expr i) {
    Expr token = kernel::branch(
        i < depth, [&] { return getDraft(i).toI32(); },
        select(kernel::equal(i, depth), last, -1));
    request.write(result, token, i);
  });
  return depth + 1;
}

//===----------------------------------------------------------------------===//
// The second model runner
//===----------------------------------------------------------------------===//

/// Runs the rule of `trial`, and treats a bad row as vLLM does.
static Verdict judgeChain(Trial &trial, VLLMOp op, Expr isGreedy) {
  kernel::Builder &b = trial.b;
  return goOnFromBadRow(buildRule(trial), [&](Expr row) {
    Expr logits = trial.request.readRow(op.getTargetLogits(), row).toF32();
    Expr draft = kernel::branch(
        row + 1 < trial.tree.getLimit(),
        [&] { return trial.tree.getToken(row + 1).toI32(); }, b.i32(-1));
    auto draw = [&] {
      Expr rest = kernel::max(logits, -kernel::kInfinity);
      Expr ceiling = b.f32(FLT_MAX);
      // vLLM rejects a chosen draft here. It stays only as the last resort.
      if (!trial.draft)
        ceiling =
            select(kernel::equal(listTokens(logits), draft), -FLT_MAX, ceiling);
      Choice choice = chooseAtRandom(select(rest > ceiling, ceiling, rest),
                                     trial.getFinalKey(row));
      return select(isOk(choice.status), choice.token, 0);
    };
    Expr token =
        kernel::branch(isGreedy, [&] { return findBestNumber(logits); }, draw);
    return Emission{token, isGreedy & kernel::equal(token, draft)};
  });
}

/// Judges a request whose rows, slot and tokens are in range.
static Verdict judgeSlot(Request &request, VLLMOp op, DraftTree &tree,
                         Expr firstRow, Expr slot) {
  kernel::Builder &b = request.getBuilder();
  auto lookUp = [&](Value tensor) {
    return b.load(request.getBuffer(tensor), slot);
  };
  Expr temperature = lookUp(op.getTemperature());
  Expr isTargetGreedy = kernel::equal(temperature, 0.0);
  ProcessedLogits target(
      request,
      [&](Expr row) { return request.readRow(op.getTargetLogits(), row); },
      isTargetGreedy);
  Noise noise(lookUp(op.getSeed()),
              b.load(request.getBuffer(op.getPos()), firstRow));
  Trial trial(request, {Rule::Match}, tree, target, noise);
  Value cache = op.getDraftLogits();
  if (!cache)
    return judgeChain(trial, op, isTargetGreedy);

  Expr place = slot;
  if (op.getRowMapping())
    place = kernel::max(lookUp(op.getRowMapping()).toIndex(), 0);
  if (op.getDraftTemperature())
    temperature = lookUp(op.getDraftTemperature());
  Expr isGreedy = temperature < kMinTemperature;
  auto readDraft = [&, scale = 1.0 / temperature](Expr row) {
    // The kernel has the rows as bits.
    Expr own = request.readRowAt(cache, {place, row})
                   .bitcast(getElementTypeOrSelf(cache));
    Expr logits = row::resize(own.toF32() * scale, request.vocabulary);
    if (kernel::getLength(own) == request.vocabulary)
      return logits;
    Expr ids = row::iota(b.i32(0), request.vocabulary);
    return select(ids < kernel::getLength(own), logits, -kernel::kInfinity);
  };
  trial.draft.emplace(request, readDraft, isGreedy);
  trial.options.rule = op.getBlock() ? Rule::Traversal : Rule::Rejection;

  Expr isCached = (place < request.getSize(cache, 0)) &
                  (tree.getLimit() - 1 <= request.getSize(cache, 1));
  return kernel::branch(
      isCached | (tree.getLimit() <= 1),
      [&] { return judgeChain(trial, op, isTargetGreedy); },
      Verdict{b.index(0), b.i32(0), b.i32(SPEC_REQUEST_INVALID_PARAMETER)});
}

static void lowerVLLM(Request &request, VLLMOp op) {
  kernel::Builder &b = request.getBuilder();
  request.vocabulary = getVocabulary(op.getTargetLogits());
  PackedRows rows = request.locatePackedRows(
      op.getCuNumLogits(), request.read(op.getNumSpeculativeSteps()),
      request.getSize(op.getDraftSampled(), 0));
  DraftTree tree(request, op.getDraftSampled(),
                 TreeAttr::getChain(op.getContext(), *op.getVariantDepth()),
                 /*links=*/nullptr, select(isOk(rows.status), rows.count, 0));
  Expr slot = request.read(op.getIdxMapping()).toIndex();
  Expr isPadding = isOk(rows.status) & kernel::equal(rows.count, 0);
  Expr isSlot =
      kernel::isWithin(slot, 0, request.getSize(op.getTemperature(), 0) - 1);
  Expr status = require(tree.checkTokens(rows.status), isSlot | isPadding,
                        SPEC_REQUEST_INVALID_PARAMETER);

  Verdict verdict = kernel::branch(
      isOk(status) & kernel::logicalNot(isPadding),
      [&] { return judgeSlot(request, op, tree, rows.first, slot); },
      Verdict{b.index(0), b.i32(-1), status});
  Expr count = emitChain(request, op.getSampled(), verdict,
                         [&](Expr i) { return tree.getToken(i + 1); });
  request.write(op.getNumSampled(), select(isPadding, 0, count));
  request.write(op.getStatus(), verdict.status);
}

static const LowersToRows<VLLMOp, lowerVLLM> kVLLMLowering;

//===----------------------------------------------------------------------===//
// The first model runner
//===----------------------------------------------------------------------===//

namespace {
/// A chain with no row after its last draft, whose token is given instead.
class BonusChain {
public:
  BonusChain(Request &request, VLLMV1Op op)
      : b(request.getBuilder()), request(request), op(op),
        first(kernel::branch(
            request.getIndex() > 0,
            [&] {
              return request.read(op.getCuNumDraftTokens(), -1).toIndex();
            },
            b.index(0))),
        count(request.read(op.getCuNumDraftTokens()).toIndex() - first) {}

  void build() {
    Expr status = checkInputs();
    Verdict verdict = kernel::branch(
        isOk(status), [&] { return judge(); },
        Verdict{b.index(0), b.i32(0), status});
    emitChain(request, op.getTokens(), verdict,
              [&](Expr i) { return getDraft(i); });
    request.write(op.getStatus(), verdict.status);
  }

private:
  Expr getDraft(Expr i) {
    return b.load(request.getBuffer(op.getDraftTokenIds()), first + i)
        .toIndex();
  }
  Expr readRow(Value tensor, Expr i) {
    return request.readRowAt(tensor, first + i).toF32();
  }
  Expr getBonus() { return request.read(op.getBonusTokenIds()).toI32(); }

  Expr checkInputs() {
    Expr fits =
        (first >= 0) &
        kernel::isWithin(count, 0, request.read(op.getMaxSpecLen()).toIndex()) &
        (first <= request.getSize(op.getDraftTokenIds(), 0) - count);
    Expr status =
        require(b.i32(SPEC_REQUEST_OK), fits, SPEC_REQUEST_BAD_ROW_OFFSETS);
    auto check = [&](Expr i, const Exprs &state) {
      Expr isInRange = kernel::isWithin(
          getDraft(i), -1, getVocabulary(op.getTargetLogits()) - 1);
      return Exprs{
          require(state[0], isInRange, SPEC_REQUEST_TOKEN_OUT_OF_RANGE)};
    };
    return b.repeat(select(fits, count, 0), {status}, check)[0];
  }

  Verdict judge() {
    auto greedily = [&] {
      return goOnFromBadRow(
          match([](Expr logits, Expr) { return chooseGreedily(logits); }),
          [&](Expr i) { return matchAsTorchDoes(i); });
    };
    if (!op.getSeeds())
      return greedily();
    Noise noise(request.read(op.getSeeds()), b.index(0));
    auto atRandom = [&] {
      auto draw = [&](Expr logits, Expr i) {
        return chooseAtRandom(logits, noise.getKey(kEmit, i.toI32()));
      };
      Verdict verdict = op.getDraftProbs() ? reject(noise) : match(draw);
      // All of a bad row's softmax is NaN, from which vLLM recovers token 0.
      verdict.token = select(isOk(verdict.status), verdict.token, 0);
      return verdict;
    };
    if (!op.getTemperature())
      return atRandom();
    return kernel::branch(kernel::equal(request.read(op.getTemperature()), 0.0),
                          greedily, atRandom);
  }

  /// `visit(i)` says whether draft i passes, and gives a state. Returns the
  /// number that passed, and the last state.
  template <typename State, typename Visit>
  std::pair<Expr, State> walk(const State &blank, const Visit &visit) {
    struct Position {
      Expr passed;
      State state;
      auto tie() { return std::tie(passed, state); }
    };
    Position last =
        row::walk(count, *op.getVariantDepth(), Position{b.index(0), blank},
                  [&](Expr i, const Position &) {
                    std::pair<Expr, State> found = visit(i);
                    return std::pair(
                        select(found.first, i + 1, -1),
                        Position{select(found.first, i + 1, i), found.second});
                  });
    return {last.passed, last.state};
  }

  Verdict match(function_ref<Choice(Expr logits, Expr i)> choose) {
    auto [passed, last] =
        walk(Choice{b.i32(0), b.i32(SPEC_REQUEST_OK)}, [&](Expr i) {
          Choice choice = choose(readRow(op.getTargetLogits(), i), i);
          Expr matches = kernel::equal(choice.token.toIndex(), getDraft(i));
          return std::pair(matches & isOk(choice.status), choice);
        });
    return {passed, select(passed < count, last.token, getBonus()),
            last.status};
  }

  /// In `torch.argmax` a NaN beats every number.
  Emission matchAsTorchDoes(Expr i) {
    auto compare = [&] {
      Expr logits = readRow(op.getTargetLogits(), i);
      Expr numbers = select(logits > FLT_MAX, FLT_MAX, logits);
      Expr token = findBestNumber(
          select(logits <= kernel::kInfinity, numbers, kernel::kInfinity));
      return Emission{token, kernel::equal(token.toIndex(), getDraft(i))};
    };
    return kernel::branch(i < count, compare,
                          Emission{getBonus(), b.boolean(false)});
  }

  Verdict reject(Noise &noise) {
    auto readLaws = [&](Expr i, const Summary &summary) {
      Expr p = kernel::mass(readRow(op.getTargetLogits(), i), summary.peak);
      Expr q = kernel::max(readRow(op.getDraftProbs(), i), 0.0);
      return std::pair(p, q * summary.sum);
    };
    auto test = [&](Expr i) {
      Summary summary = Logits{readRow(op.getTargetLogits(), i),
                               {},
                               -kernel::kInfinity,
                               Summary::getUnknown(b)}
                            .summarize();
      auto compare = [&] {
        auto [p, q] = readLaws(i, summary);
        Expr token = getDraft(i), chance = row::extract(q, token);
        Expr u = row::uniform(b.i32(0), noise.getKey(kAcceptTest, i.toI32()));
        return (chance > 0.0) & (u * chance < row::extract(p, token));
      };
      Expr isTested = isOk(getRowStatus(summary.peak)) & (getDraft(i) >= 0);
      return std::pair(kernel::branch(isTested, compare, b.boolean(false)),
                       summary);
    };
    std::pair<Expr, Summary> end = walk(Summary{b.f32(0), b.f32(1)}, test);
    Expr passed = end.first, status = getRowStatus(end.second.peak);
    auto draw = [&] {
      auto [p, q] = readLaws(passed, end.second);
      return chooseFromResidual(p - q, p, noise.getKey(kEmit, passed.toI32()));
    };
    return {passed,
            kernel::branch((passed < count) & isOk(status), draw, getBonus()),
            status};
  }

  kernel::Builder &b;
  Request &request;
  VLLMV1Op op;
  Expr first, count;
};
} // namespace

static void lowerVLLMV1(Request &request, VLLMV1Op op) {
  BonusChain(request, op).build();
}

static const LowersToRows<VLLMV1Op, lowerVLLMV1> kVLLMV1Lowering;
