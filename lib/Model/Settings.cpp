//===- Settings.cpp - Reads what a pass needs besides sizes ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Settings.h"

#include <cmath>

using namespace llvm;
using namespace mlir::spec;
using namespace mlir::spec::model;

namespace {
/// Reads the fields that only some families heed.
struct Options {
  std::optional<double> findNumber(StringRef field) const {
    return family.reads(field) ? config.findPositive(field) : std::nullopt;
  }
  bool isSet(StringRef field, bool otherwise = false) const {
    return family.reads(field) ? config.findFlag(field).value_or(otherwise)
                               : otherwise;
  }

  const Fields &config;
  const Family &family;
};
} // namespace

bool model::hasRotary(const Fields &config, int64_t layer) {
  std::vector<double> listed = config.getNumbers({"no_rope_layers"});
  // Despite its name, the list has a 1 for a layer with a rotary embedding.
  if (layer < static_cast<int64_t>(listed.size()))
    return listed[layer] != 0;
  return (layer + 1) % config.getInteger({"no_rope_layer_interval"}) != 0;
}

/// The frequencies are an argument of the pass, so only their number matters.
static int64_t countPairs(const Options &options, int64_t size, int64_t layer) {
  const auto &[config, family] = options;
  if (family.has(LearnedPositions) ||
      (family.reads("no_rope_layers") && !hasRotary(config, layer)))
    return 0;
  constexpr StringRef kShare = "partial_rotary_factor";
  std::optional<double> share;
  if (auto rope = config.findObject({"rope_parameters", "rope_scaling"}))
    share = Options{*rope, family}.findNumber(kShare);
  share = share ? share : options.findNumber(kShare);
  return static_cast<int64_t>(size * std::min(share.value_or(1), 1.0)) / 2;
}

static std::optional<double> findScoreScale(const Options &options,
                                            int64_t size, int64_t layer) {
  if (options.family.has(Gemma4Layers))
    return 1;
  if (options.family.reads("attention_multiplier"))
    return options.findNumber("attention_multiplier").value_or(1);
  if (auto scalar = options.findNumber("query_pre_attn_scalar"))
    return 1 / std::sqrt(*scalar);
  bool bySize = options.isSet("scale_attn_weights", true);
  bool byLayer = options.isSet("scale_attn_by_inverse_layer_idx");
  if (bySize && !byLayer)
    return std::nullopt;
  return 1 / ((bySize ? std::sqrt(size) : 1) * (byLayer ? layer + 1 : 1));
}

void model::readSettings(Model &model, const Fields &config) {
  const Family &family = model.family;
  Options options{config, family};
  for (auto [index, layer] : enumerate(model.layers)) {
    if (std::optional<Attention> &own = layer.attention) {
      own->rotaryPairs = countPairs(options, own->keySize, index);
      own->scale = findScoreScale(options, own->keySize, index);
    }
  }

  Settings &settings = model.settings;
  settings.activation =
      config.findString(family.rename("hidden_act")).value_or("silu");
  // Gemma's first configs say this, and mean the approximation.
  if (model.type == "gemma" && settings.activation == "gelu")
    settings.activation = "gelu_pytorch_tanh";
  settings.epsilon =
      config.findPositive(family.rename("rms_norm_eps")).value_or(1e-6);
  settings.embeddingScale =
      options.findNumber("embedding_multiplier").value_or(1);
  settings.residualScale =
      options.findNumber("residual_multiplier").value_or(1);
  settings.logitDivisor = options.findNumber("logits_scaling").value_or(1);
  settings.scoreCap = options.findNumber("attn_logit_softcapping");
  settings.logitCap = options.findNumber("final_logit_softcapping");
  settings.hasOutputBias =
      options.isSet("attention_bias") || family.has(AllBiases);
  settings.hasQkvBias = settings.hasOutputBias || family.has(QkvBiases);
  settings.hasMlpBias = options.isSet("mlp_bias") || family.has(AllBiases);
  settings.renormalizes = options.isSet("norm_topk_prob", true);
  // Gemma 3 has a flag, and Gemma 4 says which tokens it holds for.
  StringRef bothWays = "use_bidirectional_attention";
  settings.seesLaterTokens =
      config.findFlag({"is_causal"}) == false ||
      (family.has(Gemma4Layers) ? config.findString(bothWays) == "all"
                                : config.findFlag(bothWays) == true);
  if (family.has(ClampedExperts)) {
    settings.gateSlope = config.findPositive({"swiglu_alpha"}).value_or(1.702);
    settings.gateLimit = config.findPositive({"swiglu_limit"}).value_or(7);
  }
}

void model::readWrapperSettings(Model &model, const Fields &wrapper,
                                const Fields &text) {
  Settings &settings = model.settings;
  // A wrapper applies the head itself, and only Gemma 4's caps the logits.
  settings.logitDivisor = 1;
  if (model.wrapperType != "gemma4")
    return settings.logitCap.reset();
  for (auto [field, usual] :
       {std::pair<StringRef, int64_t>{"image_token_id", 258880},
        {"audio_token_id", 258881},
        {"video_token_id", 258884}})
    settings.placeholders.push_back(
        wrapper.findInteger(field, 0).value_or(usual));
  settings.padding = text.findInteger({"pad_token_id"}, 0).value_or(0);
}
