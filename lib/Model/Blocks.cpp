//===- Blocks.cpp - The sizes of a layer's parts --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Blocks.h"

#include <cmath>

using namespace llvm;
using namespace mlir::spec::model;

/// Into a mixer, the update of its cache, the mixer itself, and out of it.
static constexpr int64_t kMixerCalls = 4;
static constexpr int64_t kMlpCalls = 2;

static constexpr StringRef kMlpSize[] = {"intermediate_size", "n_inner",
                                         "ffn_dim", "ffn_hidden_size"};
static constexpr StringRef kExperts[] = {"num_experts", "num_local_experts",
                                         "n_routed_experts", "moe_num_experts"};

void BlockReader::add(Weights &weights, Role role, double count) const {
  weights.add(quantization.getFormat(role, layerIndex), count);
}

int64_t BlockReader::readKvHeads(int64_t heads) const {
  if (config.findFlag({"multi_query"}) == true &&
      config.findFlag({"new_decoder_architecture"}) != true)
    return 1;
  const StringRef names[] = {"num_key_value_heads", "num_kv_heads"};
  int64_t kvHeads = config.findInteger(names).value_or(heads);
  if (heads % kvHeads != 0)
    config.fail(names, "must divide the " + Twine(heads) +
                           " attention heads, but is " + Twine(kvHeads));
  return kvHeads;
}

bool BlockReader::sharesCache() const {
  return family.has(Gemma4Layers) &&
         layerIndex >=
             config.getInteger({"num_hidden_layers"}) -
                 config.findInteger({"num_kv_shared_layers"}, 0).value_or(0);
}

void BlockReader::adjustToLayer(Attention &attention, bool isSliding) const {
  bool joinsFullLayers = config.findFlag({"attention_k_eq_v"}) == true;
  attention.valuesAreKeys = joinsFullLayers && !isSliding;
  // The caller finds the layer that owns it.
  if (sharesCache())
    attention.cacheOwner = layerIndex;

  std::optional<int64_t> size, kvHeads;
  if (std::optional<Fields> all = config.findObject({"per_layer_config"})) {
    for (StringRef key : all->getNames()) {
      std::optional<Fields> own = all->findObject(key);
      if (int64_t index = 0;
          !own || key.getAsInteger(10, index) || index != layerIndex)
        continue;
      size = own->findInteger({"head_dim"});
      kvHeads = own->findInteger({"num_key_value_heads"});
    }
  } else if (!isSliding) {
    size = config.findInteger({"global_head_dim"});
    if (joinsFullLayers)
      kvHeads = config.findInteger({"num_global_key_value_heads"});
  }
  attention.keySize = attention.valueSize = size.value_or(attention.keySize);
  attention.kvHeads = kvHeads.value_or(attention.kvHeads);
}

void BlockReader::addAttention(Layer &layer, bool isSliding) const {
  layer.calls += kMixerCalls;
  const StringRef names[] = {"num_attention_heads", "n_head", "n_heads"};
  int64_t heads = config.getInteger(names);
  if (config.has({"kv_lora_rank"}))
    return addLatentAttention(layer, heads);
  if (config.has({"o_lora_rank"}))
    return addLowRankAttention(layer, heads);

  if (heads > hidden)
    config.fail(names, "is more than the hidden size");
  int64_t size = config.findInteger({"head_dim", "attention_head_dim"})
                     .value_or(hidden / heads);
  Attention attention{heads, readKvHeads(heads), size, size};
  if (family.has(Gemma4Layers))
    adjustToLayer(attention, isSliding);
  attention.cached = 2 * attention.kvHeads * attention.keySize;
  double queries = heads * attention.keySize;
  double keys = attention.cacheOwner      ? 0
                : attention.valuesAreKeys ? attention.cached / 2
                                          : attention.cached;
  add(layer.weights, Role::AttentionIn,
      hidden * ((family.has(GatedAttention) ? 2 : 1) * queries + keys));
  add(layer.weights, Role::AttentionOut, queries * hidden);
  layer.attention = attention;
}

/// Decoding absorbs the keys' and values' matrices into the queries and the
/// output, so that every head attends to the one compressed row.
void BlockReader::addLatentAttention(Layer &layer, int64_t heads) const {
  int64_t rank = config.getInteger({"kv_lora_rank"});
  int64_t rotary = config.getInteger({"qk_rope_head_dim"}, 0);
  double plain = config.getInteger({"qk_nope_head_dim"});
  double value = config.getInteger({"v_head_dim"});
  double queries = heads * (plain + rotary);
  int64_t queryRank = config.findInteger({"q_lora_rank"}, 0).value_or(0);
  add(layer.weights, Role::AttentionIn,
      (queryRank ? queryRank * (hidden + queries) : hidden * queries) +
          hidden * (rank + rotary) + rank * heads * (plain + value));
  add(layer.weights, Role::AttentionOut, heads * value * hidden);
  layer.attention = {heads, 1, rank + rotary, rank, rank + rotary};
}

/// DeepSeek-V4 factors the matrices of its queries and its output, and one head
/// is both key and value.
void BlockReader::addLowRankAttention(Layer &layer, int64_t heads) const {
  int64_t size = config.getInteger({"head_dim"});
  double queries = heads * size;
  add(layer.weights, Role::AttentionIn,
      config.getInteger({"q_lora_rank"}) * (hidden + queries) + hidden * size);
  add(layer.weights, Role::AttentionOut,
      config.getInteger({"o_lora_rank"}) *
          (queries + config.getInteger({"o_groups"}) * hidden));
  layer.attention = {heads, 1, size, size, size};
}

void BlockReader::addRecurrence(Layer &layer) const {
  layer.calls += kMixerCalls;
  if (family.has(GatedAttention) || config.has({"linear_num_value_heads"}))
    addGatedDelta(layer);
  else
    addMamba(layer);
}

void BlockReader::addGatedDelta(Layer &layer) const {
  DeltaShape &net = layer.deltaNet.emplace();
  net.keyHeads = config.getInteger({"linear_num_key_heads"});
  net.keySize = config.getInteger({"linear_key_head_dim"});
  net.valueHeads = config.getInteger({"linear_num_value_heads"});
  net.valueSize = config.getInteger({"linear_value_head_dim"});
  net.lag = config.getInteger({"linear_conv_kernel_dim"}) - 1;
  double values = net.valueHeads * net.valueSize,
         channels = net.getNumChannels();
  add(layer.weights, Role::RecurrenceIn,
      hidden * (channels + values + 2 * net.valueHeads) +
          channels * (net.lag + 1));
  add(layer.weights, Role::RecurrenceOut, values * hidden);
  layer.state = net.keySize * values;
}

void BlockReader::addMamba(Layer &layer) const {
  double state =
      config.getInteger({"mamba_d_state", "ssm_state_size", "state_size"});
  double taps = config.getInteger({"mamba_d_conv", "conv_kernel"});
  auto heads =
      config.findInteger({"mamba_n_heads", "mamba_num_heads", "num_heads"});
  double inner;
  if (auto size = config.findInteger({"mamba_d_ssm"}))
    inner = *size;
  else if (heads && config.has({"mamba_head_dim"}))
    inner = *heads * config.getInteger({"mamba_head_dim"});
  else
    inner = hidden * config.getInteger({"mamba_expand", "expand"});
  layer.state = inner * state;
  add(layer.weights, Role::RecurrenceOut, inner * hidden);

  // Mamba-2 has heads, and projects everything from the hidden state.
  if (heads) {
    double channels =
        inner + 2 * state * config.getInteger({"mamba_n_groups", "n_groups"});
    add(layer.weights, Role::RecurrenceIn,
        hidden * (channels + inner + *heads) + channels * taps);
    return;
  }
  const StringRef names[] = {"mamba_dt_rank", "time_step_rank"};
  double rank = config.is(names, "auto") ? std::ceil(hidden / 16)
                                         : config.getInteger(names);
  add(layer.weights, Role::RecurrenceIn,
      inner * (2 * hidden + taps + 2 * rank + 3 * state));
}

void BlockReader::addMlpMatrices(Weights &weights, Role in, Role out,
                                 double width, double size) const {
  add(weights, in, (family.has(PlainMlp) ? 1 : 2) * width * size);
  add(weights, out, size * width);
}

void BlockReader::addMlp(Layer &layer) const {
  layer.calls += kMlpCalls;
  double size;
  // In these, `intermediate_size` is an expert's.
  if (auto own = config.findInteger(
          {"intermediate_size_mlp", "shared_intermediate_size"}))
    size = *own;
  else if (family.has(FourfoldMlp) && !config.has(kMlpSize))
    size = 4 * hidden;
  else
    size = config.getInteger(kMlpSize);
  if (sharesCache() && config.findFlag({"use_double_wide_mlp"}) == true)
    size *= 2;
  layer.mlpSize = size;
  addMlpMatrices(layer.weights, Role::MlpIn, Role::MlpOut, hidden, size);
}

bool BlockReader::hasExperts(const Fields &config, const Family &family) {
  // Some families, such as Jamba, mean an MLP by one expert.
  return config.findInteger(kExperts, 0) > (family.has(Mixture) ? 0 : 1);
}

void BlockReader::addExperts(Layer &layer) const {
  layer.calls += kMlpCalls;
  const StringRef names[] = {"num_experts_per_tok", "experts_per_token",
                             "top_k_experts", "moe_topk", "moe_k"};
  int64_t count = config.getInteger(kExperts),
          active = config.getInteger(names);
  if (active > count)
    config.fail(names, "must be at most the " + Twine(count) +
                           " experts, but is " + Twine(active));
  double size = config.has({"moe_intermediate_size"})
                    ? config.getInteger({"moe_intermediate_size"})
                    : config.getInteger(kMlpSize);
  std::optional<int64_t> latent = config.findInteger({"moe_latent_size"});
  layer.experts = {count, active, static_cast<int64_t>(size), 0, {}};
  addMlpMatrices(layer.experts->each, Role::ExpertIn, Role::ExpertOut,
                 latent.value_or(hidden), size);
  if (latent)
    add(layer.weights, Role::MlpIn, 2 * hidden * *latent);

  double shared =
      size * config.findInteger({"n_shared_experts", "num_shared_experts"}, 0)
                 .value_or(0);
  shared = config
               .findInteger({"shared_expert_intermediate_size",
                             "moe_shared_expert_intermediate_size",
                             "shared_intermediate_size"},
                            0)
               .value_or(shared);
  layer.experts->sharedSize = shared;
  // Qwen's router has one more output, the gate of the shared expert.
  int64_t routes = count + config.has({"shared_expert_intermediate_size"});
  add(layer.weights, Role::Router, hidden * routes);
  addMlpMatrices(layer.weights, Role::SharedExpertIn, Role::SharedExpertOut,
                 hidden, shared);
}
