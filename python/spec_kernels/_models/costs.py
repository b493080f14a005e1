"""What a pass of a model reads and computes."""

from dataclasses import dataclass
from typing import Any

from spec_kernels._models.models import decoder_config, unused_modules


@dataclass(frozen=True)
class PassCost:
    """Counts for the decoder alone."""

    dense_bytes: int
    """Read once in a pass, whatever its rows."""
    expert_bytes: int
    """Of all experts together."""
    chosen_share: float
    """The share of the experts that a row chooses."""
    flops_per_row: int
    """In the linear layers, the head included."""
    kv_bytes_per_token: int
    attention_flops_per_token: int
    """For each row, and each token that it sees."""

    def weight_bytes(self, rows: Any = 1) -> Any:
        """Returns what a pass over so many rows reads, if each chooses its experts at random."""
        return self.dense_bytes + self.expert_bytes * (1 - (1 - self.chosen_share) ** rows)


def _streamed_weights(model: Any) -> tuple[list[Any], list[Any]]:
    """Returns the matrices that every row uses, and the stacks of experts."""
    import torch

    is_paired = model.config.is_encoder_decoder
    skipped = set(model.get_encoder().modules()) if is_paired else unused_modules(model)
    dense: list[Any] = []
    experts: list[Any] = []
    for module in model.modules():
        if module not in skipped and not isinstance(module, torch.nn.Embedding):
            kept = experts if type(module).__name__.endswith("Experts") else dense
            kept += [own for own in module._parameters.values() if own is not None and own.ndim > 1]
    return dense, experts


def _count_bytes(weights: list[Any]) -> int:
    return sum(getattr(weight, "stored_bytes", None) or weight.nbytes for weight in weights)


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
    config, (dense, experts) = decoder_config(model), _streamed_weights(model)
    chosen = _read_size(config, "num_experts_per_tok", "top_k_experts")
    share = min(1, chosen / len(experts[0])) if experts and chosen else 1
    elements_used = [sum(weight.numel() for weight in own) for own in (dense, experts)]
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
        dense_bytes=_count_bytes(dense),
        expert_bytes=_count_bytes(experts),
        chosen_share=share,
        flops_per_row=2 * round(elements_used[0] + share * elements_used[1]),
        kv_bytes_per_token=2 * sum(keys for _, keys in elements) * model.dtype.itemsize,
        attention_flops_per_token=4 * sum(queries for queries, _ in elements),
    )
