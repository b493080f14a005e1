"""Makes a tiny random model of any of transformers' classes, from its config's defaults."""

import dataclasses

import torch
import transformers

from random_models import VOCABULARY

# Configs have many names for each size.
_SIZES = {
    VOCABULARY: "vocab_size vocab_size_per_layer_input",
    64: "hidden_size n_embd d_model emb_dim word_embed_proj_dim embedding_size",
    128: "intermediate_size n_inner ffn_dim ffn_hidden_size d_ff dff decoder_ffn_dim "
    "encoder_ffn_dim intermediate_size_mlp shared_expert_intermediate_size "
    "shared_intermediate_size",
    32: "moe_intermediate_size",
    2: "num_hidden_layers n_layer n_layers num_layers decoder_layers encoder_layers "
    "num_key_value_heads num_experts_per_tok",
    4: "num_attention_heads n_head n_heads num_heads attention_heads decoder_attention_heads "
    "encoder_attention_heads num_experts num_local_experts n_routed_experts sliding_window",
    16: "head_dim d_kv v_head_dim kv_lora_rank q_lora_rank hidden_size_per_layer_input",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim",
    1: "n_group topk_group first_k_dense_replace decoder_start_token_id",
    0: "pad_token_id",
    256: "max_position_embeddings n_positions max_seq_len",
    0.15: "initializer_range init_std",
}
_SETTINGS = {name: size for size, names in _SIZES.items() for name in names.split()}
_SETTINGS |= {"is_decoder": True, "bos_token_id": 1, "eos_token_id": 1}
_SETTINGS |= {"forced_eos_token_id": None, "tie_word_embeddings": False}
_ALTERNATING = {"layer_types": ["sliding_attention", "full_attention"]}
_SPECIAL = {
    "dots1": {"n_shared_experts": 1},
    "gemma3n_text": _ALTERNATING | {"num_kv_shared_layers": 0},
    "gemma4_text": _ALTERNATING | {"global_head_dim": 32},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 4},
}


def make_config(kind, **changes):
    config = transformers.CONFIG_MAPPING[kind]
    fields = {field.name for field in dataclasses.fields(config)}
    settings = {name: value for name, value in _SETTINGS.items() if name in fields}
    if "kv_lora_rank" in fields:
        settings = {name: own for name, own in settings.items() if name != "head_dim"}
        settings["num_key_value_heads"] = 4
    return config(**settings | _SPECIAL.get(kind, {}) | changes)


def make_any_model(kind, auto=transformers.AutoModelForCausalLM, **changes):
    torch.manual_seed(0)
    model = auto.from_config(make_config(kind, **changes), dtype=torch.float32).eval()
    model.generation_config.eos_token_id = None
    # Biases and norms start at values that would hide their misuse.
    for weight in model.parameters():
        if weight.ndim == 1 and weight.is_floating_point():
            weight.data += 0.3 * torch.randn(weight.shape)
    return model
