//===- Sampling.cpp - Choosing one token ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Sampling.h"

using namespace mlir;
using namespace mlir::spec;
using kernel::kInfinity;

Noise::Noise(Request &request, Value seeds, Value positions)
    : seed(request.read(seeds).toI64()),
      position(request.read(positions).toI64()) {}

row::NoiseKey Noise::getKey(Purpose purpose, kernel::Term slot,
                            kernel::Term ahead) {
  kernel::Builder &b = seed.getBuilder();
  Expr stream = b.constant(b.getI32Type(), slot) * kSlotStride + purpose;
  return {seed, position + ahead, stream};
}

Expr spec::getRowStatus(Expr peak) {
  Expr status = peak.getBuilder().i32(SPEC_REQUEST_OK);
  status = require(status, peak < kInfinity, SPEC_REQUEST_BAD_LOGITS);
  return require(status, peak > -kInfinity, SPEC_REQUEST_NO_ALLOWED_TOKEN);
}

Choice spec::chooseGreedily(Expr logits) {
  // As +inf, a NaN shows in the maximum.
  Expr values = kernel::select(logits < kInfinity, logits, kInfinity);
  Expr ids = row::iota(logits.getBuilder().i32(0), kernel::getLength(logits));
  auto [peak, token] = row::argMax(values, ids);
  return {token, getRowStatus(peak)};
}

Choice spec::chooseGreedily(ProcessedLogits &logits, Expr row) {
  if (!logits.hasOnlyMaxima())
    return chooseGreedily(logits.buildRow(row, logits.filterForArgMax(row)));
  auto [maxima, tokens] = logits.readMaxima(row);
  auto [peak, token] = row::argMax(maxima, tokens);
  return {token, getRowStatus(peak)};
}

Choice spec::chooseAtRandom(Expr logits, const row::NoiseKey &key) {
  kernel::Builder &b = logits.getBuilder();
  auto sample =
      row::SampleOp::create(b, logits, key.seed, key.position, key.stream);
  return {b.wrap(sample.getToken()), getRowStatus(b.wrap(sample.getPeak()))};
}

Expr spec::chooseFromResidual(Expr residual, Expr p, const row::NoiseKey &key) {
  // These weights are the residual to within 2^-40, and p where it has no mass,
  // so the fallback needs no sweep of its own.
  constexpr double kScale = 0x1p40;
  return p.getBuilder().make<row::DrawOp>(kernel::max(residual * kScale, p),
                                          key.seed, key.position, key.stream);
}

Expr spec::getLogprob(Expr logit, const Summary &summary) {
  Expr gap = logit - summary.peak;
  return gap - kernel::log(summary.sum);
}
