//===- LayerFunction.cpp - The function of one kind of layer --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "LayerFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::spec;
using namespace mlir::spec::model;

static std::string nameLayer(const Layer &layer) {
  std::string name = layer.deltaNet            ? "recurrent"
                     : layer.attention->window ? "sliding"
                                               : "full";
  return name + (layer.experts ? "_mixture_layer" : "_layer");
}

LayerFunction::LayerFunction(ModuleOp module, const Model &model,
                             const ImportOptions &options, const Layer &layer,
                             Layout layout)
    : Function(module, nameLayer(layer), model, options, /*isLayer=*/true),
      layer(layer), layout(layout),
      activation(*findActivation(model.settings.activation)) {}

func::FuncOp LayerFunction::build() {
  bool normsOutputs = has(OutputNorms);
  bool normsInputs = has(InputNorms) || !normsOutputs;
  Value x = takeStep("x", getRows(model.hiddenSize));

  Value h = normsInputs ? normalize(x, "input_layernorm") : x;
  h = layer.deltaNet ? recur(h) : attend(h);
  if (normsOutputs)
    h = normalize(h, "post_attention_layernorm");
  h = x = addResidual(x, h);

  if (normsInputs)
    h = normalize(x, normsOutputs ? "pre_feedforward_layernorm"
                                  : "post_attention_layernorm");
  h = feedForward(h, x);
  if (normsOutputs)
    h = normalize(h, "post_feedforward_layernorm");
  x = addResidual(x, h);

  if (model.layerInputSize)
    x = addLayerInput(x);
  if (has(Gemma4Layers))
    x = map(
        {x, takeValues("", "layer_scalar", model.hiddenSize, b.getF32Type())},
        [](const Exprs &in) { return in[0] * in[1]; });
  return finish(x);
}

Value LayerFunction::addResidual(Value x, Value change) {
  return arith::AddFOp::create(b, x,
                               multiply(change, model.settings.residualScale));
}

Value LayerFunction::addLayerInput(Value x) {
  int64_t size = model.layerInputSize;
  Value gates =
      project(x, {"input_gate", "per_layer_input_gate", size}, activation);
  Value h =
      arith::MulFOp::create(b, gates, takeStep("layer_input", getRows(size)));
  h = project(h, {"input_out", "per_layer_projection", model.hiddenSize});
  return addResidual(x, normalize(h, "post_per_layer_input_norm"));
}
