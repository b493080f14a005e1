"""Decides, for each call, how much of a model we may run in our own way.

The paged decoder skips parts of transformers' code, so it takes only a model in which it knows
every module. Any other model runs its own forward method.
"""

import re
import sys
from typing import Any

import torch

from spec_kernels._delta_shape import measure_record
from spec_kernels._host.families import Family, find_family
from spec_kernels._host.models import (
    decoder_config,
    is_stateful,
    make_own_cache,
    rope_types,
    text_model,
    unused_modules,
)
from spec_kernels._host.modules import (
    GatedRmsNorm,
    Mixer,
    OffsetRmsNorm,
    TreeDeltaNet,
    explain_changed,
    original_class,
)
from spec_kernels._host.stock_code import (
    are_layers_functions_stock,
    explain_foreign_attention,
    explain_wrapped,
    find_patched_function,
    is_stock,
    package_of,
)
from spec_kernels._limits import MAX_HEAD_SIZE, MAX_RECURRENT_LAYERS

# These take each row alone, wherever they stand.
_ROW_WISE = ("Linear", "Conv1D", "Embedding", "LayerNorm", "Dropout", "Identity", "ReLU", "SiLU")
_CONTAINERS = ("ModuleList", "Guard")
# Whatever the types of their weights, these give that of their input.
_KEEPING_TYPES = (GatedRmsNorm, OffsetRmsNorm, TreeDeltaNet)
_WINDOWED_MASKS = {
    "create_chunked_causal_mask",
    "create_masks_for_generate",
    "create_sliding_window_causal_mask",
}
_CROPPABLE_LAYERS = ("DynamicLayer", "DynamicSlidingWindowLayer", "DummyLayer")
# Layers of these packages treat each position alike. The last holds the code of a checkpoint.
_LIBRARIES = ("accelerate", "bitsandbytes", "peft", "transformers_modules")
_INPUT_METHODS = ("prepare_inputs_for_generation", "_prepare_position_ids_for_generation")
_LOOP_METHODS = ("_sample", "_prefill", "_update_model_kwargs_for_generation")
_ONE_TOKEN_A_PASS = ("cpmant", "prophetnet")


def _list_modules(model: Any) -> list[tuple[str, Any]]:
    unused = unused_modules(model)
    return [(name, module) for name, module in model.named_modules() if module not in unused]


def _list_files(modules: list[tuple[str, Any]]) -> set[str]:
    """Returns the names of transformers' files that define these modules."""
    kinds = {original_class(module) for _, module in modules}
    files = {base.__module__ for kind in kinds for base in kind.__mro__}
    return {file for file in files if file.startswith("transformers.models.")}


def _explain_misnumbered(model: Any) -> str | None:
    """transformers sizes its masks by the cache of layer 0, and adds to a cache by its index."""
    places = [
        (re.sub(r"\d+", "", name), index)
        for name, module in model.named_modules(remove_duplicate=False)
        if isinstance(index := vars(module).get("layer_idx"), int)
    ]
    if len(set(places)) < len(places):
        return "two of its layers have one layer_idx"
    return "no layer has a layer_idx of 0" if places and all(i for _, i in places) else None


def _is_librarys(module: Any) -> bool:
    if package_of(vars(module).get("_hf_hook")) in _LIBRARIES:
        return not (module._forward_hooks or module._forward_pre_hooks)
    return package_of(type(module).forward) in _LIBRARIES and not explain_wrapped(module)


def _explain_foreign(model: Any, modules: list[tuple[str, Any]]) -> str | None:
    for name, module in modules:
        is_container = type(module).forward is torch.nn.Module.forward
        if not is_container and (change := explain_changed(module)):
            return f"{name or 'the model'}'s {change}"
    for file in _list_files(modules):
        if function := find_patched_function(file):
            return f"transformers' {function} was replaced"
    if not are_layers_functions_stock():
        return "one of torch's functions was replaced"
    for method in (getattr(model, name) for name in _INPUT_METHODS):
        if not (is_stock(method) or package_of(method) in _LIBRARIES):
            return "the model prepares its inputs in its own way"
    return explain_foreign_attention(decoder_config(model)._attn_implementation)


def explain_foreign(model: Any) -> str | None:
    """Returns what code of a model is not torch's or transformers', and so may do anything."""
    return _explain_foreign(model, _list_modules(model))


def explain_callers_code(model: Any) -> str | None:
    """Like `explain_foreign`, but passes over the layers of libraries that we know."""
    modules = _list_modules(model)
    return _explain_foreign(model, [pair for pair in modules if not _is_librarys(pair[1])])


def check_usual_loop(model: Any) -> None:
    for name in _LOOP_METHODS:
        if not is_stock(getattr(model, name)):
            raise ValueError(
                f"this {type(model).__name__} has its own {name}, which is a part of transformers' "
                "decoding loop that ours would skip; use the model's own generate"
            )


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


def _explain_stock_attention(family: Family, model: Any, attention: Any) -> str | None:
    if reason := _explain_unfused(attention, "an attention layer"):
        return reason
    if not attention.is_causal:
        return "it sees later tokens"
    config, size = decoder_config(model), attention.head_dim
    if size > MAX_HEAD_SIZE or size * model.dtype.itemsize % 4:
        return f"the kernels take no heads of size {size}"
    queries, keys = family.count_heads(model)
    if (
        attention.project_in.packed.shape[0]
        != ((1 + family.gates_attention) * queries + 2 * keys) * size
    ):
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
    mixers = family.mixers_of(model)
    if len(mixers) > decoder_config(model).num_hidden_layers:
        return "it has more layers than its config says"
    if [getattr(mixer, "layer_idx", None) for mixer in mixers] != list(range(len(mixers))):
        return "its layers are not in the order of their layer_idx"
    for attention in attentions:
        if reason := _explain_stock_attention(family, model, attention):
            return reason
    return next(filter(None, map(_explain_stock_delta_net, nets)), None)


def explain_unpaged(model: Any) -> str | None:
    """Returns why a model must keep its own attention, which verifies no trees, if it must."""
    if not hasattr(model, "acceleration"):
        return "see sk.accelerate"
    if not (family := find_family(model)):
        return f"there is no paged attention for a {type(model).__name__}"
    modules, config = _list_modules(model), decoder_config(model)
    if reason := _explain_foreign(model, modules):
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


def explain_undraftable(model: Any, length: int) -> str | None:
    """Returns why texts of up to `length` tokens must get just the passes of `generate`."""
    if model.config.model_type in _ONE_TOKEN_A_PASS:
        return "it takes one token in a pass"
    if reason := _explain_misnumbered(model):
        return reason
    layers = make_own_cache(model).layers
    if not is_stateful(model):
        for kind in {type(layer).__name__ for layer in layers}.difference(_CROPPABLE_LAYERS):
            return f"a {kind} of its cache cannot be rolled back"
    # The cache drops the keys outside a window even if no mask has it. What a token sees then
    # depends on the pass that it is in.
    window = min((getattr(layer, "sliding_window", length) for layer in layers), default=length)
    if window < length and not any(
        _WINDOWED_MASKS & vars(sys.modules[file]).keys()
        for file in _list_files(_list_modules(model))
    ):
        return f"its config has a window of {window} that only transformers' cache applies"
    return None
