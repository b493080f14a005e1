"""Finds the code in a model that may do anything, and the models that can take no drafts."""

import re
import sys
from typing import Any

import torch

from spec_kernels._models.models import decoder_config, is_stateful, make_own_cache, unused_modules
from spec_kernels._models.modules import explain_changed, original_class
from spec_kernels._models.stock_code import (
    are_experts_stock,
    are_layers_functions_stock,
    explain_foreign_attention,
    explain_wrapped,
    find_patched_function,
    is_stock,
    package_of,
)

_WINDOWED_MASKS = {
    "create_chunked_causal_mask",
    "create_masks_for_generate",
    "create_sliding_window_causal_mask",
}
_CROPPABLE_LAYERS = ("DynamicLayer", "DynamicSlidingWindowLayer", "DummyLayer")
# Layers of these packages treat each position alike. The last holds the code of a checkpoint.
_LIBRARIES = ("accelerate", "bitsandbytes", "peft", "transformers_modules")
_LOOP_METHODS = (
    "_prefill",
    "_prepare_position_ids_for_generation",
    "_sample",
    "_update_model_kwargs_for_generation",
)
_ONE_TOKEN_A_PASS = ("cpmant", "prophetnet")


def list_modules(model: Any) -> list[tuple[str, Any]]:
    """Returns those that a pass over text may call, with their names."""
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


def explain_foreign(model: Any, modules: list[tuple[str, Any]] | None = None) -> str | None:
    """Returns what code of a model is not torch's or transformers', and so may do anything."""
    modules = list_modules(model) if modules is None else modules
    for name, module in modules:
        is_container = type(module).forward is torch.nn.Module.forward
        if not is_container and (change := explain_changed(module)):
            return f"{name or 'the model'}'s {change}"
    for file in _list_files(modules):
        if function := find_patched_function(file):
            return f"transformers' {function} was replaced"
    if not are_layers_functions_stock():
        return "one of torch's functions was replaced"
    if not are_experts_stock(decoder_config(model)):
        return "its experts run a registered function"
    prepare = model.prepare_inputs_for_generation
    if not (is_stock(prepare) or package_of(prepare) in _LIBRARIES):
        return "the model prepares its inputs in its own way"
    return explain_foreign_attention(decoder_config(model)._attn_implementation)


def explain_callers_code(model: Any) -> str | None:
    """Like `explain_foreign`, but passes over the layers of libraries that we know."""
    modules = list_modules(model)
    return explain_foreign(model, [pair for pair in modules if not _is_librarys(pair[1])])


def check_usual_loop(model: Any) -> None:
    for name in _LOOP_METHODS:
        if not is_stock(getattr(model, name)):
            raise ValueError(
                f"this {type(model).__name__} has its own {name}, which is a part of transformers' "
                "decoding loop that ours would skip; use the model's own generate"
            )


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
        for file in _list_files(list_modules(model))
    ):
        return f"its config has a window of {window} that only transformers' cache applies"
    return None
