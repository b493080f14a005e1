"""Turns a model into an accelerated one, and guards it afterwards."""

import copy
import weakref
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from transformers import PreTrainedModel

from spec_kernels._models.inspection import LiveAcceleration
from spec_kernels._models.modules import check_unconverted
from spec_kernels._models.packing import PackingOptions, pack_layers
from spec_kernels._models.stand_in import FROZEN, StandIn

_copies: weakref.WeakKeyDictionary[Any, tuple[object, Any]] = weakref.WeakKeyDictionary()


class Guard(torch.nn.Module):  # type: ignore[misc]
    """A model's first child, which refuses a change before it has reached any other."""

    def __init__(self, dtype: torch.dtype, device: torch.device) -> None:
        super().__init__()
        self._kind = dtype, device

    def _apply(self, convert: Callable[[Any], Any], recurse: bool = True) -> Any:
        check_unconverted(convert, *self._kind)
        return self

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(FROZEN.format("it cannot load others"))


def _refuse_saving(*args: Any, **kwargs: Any) -> NoReturn:
    raise RuntimeError(FROZEN.format("it cannot be saved as a checkpoint"))


def _refuse_resizing(*args: Any, **kwargs: Any) -> NoReturn:
    raise RuntimeError(FROZEN.format("its vocabulary cannot be resized"))


def _guard(model: Any) -> None:
    for part in [module for module in model.modules() if isinstance(module, PreTrainedModel)]:
        if weight := [p for p in part.parameters() if isinstance(p, StandIn)][:1]:
            part._modules = {"guard": Guard(weight[0].dtype, weight[0].device), **part._modules}
            part.save_pretrained, part.resize_token_embeddings = _refuse_saving, _refuse_resizing


def convert(model: Any, packing: PackingOptions) -> None:
    """If this fails, the layers that it has reached are accelerated, and the model still works."""
    # What is made in inference mode could not be used outside it.
    with torch.inference_mode(False), torch.no_grad():
        try:
            pack_layers(model, packing)
        finally:
            if any(isinstance(weight, StandIn) for weight in model.parameters()):
                _guard(model)
                _freeze(model.eval(), packing)
            model.acceleration = LiveAcceleration(model)


def _freeze(model: Any, packing: PackingOptions) -> None:
    """Gives the other tensors the type and device of the packed ones, and no gradient.

    They get new parameters, as the old ones may be another model's too.
    """
    frozen: dict[Any, Any] = {}
    for module in model.modules():
        for name, old in module._parameters.items():
            if old is not None and not isinstance(old, StandIn):
                if old not in frozen:
                    dtype = packing.dtype if old.is_floating_point() else None
                    moved = old.detach().to(packing.device, dtype)
                    # A checkpoint may put a tensor at any byte, where no kernel can read it.
                    moved = moved.clone() if moved.data_ptr() % moved.itemsize else moved
                    frozen[old] = torch.nn.Parameter(moved, requires_grad=False)
                module._parameters[name] = frozen[old]
        for name, buffer in module._buffers.items():
            module._buffers[name] = None if buffer is None else buffer.to(packing.device)


def copy_structure(module: Any, copies: dict[Any, Any]) -> Any:
    """Returns new modules that have the same tensors, and none of the hooks."""
    if module is not None and module not in copies:
        twin = copies[module] = object.__new__(type(module))
        for name, value in vars(module).items():
            if name.endswith("_hooks") and isinstance(value, dict):
                vars(twin)[name] = type(value)()
            elif name not in ("forward", "_output_capturing_hooks_installed"):
                vars(twin)[name] = copy.copy(value) if isinstance(value, dict | set) else value
        twin._modules = {
            name: copy_structure(child, copies) for name, child in module._modules.items()
        }
    return copies.get(module)


def quantized_copy(model: Any, format: str) -> Any:
    weights = [
        (id(p), p.dtype, p.device, p.is_inference() or p._version) for p in model.parameters()
    ]
    if model not in _copies or _copies[model][0] != (format, weights):
        _copies.pop(model, None)
        twin = copy_structure(model, {})
        convert(twin, PackingOptions(format, releases_sources=False))
        _copies[model] = (format, weights), twin
    return _copies[model][1]
