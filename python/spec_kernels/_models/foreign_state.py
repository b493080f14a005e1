"""Notices when a hook, or other foreign code in a model, remembers that it has been called.

Such code may count on one call for each token, and no trial can show that it does not.
"""

import functools
import gc
from collections import deque
from collections.abc import Iterator
from itertools import islice
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from spec_kernels._models.models import decoder_config
from spec_kernels._models.modules import original_class
from spec_kernels._models.stock_code import is_stock

# How far references are followed, and how many items of a container are read beside its length.
_DEPTH, _ITEMS = 5, 64
_CONTAINERS = (deque, dict, list, set, tuple)
_OF_ANY_MODULE = vars(torch.nn.Module()).keys()


def _list_references(value: Any) -> list[Any]:
    if isinstance(value, FunctionType):
        named = [value.__globals__.get(name) for name in value.__code__.co_names]
        cells = gc.get_referents(*value.__closure__ or ())
        return [*named, *cells, *(value.__defaults__ or ()), *vars(value).values()]
    if isinstance(value, MethodType | BuiltinMethodType):
        return [value.__self__, getattr(value, "__func__", None)]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, _CONTAINERS):
        return list(islice(value.values() if isinstance(value, dict) else value, _ITEMS))
    if isinstance(value, torch.nn.Module):
        own = [part for name, part in vars(value).items() if name not in _OF_ANY_MODULE]
        return [*own, *value._buffers.values()]
    if isinstance(value, type):
        return [part for name, part in vars(value).items() if not name.startswith("_abc")]
    # This also finds what is held in slots, or in a queue.
    return gc.get_referents(value) if not hasattr(value, "__dict__") else [vars(value), type(value)]


def _describe(value: Any, depth: int) -> Iterator[object]:
    if value is None or isinstance(value, str | bytes | int | float):
        yield repr(value)
    elif isinstance(value, torch.Tensor):
        yield id(value), value.is_inference() or value._version
    elif isinstance(value, np.ndarray | np.generic):
        yield value.flat[:_ITEMS].tobytes()
    elif isinstance(value, Iterator):
        # Where it stands cannot be read, so it never equals what it was.
        yield object()
    elif depth and not isinstance(value, ModuleType):
        is_opaque = is_stock(value) and not isinstance(value, MethodType | torch.nn.Module)
        references = [] if is_opaque else _list_references(value)
        yield len(value) if isinstance(value, _CONTAINERS) else len(references)
        for reference in references:
            yield from _describe(reference, depth - 1)


def describe_foreign_state(model: Any) -> list[object]:
    """Returns something that changes when what the model's foreign code can reach does."""
    attention = ALL_ATTENTION_FUNCTIONS.get(decoder_config(model)._attn_implementation)
    roots = [attention, *_global_forward_hooks.values(), *_global_forward_pre_hooks.values()]
    for module in model.modules():
        code = [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
        code += [original_class(module).forward, vars(module).get("forward")]
        if foreign := [own for own in code if own is not None and not is_stock(own)]:
            roots += [module, *foreign]
    return [part for root in roots for part in _describe(root, _DEPTH)]
