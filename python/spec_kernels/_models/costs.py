"""What a pass of a model reads and computes."""

from dataclasses import dataclass
from typing import Any

from spec_kernels._models.models import decoder_config, unused_modules


@dataclass(frozen=True)
class PassCost:
    """Counts for the decoder alone. Every expert of a mixture is counted."""

    weight_bytes: int
    """Read once in a pass, whatever its rows."""
    flops_per_row: int
    """In the linear layers, the head included."""
    kv_bytes_per_token: int
    attention_flops_per_token: int
    """For each row, and each token that it sees."""


def _streamed_weights(model: Any) -> list[Any]:
    import torch

    is_paired = model.config.is_encoder_decoder
    skipped = set(model.get_encoder().modules()) if is_paired else unused_modules(model)
    return [
        weight
        for module in model.modules()
        if module not in skipped and not isinstance(module, torch.nn.Embedding)
        for weight in module.parameters(recurse=False)
        if weight.ndim >= 2
    ]


def _read_size(config: Any, *names: str) -> int:
    """Statistics must never fail a run, and a config may hold anything."""
    sizes = (getattr(config, name, None) for name in names)
    return next((size for size in sizes if isinstance(size, int) and size > 0), 0)


def _count_head_elements(config: Any) -> tuple[int, int]:
    """Returns the elements of a layer's queries, and of its keys."""
    heads = _read_size(config, "num_attention_heads") or 1
    size = _read_size(config, "head_dim") or _read_size(config, "hidden_size") // heads
    return heads * size, (_read_size(config, "num_key_value_heads") or heads) * size


def pass_cost(model: Any) -> PassCost:
    config, weights = decoder_config(model), _streamed_weights(model)
    layers = [config] * _read_size(config, "num_decoder_layers", "num_hidden_layers")
    if getattr(config, "is_heterogeneous", False):
        layers = list(config.per_layer_config)
    kinds = dict(enumerate(getattr(config, "layer_types", None) or ()))
    elements = [
        _count_head_elements(layer)
        for index, layer in enumerate(layers)
        if kinds.get(index) != "linear_attention"
    ]
    return PassCost(
        weight_bytes=sum(getattr(weight, "stored_bytes", weight.nbytes) for weight in weights),
        flops_per_row=2 * sum(weight.numel() for weight in weights),
        kv_bytes_per_token=2 * sum(keys for _, keys in elements) * model.dtype.itemsize,
        attention_flops_per_token=4 * sum(queries for queries, _ in elements),
    )
