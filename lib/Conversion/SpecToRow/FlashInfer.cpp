//===- FlashInfer.cpp - FlashInfer's chain --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Sampling.h"
#include "spec/Conversion/SpecToKernel/LoweringInterfaces.h"
#include "spec/Dialect/Row/Utils/Builder.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::select;

/// Odd, so that the requests of one seed get distinct seeds, and large, so that
/// those are far from the requests of the next.
static constexpr int64_t kRequestSeedStride = 0x2545F4914F6CDD1D;

namespace {
/// What the tests of the drafts so far have given.
struct Tally {
  Expr emitted, accepted;
  /// Whether the first draft to fail was a token.
  Expr wasRejected;
  Expr status;

  auto tie() { return std::tie(emitted, accepted, wasRejected, status); }
};
} // namespace

static Tally testDrafts(Request &request, FlashInferChainOp op, Noise &noise) {
  kernel::Builder &b = request.getBuilder();
  Tally start{b.index(0), b.index(0), b.boolean(false), b.i32(SPEC_REQUEST_OK)};
  auto test = [&](Expr i, const Exprs &state) {
    Tally tally = kernel::unpack(start, state);
    Expr token = request.readAt(op.getDraftTokenIds(), i).toIndex();
    Expr isToken =
        kernel::isWithin(token, 0, getVocabulary(op.getTargetProbs()) - 1);
    auto compare = [&] {
      Expr u = row::uniform(b.i32(0), noise.getKey(kAcceptTest, i.toI32()));
      Expr bar = u * request.readAt(op.getDraftProbs(), {i, token}).toF32();
      return bar < request.readAt(op.getTargetProbs(), {i, token}).toF32();
    };
    Expr passes = kernel::branch(isToken, compare, b.boolean(false));
    Expr isNext = kernel::equal(tally.emitted, i);
    return kernel::pack(Tally{
        select(isNext & passes, i + 1, tally.emitted),
        select(passes, tally.accepted + 1, tally.accepted),
        select(isNext, isToken & kernel::logicalNot(passes), tally.wasRejected),
        require(tally.status, isToken | kernel::equal(token, -1),
                SPEC_REQUEST_TOKEN_OUT_OF_RANGE)});
  };
  return kernel::unpack(start,
                        b.repeat(request.getSize(op.getDraftTokenIds(), 1),
                                 kernel::pack(start), test));
}

static Choice drawFinalToken(Request &request, FlashInferChainOp op,
                             const Tally &tally, const row::NoiseKey &key) {
  kernel::Builder &b = request.getBuilder();
  auto readLaw = [&](Value probs) {
    return request.readRow(probs, tally.emitted).toF32();
  };
  // As in FlashInfer, a NaN in either law leaves its token no residual.
  Expr p = kernel::max(readLaw(op.getTargetProbs()), 0.0);
  Expr token = kernel::branch(
      tally.wasRejected,
      [&] {
        return chooseFromResidual(p - readLaw(op.getDraftProbs()), p, key);
      },
      [&] {
        return b.make<row::DrawOp>(p, key.seed, key.position, key.stream);
      });
  token = kernel::minUnsigned(token, kernel::getLength(p) - 1);
  Expr hasMass = row::extract(p, token.toIndex()) > 0.0;
  return {select(hasMass, token, 0),
          require(tally.status, hasMass, SPEC_REQUEST_NO_ALLOWED_TOKEN)};
}

static void addToTotal(Request &request, Value total, Expr count) {
  if (!total)
    return;
  Expr before = request.read(total);
  // Every lane reads the total before any writes it.
  request.getBuilder().barrier();
  request.write(total, before + count.to(before.getType()));
}

static void lowerFlashInferChain(Request &request, FlashInferChainOp op) {
  kernel::Builder &b = request.getBuilder();
  Expr seed = request.read(op.getSeed()).toI64();
  Noise noise(seed + request.getIndex().toI64() * kRequestSeedStride,
              request.read(op.getOffset()));
  Tally tally = testDrafts(request, op, noise);
  Choice last = drawFinalToken(request, op, tally,
                               noise.getKey(kEmit, tally.emitted.toI32()));

  b.forEach(request.getSize(op.getTargetProbs(), 1), [&](Expr i) {
    Expr token = kernel::branch(
        i < tally.emitted,
        [&] { return request.readAt(op.getDraftTokenIds(), i).toI32(); },
        select(kernel::equal(i, tally.emitted), last.token, -1));
    request.write(op.getTokens(), token, i);
  });
  request.write(op.getAccepted(), tally.accepted);
  request.write(op.getEmitted(), tally.emitted);
  request.write(op.getStatus(), last.status);
  addToTotal(request, op.getAcceptedTotal(), tally.accepted);
  addToTotal(request, op.getEmittedTotal(), tally.emitted);
}

static const LowersToRows<FlashInferChainOp, lowerFlashInferChain>
    kFlashInferChainLowering;
