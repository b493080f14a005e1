//===- FeedForward.cpp - MLPs, and mixtures of experts --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "LayerFunction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::model;

Value LayerFunction::feedForward(Value x, Value stream) {
  Value dense =
      layer.mlpSize ? applyMlp(x, "mlp", "mlp", layer.mlpSize) : Value();
  if (!layer.experts)
    return dense;
  if (has(Gemma4Layers))
    return applyGemmaMixture(dense, stream);
  Value scores = score(
      x, {"router", "mlp.gate", layer.experts->count, has(ClampedExperts)});
  Value routed = applyExperts(x, "mlp.experts", scores);
  return layer.experts->sharedSize ? addSharedExpert(routed, x) : routed;
}

Value LayerFunction::applyMlp(Value x, StringRef name, StringRef module,
                              int64_t size) {
  auto apply = [&](Value input, StringRef suffix, StringRef child,
                   int64_t outputs, std::optional<Activation> own = {},
                   StringRef up = {}) {
    return project(input,
                   {(name + suffix).str(), (module + child).str(), outputs,
                    model.settings.hasMlpBias},
                   own, up);
  };
  Value h;
  if (has(PlainMlp)) {
    h = apply(x, "_in", ".up_proj", size, activation);
  } else if (has(JoinedGate)) {
    Value both = apply(x, "_in", ".gate_up_proj", 2 * size);
    h = map(
        {slice(both, 0, size), slice(both, size, size)},
        [&](const Exprs &in) { return activate(activation, in[0]) * in[1]; });
  } else {
    h = apply(x, "_in", ".gate_proj", size, activation,
              (module + ".up_proj").str());
  }
  return apply(h, "_out", ".down_proj", model.hiddenSize);
}

Value LayerFunction::applyMatrices(Value x, Value chosen, StringRef module,
                                   StringRef name, int64_t outputs,
                                   bool isGated) {
  const Experts &experts = *layer.experts;
  int64_t matrices = isGated ? 2 : 1;
  int64_t each = matrices * llvm::alignTo(outputs, Packing::kPanelOutputs);
  Argument weights =
      describe("experts_" + name, Role::Experts,
               getPacked(experts.count * each, getWidth(x), options.format),
               module, name);
  weights.numMatrices = matrices;
  weights.isTransposed = has(ClampedExperts);
  Value packed = take(weights), bias;
  if (has(ClampedExperts))
    bias = takeValues(module, (name + "_bias").str(), {experts.count, outputs},
                      options.element);
  auto op = GroupedLinearOp::create(
      b, getRows({experts.active, outputs}), x, packed, chosen, bias,
      /*activation=*/nullptr, isGated, /*rows=*/nullptr);
  if (isGated)
    op.setActivation(activation);
  return op;
}

Value LayerFunction::applyExperts(Value x, StringRef module, Value scores,
                                  Value scales) {
  const Experts &experts = *layer.experts;
  const Settings &settings = model.settings;
  auto route = RouteOp::create(b, getRows(experts.active, b.getI32Type()),
                               getRows(experts.active, b.getF32Type()), scores,
                               scales, settings.renormalizes);
  bool isClamped = has(ClampedExperts);
  Value h = applyMatrices(x, route.getExperts(), module, "gate_up_proj",
                          experts.size * (isClamped ? 2 : 1), !isClamped);
  if (isClamped) {
    auto gate = [&](const Exprs &in) {
      kernel::Builder &inner = in[0].getBuilder();
      Expr limit = inner.f32(settings.gateLimit);
      Expr z = inner.make<arith::MinimumFOp>(in[0], limit);
      Expr up = inner.make<arith::MinimumFOp>(in[1], limit);
      up = inner.make<arith::MaximumFOp>(up, inner.f32(-settings.gateLimit));
      Expr open = sigmoid(z * settings.gateSlope) * z;
      return (up + 1.0) * open;
    };
    // The gate's outputs and up's take turns.
    h = map({slice(h, 0, experts.size, 2), slice(h, 1, experts.size, 2)}, gate);
  }
  h = applyMatrices(h, route.getExperts(), module, "down_proj",
                    model.hiddenSize,
                    /*isGated=*/false);
  return CombineOp::create(b, getRows(model.hiddenSize), h, route.getWeights());
}

Value LayerFunction::addSharedExpert(Value routed, Value x) {
  Value shared =
      applyMlp(x, "shared", "mlp.shared_expert", layer.experts->sharedSize);
  Value gate = join(score(x, {"shared_gate", "mlp.shared_expert_gate", 1}));
  return map({routed, shared, gate},
             [](const Exprs &in) { return sigmoid(in[2]) * in[1] + in[0]; });
}

Value LayerFunction::applyGemmaMixture(Value dense, Value stream) {
  int64_t count = layer.experts->count, size = model.hiddenSize;
  dense = normalize(dense, "post_feedforward_layernorm_1");
  Value scaled = map(
      {normalize(stream, {}),
       takeValues("router", "scale", size, b.getF32Type())},
      [&](const Exprs &in) { return in[0] * in[1] * (1 / std::sqrt(size)); });
  Value scores = score(scaled, {"router", "router.proj", count});
  Value scales =
      takeValues("router", "per_expert_scale", count, b.getF32Type());
  Value routed = applyExperts(normalize(stream, "pre_feedforward_layernorm_2"),
                              "experts", scores, scales);
  return arith::AddFOp::create(
      b, dense, normalize(routed, "post_feedforward_layernorm_2"));
}
