"""Turns a model into an accelerated one, and guards it afterwards."""

import copy
import weakref
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from transformers import PreTrainedModel

from spec_kernels._models.families import Family, find_family
from spec_kernels._models.inspection import LiveAcceleration
from spec_kernels._models.modules import (
    Fused,
    FusedMlp,
    GatedRmsNorm,
    PackedLinear,
    PagedAttention,
    TreeDeltaNet,
    check_unconverted,
    original_class,
    replace,
)
from spec_kernels._models.packing import PackingOptions, pack_layers
from spec_kernels._models.projection import Projection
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


def _find_packed(module: Any, names: tuple[str, ...]) -> list[Any]:
    """Returns the children of these names if all are packed, and otherwise none."""
    layers = [module._modules.get(name) for name in names]
    return layers if all(isinstance(layer, PackedLinear) for layer in layers) else []


def _install_fused(
    module: Any, replacement: type, layers: list[Any], project_in: Projection, **more: Any
) -> None:
    """`layers` are those that read the module's input, and then the one that gives its output."""
    *inputs, output = layers
    parts = {"inputs": tuple(inputs), "project_in": project_in, "output": output}
    replace(module, replacement, fused_children=dict(module._modules), **parts, **more)


def _fuse_mlp(family: Family, mlp: Any) -> None:
    layers = _find_packed(mlp, (*family.mlp_in, family.mlp_out))
    if (
        layers
        and not any(layer.skipped for layer in layers)
        and (activation := family.activation_of(mlp))
    ):
        first, *up = (layer.projection.packed for layer in layers[:-1])
        if all((own.shape, own.format) == (first.shape, first.format) for own in up):
            module, widen = mlp._modules[family.activation], Projection(first, activation, *up)
            held = module, vars(module).get("act")
            _install_fused(mlp, FusedMlp, layers, widen, activation=held)


def _fuse_mixer(mixer: Any, replacement: type, names: tuple[str, ...], **more: Any) -> None:
    """Its layers that share an input must have been packed as one, in their order."""
    if not (layers := _find_packed(mixer, names)) or layers[-1].skipped:
        return
    weights = [layer.packed_weight for layer in layers[:-1]]
    packed = weights[0].packed
    bounds = [0, *(weight.outputs.stop for weight in weights)]
    if all(weight.packed is packed for weight in weights) and bounds == [
        *(weight.outputs.start for weight in weights),
        packed.shape[0],
    ]:
        _install_fused(mixer, replacement, layers, Projection(packed), **more)


def _sort_columns(net: Any) -> torch.Tensor:
    """Qwen3-Next has each key head's q, k, v and gates together, and then each one's b and a."""
    group = net.num_v_heads // net.num_k_heads
    parts, start = [], 0
    for sizes in ([net.head_k_dim] * 2 + [group * net.head_v_dim] * 2, [group] * 2):
        columns = torch.arange(start, start := start + net.num_k_heads * sum(sizes))
        parts += [part.flatten() for part in columns.view(net.num_k_heads, -1).split(sizes, 1)]
    return torch.cat(parts).to(net.A_log.device)


def _fuse(model: Any) -> None:
    """Replaces what surrounds the linear layers."""
    if not (family := find_family(model)):
        return
    for module in model.modules():
        if family.owns(module, "RMSNorm"):
            replace(module, family.norm)
        elif family.owns(module, "RMSNormGated"):
            replace(module, GatedRmsNorm)
        elif family.owns(module, "MLP"):
            _fuse_mlp(family, module)
        elif family.owns(module, "Attention"):
            names = *family.attention_in, family.attention_out
            _fuse_mixer(module, PagedAttention, names, norms_heads=family.norms_heads)
        elif family.owns(module, "GatedDeltaNet"):
            order = _sort_columns(module) if family.groups_by_key_head else None
            _fuse_mixer(module, TreeDeltaNet, (*family.delta_in, "out_proj"), column_order=order)


def _unfuse(model: Any) -> None:
    """Lets go of packed weights that are about to be replaced."""
    for module in model.modules():
        if isinstance(module, Fused):
            for name in (*Fused.__annotations__, *type(module).__bases__[0].__annotations__):
                vars(module).pop(name, None)
            module.__class__ = original_class(module)


def convert(model: Any, packing: PackingOptions) -> None:
    """If this fails, the layers that it has reached are accelerated, and the model still works."""
    # What is made in inference mode could not be used outside it.
    with torch.inference_mode(False), torch.no_grad():
        _unfuse(model)
        try:
            pack_layers(model, packing)
        finally:
            if any(isinstance(module, PackedLinear) for module in model.modules()):
                _guard(model)
                _freeze(model.eval(), packing)
            _fuse(model)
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
