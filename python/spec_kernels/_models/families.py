"""The architectures whose attention and recurrence we can run, and the names of their parts."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.nn import functional

from spec_kernels._models.models import decoder_config, text_model
from spec_kernels._models.modules import OffsetRmsNorm, RmsNorm, original_class
from spec_kernels._models.stock_code import is_stock_method

_ACTIVATIONS = {
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
}


@dataclass(frozen=True)
class Family:
    """The defaults are Llama's."""

    prefix: str
    """Of its modules' classes."""
    embedding: str = "embed_tokens"
    learned_positions: str | None = None
    layers: str = "layers"
    final_norm: str = "norm"
    attention: str = "self_attn"
    attention_in: tuple[str, ...] = ("q_proj", "k_proj", "v_proj")
    attention_out: str = "o_proj"
    mlp_in: tuple[str, ...] = ("gate_proj", "up_proj")
    mlp_out: str = "down_proj"
    activation: str = "act_fn"
    norm: type = RmsNorm
    norms_heads: bool = False
    """Whether queries and keys go through norms of their own."""
    has_one_window: bool = False
    """Whether the configuration's window holds for every layer."""
    caps_scores: bool = False
    caps_logits: bool = False
    gates_attention: bool = False
    """Whether each head of queries is followed by the logits of a gate on its output."""
    delta_in: tuple[str, ...] = ()
    """The projections into a gated delta net, if it has those."""
    groups_by_key_head: bool = False
    """Whether each of those has all that belongs to a key head together."""
    has_grid_positions: bool = False
    """Whether its RoPE takes a time, a height and a width, which are equal for text."""

    def layers_of(self, model: Any) -> list[Any]:
        return list(getattr(text_model(model), self.layers))

    def mixers_of(self, model: Any) -> list[Any]:
        """Returns each layer's attention or gated delta net, or None."""
        children = (layer._modules for layer in self.layers_of(model))
        return [own.get("linear_attn", own.get(self.attention)) for own in children]

    def attentions_of(self, model: Any) -> list[Any]:
        pairs = zip(self.layers_of(model), self.mixers_of(model), strict=True)
        return [mixer for layer, mixer in pairs if "linear_attn" not in layer._modules]

    def delta_nets_of(self, model: Any) -> list[Any]:
        return [own.linear_attn for own in self.layers_of(model) if "linear_attn" in own._modules]

    def mlps_of(self, model: Any) -> list[Any]:
        """Of a mixture of experts, this has only the one that all tokens use."""
        mlps = [own.mlp for own in self.layers_of(model) if "mlp" in own._modules]
        return [getattr(mlp, "shared_expert", mlp) for mlp in mlps]

    def count_heads(self, model: Any) -> tuple[int, int]:
        """Returns those of the queries, and those of the keys."""
        config = decoder_config(model)
        queries = config.num_attention_heads
        return queries, queries if self.learned_positions else config.num_key_value_heads

    def activation_of(self, mlp: Any) -> str | None:
        """Goes by what it computes, since one class of transformers' may stand for several."""
        module = mlp._modules.get(self.activation)
        kind: Any = type(module)
        if module is None or module.state_dict() or not is_stock_method(kind, kind.forward):
            return None
        x = torch.linspace(-40, 40, 321, dtype=torch.float64, device="cpu")
        y = kind.forward(module, x.clone())
        fitting = (name for name, own in _ACTIVATIONS.items() if (own(x) - y).abs().max() < 1e-7)
        return next(fitting, None) if y.shape == x.shape else None

    def owns(self, module: Any, *parts: str) -> bool:
        """Whether `module` is transformers' own class for one of these parts."""
        kind = original_class(module)
        is_named = kind.__name__ in (self.prefix + part for part in parts)
        return is_named and kind.__module__.startswith("transformers.")


_GEMMA = Family("Gemma", norm=OffsetRmsNorm)
_QWEN3_5 = Family(
    "Qwen3_5",
    norm=OffsetRmsNorm,
    norms_heads=True,
    gates_attention=True,
    delta_in=("in_proj_qkv", "in_proj_z", "in_proj_b", "in_proj_a"),
    has_grid_positions=True,
)
_FAMILIES = {
    "GPT2LMHeadModel": Family(
        "GPT2",
        embedding="wte",
        learned_positions="wpe",
        layers="h",
        final_norm="ln_f",
        attention="attn",
        attention_in=("c_attn",),
        attention_out="c_proj",
        mlp_in=("c_fc",),
        mlp_out="c_proj",
        activation="act",
    ),
    "LlamaForCausalLM": Family("Llama"),
    "Qwen2ForCausalLM": Family("Qwen2"),
    "Qwen3ForCausalLM": Family("Qwen3", norms_heads=True),
    "MistralForCausalLM": Family("Mistral", has_one_window=True),
    "GemmaForCausalLM": _GEMMA,
    "Gemma2ForCausalLM": replace(_GEMMA, prefix="Gemma2", caps_scores=True, caps_logits=True),
    "Gemma3ForCausalLM": replace(_GEMMA, prefix="Gemma3", norms_heads=True, caps_logits=True),
    **{
        f"{prefix}For{task}": replace(_QWEN3_5, prefix=prefix)
        for prefix in ("Qwen3_5", "Qwen3_5Moe")
        for task in ("CausalLM", "ConditionalGeneration")
    },
    "Qwen3NextForCausalLM": Family(
        "Qwen3Next",
        norm=OffsetRmsNorm,
        norms_heads=True,
        gates_attention=True,
        delta_in=("in_proj_qkvz", "in_proj_ba"),
        groups_by_key_head=True,
    ),
}


def find_family(model: Any) -> Family | None:
    is_stock = type(model).__module__.startswith("transformers.")
    return _FAMILIES.get(type(model).__name__) if is_stock else None


def attention_options(model: Any, family: Family, attention: Any) -> dict[str, Any]:
    """Returns a layer's arguments for `tree_attention`."""
    config = model.config
    # transformers' SDPA ignores the cap, and the model must go on saying what it said.
    is_capped = family.caps_scores and config._attn_implementation != "sdpa"
    window = config.sliding_window if family.has_one_window else None
    return {
        "scale": attention.scaling,
        "window": getattr(attention, "sliding_window", window),
        "softcap": attention.attn_logit_softcapping if is_capped else None,
    }
