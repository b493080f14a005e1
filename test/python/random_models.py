"""Small transformers models with random weights. They share shapes, and so kernels."""

import torch
import transformers

VOCABULARY = 128

_TOKENS = {"vocab_size": VOCABULARY, "bos_token_id": None, "eos_token_id": None, "pad_token_id": 0}
_LLAMA = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 1024,
    "initializer_range": 0.15,
}
_WINDOW = {"sliding_window": 4}
_ALTERNATING = _LLAMA | _WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
_BART = {
    "d_model": 64,
    "init_std": 0.3,
    "decoder_start_token_id": 1,
    **{f"{side}_layers": 2 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 4 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 128 for side in ("encoder", "decoder")},
}
_MIXTURE = {"num_local_experts": 4, "num_experts_per_tok": 2, "intermediate_size": 32}
_GRANITE = _LLAMA | {
    "embedding_multiplier": 3.0,
    "residual_multiplier": 0.6,
    "attention_multiplier": 0.2,
    "logits_scaling": 1.5,
}
_GEMMA4 = _ALTERNATING | {
    "global_head_dim": 32,
    "vocab_size_per_layer_input": VOCABULARY,
    "hidden_size_per_layer_input": 0,
    "final_logit_softcapping": 3.0,
}
DENSE = {
    "GPT2": {"n_embd": 64, "n_inner": 128, "n_layer": 2, "n_head": 4, "initializer_range": 0.15},
    "Llama": _LLAMA,
    "Qwen2": _LLAMA,
    "Qwen3": _LLAMA,
    "Mistral": _LLAMA | _WINDOW,
    "Gemma": _LLAMA,
    "Gemma2": _ALTERNATING | {"attn_logit_softcapping": 1.0, "attn_implementation": "eager"},
    "Gemma3Text": _ALTERNATING,
    # Its last layers read the caches of earlier ones, and each has an embedding of its own.
    "Gemma4Text": _GEMMA4
    | {
        "num_hidden_layers": 4,
        "layer_types": _ALTERNATING["layer_types"] * 2,
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
        "hidden_size_per_layer_input": 8,
    },
    "Granite": _GRANITE,
    "Phi3": _LLAMA | {"partial_rotary_factor": 0.5},
    "Olmo2": _LLAMA,
    "SmolLM3": _LLAMA | {"no_rope_layer_interval": 2},
}
MIXTURES = {
    "Mixtral": _LLAMA | _MIXTURE,
    "Qwen3Moe": _LLAMA | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32},
    "GraniteMoe": _GRANITE | _MIXTURE,
    "GptOss": _ALTERNATING | _MIXTURE,
    "Gemma4Text-mixture": _GEMMA4
    | {
        "enable_moe_block": True,
        "num_experts": 4,
        "top_k_experts": 2,
        "moe_intermediate_size": 32,
        "attention_k_eq_v": True,
        "num_global_key_value_heads": 1,
    },
}
_DELTA_NETS = _LLAMA | {
    "num_hidden_layers": 3,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 12,
}
_EXPERTS = {
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
    "shared_expert_intermediate_size": 128,
}
HYBRID = {
    "Qwen3_5Text": _DELTA_NETS,
    "Qwen3_5MoeText": _DELTA_NETS | _EXPERTS,
    "Qwen3Next": _DELTA_NETS | _EXPERTS,
}
COMPILED = DENSE | MIXTURES | HYBRID
OTHERS = {
    "Olmo": _LLAMA | {"num_key_value_heads": 4},
    "T5": {
        "d_model": 64,
        "d_ff": 128,
        "d_kv": 16,
        "num_heads": 4,
        "num_layers": 2,
        "initializer_factor": 3.0,
        "decoder_start_token_id": 1,
    },
    "Bart": _BART | {"forced_eos_token_id": None, "init_std": 0.6},
    "Whisper": _BART
    | {"num_mel_bins": 8, "max_source_positions": 6, "begin_suppress_tokens": None},
}


def make_model(family, seed=0, dtype=torch.float32, **changes):
    torch.manual_seed(seed)
    config = getattr(transformers, f"{family.partition('-')[0]}Config")(
        **_TOKENS | (COMPILED | OTHERS)[family] | changes
    )
    kind = "SpeechSeq2Seq" if family == "Whisper" else "Seq2SeqLM"
    auto = getattr(transformers, f"AutoModelFor{kind if config.is_encoder_decoder else 'CausalLM'}")
    model = auto.from_config(config, dtype=dtype).eval()
    # Biases and norms start at values that would hide their misuse.
    for name, weight in model.named_parameters():
        if weight.ndim == 1:
            weight.data += 0.3 * torch.randn(weight.shape)
        # So would a state that forgets at once.
        if name.endswith("A_log"):
            weight.data -= 5
    for name, buffer in model.named_buffers():
        if name.endswith("layer_scalar"):
            buffer += 0.3 * torch.randn(buffer.shape)
    return model


def draw_tokens(*shape, seed=0):
    return torch.randint(2, VOCABULARY, shape, generator=torch.Generator().manual_seed(seed))
