"""Tells code that torch and transformers ship, which we may stand in for, from anyone else's."""

import functools
import sys
from types import FunctionType
from typing import Any

import torch
from torch.nn import functional
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks

# transformers wraps some of its functions with the `kernels` package.
_PACKAGES = ("torch", "transformers", "kernels", "spec_kernels")
_IMPORTED = ("accelerate", "huggingface_hub")


def package_of(code: Any) -> str:
    # A decorator copies the `__module__` of what it wraps, but not its globals.
    is_function = isinstance(code, FunctionType)
    origin = code.__globals__.get("__name__") if is_function else getattr(code, "__module__", "")
    return str(origin).partition(".")[0]


def is_stock(code: Any) -> bool:
    if package_of(code) not in _PACKAGES:
        return False
    return not hasattr(code, "__wrapped__") or is_stock(code.__wrapped__)


@functools.lru_cache(maxsize=1024)
def _is_stock_method(kind: type, method: Any) -> bool:
    owner = getattr(method, "__qualname__", "").split(".")[-2:-1]
    return is_stock(method) and any([base.__name__] == owner for base in kind.__mro__)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def is_stock_method(kind: type, method: Any) -> bool:
    """Whether it is stock, and was written for this class."""
    return _is_stock_method(kind, method)


@functools.lru_cache(maxsize=16)
def _are_stock(*functions: Any) -> bool:
    return all(map(is_stock, functions))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def is_linear_stock() -> bool:
    return _are_stock(functional.linear)


def are_layers_functions_stock() -> bool:
    """Whether those that a compiled pass stands in for are."""
    activations = functional.gelu, functional.relu, functional.silu, functional.softmax
    return _are_stock(functional.linear, functional.layer_norm, *activations)


def are_experts_stock(config: Any) -> bool:
    from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS

    function = ALL_EXPERTS_FUNCTIONS.get(getattr(config, "_experts_implementation", None))
    return function is None or is_stock(function)


def _only_collects_outputs(hook: Any) -> bool:
    """transformers leaves such hooks behind once it has been asked for hidden states."""
    return getattr(hook, "__name__", "") == "output_capturing_hook" and is_stock(hook)


def explain_wrapped(module: Any) -> str | None:
    """Completes "its ...", if calling a module does more than its class's forward method."""
    own = module.__dict__
    if _global_forward_hooks or _global_forward_pre_hooks:
        return "forward method was hooked, with every other"
    hooks = own["_forward_hooks"]
    if own["_forward_pre_hooks"] or (
        hooks and not all(map(_only_collects_outputs, hooks.values()))
    ):
        return "forward method was hooked"
    return "forward method was wrapped" if "forward" in own else None


def find_patched_function(module_name: str) -> str | None:
    """Returns the name of a function in one of transformers' files that is no longer its own."""
    for name, value in vars(sys.modules[module_name]).items():
        # torch.compile adds functions of its own, whose names start so.
        if name.startswith("__") or not callable(value) or isinstance(value, type):
            continue
        if not is_stock(value):
            is_imported = package_of(value) in (*sys.stdlib_module_names, *_IMPORTED)
            if not (is_imported and getattr(value, "__name__", name.lower()) == name):
                return name
    return None


def explain_foreign_attention(implementation: str | None) -> str | None:
    from transformers.cache_utils import DynamicCache, DynamicLayer
    from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS
    from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

    if implementation == "sdpa" and not is_stock(functional.scaled_dot_product_attention):
        return "torch's scaled_dot_product_attention was replaced"
    if not _are_stock(DynamicCache.update, DynamicLayer.update):
        return "the update method of transformers' cache was replaced"
    registries = ALL_ATTENTION_FUNCTIONS, ALL_MASK_ATTENTION_FUNCTIONS
    is_known = implementation in (None, "eager", "sdpa") or str(implementation).startswith(
        ("flash_attention_", "flex_attention")
    )
    if is_known and all(
        is_stock(own[implementation]) for own in registries if implementation in own
    ):
        return None
    return f"the attention {implementation!r} is a registered function"
