"""Decides, for each call, whether a model can run on paged attention.

The paged decoder skips parts of transformers' code, so it takes only a model in which it knows
every module. Any other model runs its own forward method.
"""

from typing import Any

import torch

from spec_kernels._models.families import Family, find_family
from spec_kernels._models.foreign import explain_foreign, list_modules
from spec_kernels._models.models import decoder_config, rope_types, text_model
from spec_kernels._models.modules import (
    GatedRmsNorm,
    Mixer,
    OffsetRmsNorm,
    TreeDeltaNet,
    original_class,
)
from spec_kernels._support.limits import MAX_HEAD_SIZE, MAX_RECURRENT_LAYERS
from spec_kernels._types.delta_shape import measure_record

# These take each row alone, wherever they stand.
_ROW_WISE = ("Linear", "Conv1D", "Embedding", "LayerNorm", "Dropout", "Identity", "ReLU", "SiLU")
_CONTAINERS = ("ModuleList", "Guard")
# Whatever the types of their weights, these give that of their input.
_KEEPING_TYPES = (GatedRmsNorm, OffsetRmsNorm, TreeDeltaNet)


def _explain_unknown(family: Family, model: Any, modules: list[tuple[str, Any]]) -> str | None:
    dtype, device = model.dtype, model.device
    for name, module in modules:
        kind = original_class(module)
        if not (
            kind.__name__.startswith(family.prefix)
            or kind.__name__ in (*_ROW_WISE, *_CONTAINERS)
            or kind.__module__ == "transformers.activations"
            or name.endswith("linear_attn.conv1d")
        ):
            return f"{name} is a {kind.__name__}"
        # A paged pass skips these.
        if "drop" in name and not isinstance(module, torch.nn.Dropout | torch.nn.Identity):
            return f"{name} is a {kind.__name__}"
        for weight in module._parameters.values():
            if weight is None:
                continue
            if weight.device != device:
                return f"{name} is on {weight.device}, and the model on {device}"
            if weight.dtype != dtype and not isinstance(module, _KEEPING_TYPES):
                return f"{name} is {weight.dtype}, and the model {dtype}"
    return None


def _explain_unfused(mixer: Any, what: str) -> str | None:
    if not (isinstance(mixer, Mixer) and mixer.applies()):
        return f"{what} was changed, or is not packed"
    if len({layer.bias is None for layer in mixer.inputs}) > 1:
        return f"only some projections into {what} have a bias"
    return None


def _explain_stock_delta_net(net: Any) -> str | None:
    if reason := _explain_unfused(net, "a gated delta net"):
        return reason
    if net.activation not in ("silu", "swish") or net.conv1d.bias is not None:
        return "the kernels take a convolution with SiLU and no bias"
    try:
        heads = net.num_v_heads, net.head_k_dim, net.head_v_dim
        measure_record(heads, (net.conv_kernel_size - 1, net.conv_dim))
    except ValueError as error:
        return str(error)
    return None


def _explain_stock_attention(
    attention: Any, config: Any, heads: int, dtype: torch.dtype
) -> str | None:
    """`heads` counts all that its projections give."""
    if reason := _explain_unfused(attention, "an attention layer"):
        return reason
    if not attention.is_causal:
        return "it sees later tokens"
    size = attention.head_dim
    if size > MAX_HEAD_SIZE or size * dtype.itemsize % 4:
        return f"the kernels take no heads of size {size}"
    if attention.project_in.packed.shape[0] != heads * size:
        return "an attention layer has other heads than the config says"
    if "sliding_window" in vars(attention):
        slides = config.layer_types[attention.layer_idx] == "sliding_attention"
        if attention.sliding_window != (config.sliding_window if slides else None):
            return "an attention layer has another window than the config says"
    return None


def _explain_stock_layers(family: Family, model: Any) -> str | None:
    attentions, nets = family.attentions_of(model), family.delta_nets_of(model)
    if not attentions:
        return "it has no layer with attention"
    if len(nets) > MAX_RECURRENT_LAYERS:
        return f"the kernels take at most {MAX_RECURRENT_LAYERS} gated delta nets"
    mixers, config = family.mixers_of(model), decoder_config(model)
    if len(mixers) > config.num_hidden_layers:
        return "it has more layers than its config says"
    if [getattr(mixer, "layer_idx", None) for mixer in mixers] != list(range(len(mixers))):
        return "its layers are not in the order of their layer_idx"
    queries, keys = family.count_heads(model)
    heads, dtype = (1 + family.gates_attention) * queries + 2 * keys, model.dtype
    for attention in attentions:
        if reason := _explain_stock_attention(attention, config, heads, dtype):
            return reason
    return next(filter(None, map(_explain_stock_delta_net, nets)), None)


def explain_unpaged(model: Any) -> str | None:
    """Returns why a model must keep its own attention, which verifies no trees, if it must."""
    if not hasattr(model, "acceleration"):
        return "see sk.accelerate"
    if not (family := find_family(model)):
        return f"there is no paged attention for a {type(model).__name__}"
    modules, config = list_modules(model), decoder_config(model)
    if reason := explain_foreign(model, modules):
        return reason
    if not all(family.owns(layer, "DecoderLayer", "Block") for layer in family.layers_of(model)):
        return "a decoder layer was replaced"
    if not family.owns(text_model(model), "Model", "TextModel"):
        return "the module that holds the layers was replaced"
    if getattr(config, "is_heterogeneous", False):
        return "its layers differ in their config"
    if not getattr(config, "is_causal", True):
        return "it sees later tokens"
    if "longrope" in rope_types(model):
        return "LongRoPE rotates keys anew as a sequence grows"
    if torch.is_autocast_enabled(model.device.type):
        return "autocast is on"
    return _explain_unknown(family, model, modules) or _explain_stock_layers(family, model)
