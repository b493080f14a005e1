//===- Families.cpp - The families that are known by name -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "spec/Model/Family.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace mlir::spec::model;

static constexpr uint64_t kGemma = Imported | Tied | ScaledEmbeddings;
static constexpr uint64_t kSandwich = InputNorms | OutputNorms;
static constexpr uint64_t kQwenHybrid =
    Imported | GatedAttention | PlusOneNorms | HeadNorms;
static constexpr StringRef kWideEpsilon = R"({"rms_norm_eps": 1e-5})";

/// The Python tests compare each of these types with transformers' model.
static constexpr Family kFamilies[] = {
    Family("llama", Imported)
        .reading("attention_bias mlp_bias")
        .withNestedDefaults(
            R"({"hidden_size": 4096, "intermediate_size": 11008,
                "vocab_size": 32000, "num_hidden_layers": 32,
                "num_attention_heads": 32})"),
    Family("mistral", Imported)
        .reading("sliding_window")
        .withDefaults(R"({"sliding_window": 4096, "num_key_value_heads": 8})")
        .withNestedDefaults(
            R"({"hidden_size": 4096, "intermediate_size": 14336,
                "vocab_size": 32000, "num_hidden_layers": 32,
                "num_attention_heads": 32})"),
    Family("mixtral", Imported | Mixture)
        .reading("sliding_window")
        .withDefaults(R"({"rms_norm_eps": 1e-5, "num_local_experts": 8,
                          "num_key_value_heads": 8})"),
    Family("smollm3", Imported | Tied)
        .reading("attention_bias mlp_bias layer_types sliding_window "
                 "use_sliding_window no_rope_layers")
        .withDefaults(R"({"use_sliding_window": false,
                          "no_rope_layer_interval": 4,
                          "num_key_value_heads": 4})"),
    Family("granite", Imported)
        .reading("attention_bias mlp_bias attention_multiplier "
                 "embedding_multiplier residual_multiplier logits_scaling"),
    Family("granitemoe", Imported | Mixture)
        .reading("attention_bias attention_multiplier embedding_multiplier "
                 "residual_multiplier logits_scaling")
        .renaming("mlp=block_sparse_moe gate=router")
        .withDefaults(R"({"num_local_experts": 8})"),
    Family("phi3", Imported | JoinedQkv | JoinedGate)
        .reading("sliding_window partial_rotary_factor")
        .withDefaults(kWideEpsilon),
    Family("olmo2", Imported | LateRounding | OutputNorms | ProjectionNorms)
        .reading("attention_bias")
        .withDefaults(kWideEpsilon),
    Family("gpt2", Imported | PlainMlp | FourfoldMlp | LearnedPositions | Tied |
                       LayerNorms | AllBiases | JoinedQkv)
        .reading("scale_attn_weights scale_attn_by_inverse_layer_idx")
        .renaming("embed_tokens=wte embed_positions=wpe layers=h norm=ln_f "
                  "self_attn=attn qkv_proj=c_attn o_proj=c_proj up_proj=c_fc "
                  "down_proj=c_proj input_layernorm=ln_1 "
                  "post_attention_layernorm=ln_2 "
                  "hidden_act=activation_function "
                  "rms_norm_eps=layer_norm_epsilon")
        .withDefaults(R"({"layer_norm_epsilon": 1e-5,
                          "activation_function": "gelu_new"})"),
    Family("gpt_oss",
           Imported | LateRounding | Sinks | Mixture | ClampedExperts)
        .reading("attention_bias layer_types sliding_window")
        .renaming("gate=router")
        .withDefaults(R"({"sliding_window_pattern": 2, "head_dim": 64,
                          "attention_bias": true, "rms_norm_eps": 1e-5,
                          "sliding_window": 128, "num_local_experts": 128,
                          "num_key_value_heads": 8})"),

    Family("qwen2", Imported | QkvBiases)
        .reading("layer_types sliding_window use_sliding_window")
        .withDefaults(R"({"use_sliding_window": false,
                          "max_window_layers": 28})"),
    Family("qwen3", Imported | HeadNorms)
        .reading("attention_bias layer_types sliding_window use_sliding_window")
        .withDefaults(R"({"use_sliding_window": false, "head_dim": 128,
                          "max_window_layers": 28})"),
    Family("qwen3_moe", Imported | HeadNorms | Mixture)
        .reading("attention_bias sliding_window use_sliding_window "
                 "norm_topk_prob")
        .withDefaults(R"({"use_sliding_window": false,
                          "norm_topk_prob": false, "num_experts": 128,
                          "moe_intermediate_size": 768,
                          "num_key_value_heads": 4})"),
    Family("qwen3_5_text", kQwenHybrid)
        .reading("attention_bias layer_types partial_rotary_factor")
        .withDefaults(R"({"full_attention_interval": 4, "head_dim": 256,
                          "partial_rotary_factor": 0.25,
                          "num_key_value_heads": 4})"),
    Family("qwen3_5_moe_text", kQwenHybrid | Mixture)
        .reading("attention_bias layer_types partial_rotary_factor")
        .withDefaults(R"({"full_attention_interval": 4, "head_dim": 256,
                          "partial_rotary_factor": 0.25,
                          "num_key_value_heads": 2,
                          "num_experts": 256, "moe_intermediate_size": 512,
                          "shared_expert_intermediate_size": 512})"),
    Family("qwen3_next", kQwenHybrid | Mixture | KeyHeadOrder)
        .reading("attention_bias layer_types partial_rotary_factor "
                 "norm_topk_prob")
        .withDefaults(R"({"full_attention_interval": 4, "head_dim": 256,
                          "partial_rotary_factor": 0.25,
                          "num_key_value_heads": 2,
                          "num_experts": 512, "moe_intermediate_size": 512,
                          "shared_expert_intermediate_size": 512})"),

    Family("gemma", kGemma | PlusOneNorms)
        .reading("attention_bias")
        .withDefaults(
            R"({"head_dim": 256, "hidden_act": "gelu_pytorch_tanh"})"),
    Family("gemma2", kGemma | PlusOneNorms | kSandwich)
        .reading("attention_bias layer_types sliding_window "
                 "query_pre_attn_scalar attn_logit_softcapping "
                 "final_logit_softcapping")
        .renaming("hidden_act=hidden_activation")
        .withDefaults(R"({"head_dim": 256, "sliding_window_pattern": 2,
                          "hidden_activation": "gelu_pytorch_tanh",
                          "query_pre_attn_scalar": 256,
                          "sliding_window": 4096, "num_key_value_heads": 4,
                          "attn_logit_softcapping": 50,
                          "final_logit_softcapping": 30})"),
    Family("gemma3_text",
           kGemma | PlusOneNorms | kSandwich | HeadNorms | RotaryByKind)
        .reading("attention_bias layer_types sliding_window "
                 "query_pre_attn_scalar final_logit_softcapping")
        .renaming("hidden_act=hidden_activation")
        .withDefaults(R"({"head_dim": 256, "sliding_window_pattern": 6,
                          "hidden_activation": "gelu_pytorch_tanh",
                          "query_pre_attn_scalar": 256,
                          "sliding_window": 4096, "num_key_value_heads": 4})")
        .withNestedDefaults(
            R"({"hidden_size": 2304, "intermediate_size": 9216,
                "vocab_size": 262208, "num_hidden_layers": 26,
                "num_attention_heads": 8})"),
    Family("gemma4_text", kGemma | LateRounding | kSandwich | HeadNorms |
                              RotaryByKind | Mixture | Gemma4Layers)
        .reading("attention_bias layer_types sliding_window "
                 "final_logit_softcapping")
        .renaming("hidden_act=hidden_activation")
        .withDefaults(R"({"head_dim": 256, "global_head_dim": 512,
                          "sliding_window_pattern": 6, "sliding_window": 512,
                          "hidden_activation": "gelu_pytorch_tanh",
                          "num_key_value_heads": 4,
                          "hidden_size_per_layer_input": 256,
                          "vocab_size_per_layer_input": 262144})"),

    // The planner knows the sizes of these, but their passes are not imported.
    Family("deepseek_v2 deepseek_v3 exaone4 glm glm4 glm4_moe glm4_moe_lite "
           "granitemoeshared jamba minimax_m2 ministral ministral3 olmo olmo3 "
           "olmo_hybrid olmoe phimoe seed_oss stablelm"),
    Family("llama4_text")
        .withDefaults(
            R"({"n_shared_experts": 1, "no_rope_layer_interval": 4})"),
    Family("qwen2_moe").withDefaults(R"({"use_sliding_window": false})"),
    Family("cohere ernie4_5", Tied),
    Family("cohere2", Tied).withDefaults(R"({"sliding_window_pattern": 4})"),
    Family("opt", PlainMlp | FourfoldMlp | LearnedPositions | Tied),
    Family("gpt_bigcode", PlainMlp | FourfoldMlp | LearnedPositions | Tied)
        .withDefaults(R"({"multi_query": true})"),
    Family("falcon", PlainMlp | FourfoldMlp | Tied)
        .withDefaults(R"({"multi_query": true})"),
    Family("bloom starcoder2", PlainMlp | FourfoldMlp | Tied),
    Family("codegen gpt_neox gptj nemotron phi", PlainMlp | FourfoldMlp),
    Family("apertus arcee", PlainMlp),
    Family("mamba falcon_mamba", Recurrent | SingleBlocks | Tied),
    Family("mamba2", Recurrent | SingleBlocks),
    Family("bamba granitemoehybrid", Recurrent),
    Family("falcon_h1", ParallelMixers),
    Family("nemotron_h", SingleBlocks | PlainMlp),
};

Family Family::find(StringRef type) {
  for (const Family &family : kFamilies)
    if (is_contained(split(family.types, ' '), type))
      return family;
  return Family();
}

bool Family::reads(StringRef field) const {
  return is_contained(split(options, ' '), field);
}

StringRef Family::rename(StringRef name) const {
  for (StringRef pair : split(names, ' '))
    if (auto [usual, own] = pair.split('='); usual == name)
      return own;
  return name;
}
