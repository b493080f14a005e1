"""Finds in a model what its compiled pass takes."""

import functools
from typing import Any

import torch

from spec_kernels._models.manifest import Argument, Manifest, NoPassError
from spec_kernels._models.models import text_model
from spec_kernels._models.stand_in import StandIn
from spec_kernels._ops.pack import pack
from spec_kernels._types.packing import FLOAT_FORMATS, find_format

_WEIGHTS = ("linear", "experts", "router", "values")


def find_holder(model: Any, path: str) -> tuple[Any, str]:
    """Returns the module that a manifest's path ends in, or None, and the attribute's name."""
    *steps, attribute = path.split(".")
    module = model if steps == ["lm_head"] else text_model(model)
    for step in steps:
        module = None if module is None else module._modules.get(step)
    return module, attribute


def _find(model: Any, path: str) -> Any:
    if (found := getattr(*find_holder(model, path), None)) is None:
        raise NoPassError(f"it has no {path}")
    return found


def find_types(model: Any) -> tuple[str, str]:
    """Returns the type of the activations, and the format of the packed weights."""
    head = getattr(model.get_output_embeddings(), "weight", None)
    if not isinstance(head, StandIn):
        raise NoPassError("its head is not packed")
    if model.get_output_embeddings().bias is not None:
        raise NoPassError("its head has a bias")
    return str(find_format(head.dtype)), head.format


def list_type_flags(model: Any) -> tuple[str, str]:
    """Returns those two as `spec-translate` takes them."""
    dtype, format = find_types(model)
    return f"--dtype={dtype}", f"--weights={format}"


def _check_packed(argument: Argument, paths: list[str], parts: list[Any], head: StandIn) -> None:
    """Layers that share an input must have been packed as one, in their order."""
    start = 0
    for path, part in zip(paths, parts, strict=True):
        if not isinstance(part, StandIn):
            raise NoPassError(f"{path} is not packed")
        if (part.format, part.dtype) != (head.format, head.dtype):
            raise NoPassError(f"{path} has other types than the head")
        is_placed = part.packed is parts[0].packed and part.outputs.start == start
        if not is_placed or list(part.packed.shape) != argument.shape:
            raise NoPassError(f"{path} was changed after it was packed")
        start = part.outputs.stop


def _check_plain(argument: Argument, path: str, part: Any, head: StandIn) -> None:
    if not torch.is_tensor(part):
        return
    if type(part) not in (torch.Tensor, torch.nn.Parameter):
        raise NoPassError(f"{path} is computed or quantised")
    # What the pass takes as f32, the model widens too.
    if part.dtype != head.dtype and (argument.element != "f32" or part.itemsize > 4):
        raise NoPassError(f"{path} is {part.dtype}, and the model {head.dtype}")


def check_weights(model: Any, manifest: Manifest) -> None:
    head = model.get_output_embeddings().weight
    for argument in manifest.having(*_WEIGHTS):
        for paths in argument.sources:
            parts = [_find(model, path) for path in paths]
            if argument.role in ("linear", "experts"):
                _check_packed(argument, paths, parts, head)
            for path, part in zip(paths, parts, strict=True):
                if (device := getattr(part, "device", head.device)) != head.device:
                    raise NoPassError(f"{path} is on {device}, and the model on {head.device}")
                if argument.role in ("router", "values"):
                    _check_plain(argument, path, part, head)


def _join(argument: Argument, parts: list[Any]) -> Any:
    if argument.role in ("linear", "experts"):
        return parts[0].packed
    if argument.role == "router":
        return pack(parts[0].detach(), argument.element)
    if not argument.shape:
        return float(parts[0])
    values = torch.cat(parts) if len(parts) > 1 else parts[0].detach()
    if argument.is_transposed:
        values = values.flatten(1).T
    dtype = getattr(torch, FLOAT_FORMATS[argument.element])
    return values.to(dtype).expand(argument.shape).contiguous()


def gather_weights(model: Any, manifest: Manifest) -> dict[str, Any]:
    """Returns them by their arguments' names, once they have passed `check_weights`."""
    weights, find = {}, functools.partial(_find, model)
    for argument in manifest.having(*_WEIGHTS):
        found = [_join(argument, list(map(find, paths))) for paths in argument.sources]
        weights[argument.name] = found if argument.is_list else found[0]
    return weights
