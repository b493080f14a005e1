"""Packs a model's linear layers, a few at a time, so that it works after every step."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from spec_kernels._arrays.pages import allocate_words
from spec_kernels._models.families import find_family
from spec_kernels._models.memory import page_out, trim_heap
from spec_kernels._models.modules import PackedLinear, PackedTable, original_class, replace
from spec_kernels._models.projection import Projection
from spec_kernels._models.stand_in import StandIn
from spec_kernels._models.wrappers import adapter_modules
from spec_kernels._ops.pack import pack
from spec_kernels._packed import PackedWeight, view_panels
from spec_kernels._support.limits import MAX_INPUTS, MAX_VOCABULARY, PANEL_OUTPUTS
from spec_kernels._types.packing import FLOAT_FORMATS, PackedType, find_format

# A larger weight is packed in pieces, so that its source is never all in memory beside it.
_PIECE_ELEMENTS = 1 << 22


@dataclass(frozen=True)
class PackingOptions:
    format: str | None
    """None is each weight's own type."""
    releases_sources: bool = True
    device: Any = None
    """Where the packed weights go, if not where their sources are."""
    dtype: Any = None
    """The type that the layers take and give, if not their weights'."""


def explain_unpacked(module: Any) -> str | None:
    """Returns why a module that has a matrix cannot be a packed linear layer, if it cannot."""
    if original_class(module) not in (torch.nn.Linear, Conv1D) or "forward" in vars(module):
        return f"a {type(module).__name__} has its own forward method"
    weight = module._parameters.get("weight")
    if type(weight) not in (torch.nn.Parameter, StandIn):
        return "its weight is computed or quantised"
    if find_format(weight.dtype) not in FLOAT_FORMATS:
        return f"its weight is {weight.dtype}"
    if weight.device.type not in ("cpu", "cuda"):
        return f"its weight is on the device '{weight.device}'"
    outputs, inputs = _shape_of(module)
    if not (0 < outputs <= MAX_VOCABULARY and 0 < inputs <= MAX_INPUTS):
        return f"the kernels take no weight of {outputs} by {inputs}"
    return None


def _shape_of(layer: Any) -> tuple[int, int]:
    rows, columns = layer.weight.shape
    return (columns, rows) if isinstance(layer, Conv1D) else (rows, columns)


def _read(layer: Any, start: int, stop: int) -> torch.Tensor:
    weight = layer.weight
    if isinstance(weight, StandIn):
        return weight.read_outputs(start, stop)
    rows = (weight.detach().T if isinstance(layer, Conv1D) else weight.detach())[start:stop]
    # A checkpoint may put a tensor at any byte.
    return rows.clone() if rows.data_ptr() % rows.itemsize else rows


def _release(layer: Any, start: int, stop: int) -> None:
    if not isinstance(weight := layer.weight, StandIn):
        if not isinstance(layer, Conv1D):
            page_out(weight.detach()[start:stop])
        elif stop >= layer.nf:
            page_out(weight)


def _pack_rows(layers: list[Any], format: str, releases_sources: bool) -> PackedWeight:
    """Packs the layers' weights as one, whose outputs are theirs in turn."""
    sizes, inputs = [_shape_of(layer)[0] for layer in layers], _shape_of(layers[0])[1]
    type_ = PackedType(sum(sizes), inputs, format)
    step = max(1, _PIECE_ELEMENTS // inputs // PANEL_OUTPUTS) * PANEL_OUTPUTS
    whole = None
    for start in range(0, type_.outputs, step):
        firsts = (start - sum(sizes[:index]) for index in range(len(layers)))
        spans = [
            (layer, max(first, 0), first + step)
            for layer, size, first in zip(layers, sizes, firsts, strict=True)
            if -step < first < size
        ]
        rows = [_read(*span) for span in spans]
        piece = pack(rows[0] if len(rows) == 1 else torch.cat(rows), format)
        for span in spans if releases_sources else ():
            _release(*span)
        if step >= type_.outputs:
            return piece
        if whole is None:
            allocate = piece.data.new_empty if piece.data.is_cuda else allocate_words
            whole = PackedWeight(allocate(type_.storage_shape), type_, is_torch=True)
        whole.data[start // PANEL_OUTPUTS :][: len(piece.data)] = piece.data
    assert whole
    return whole


def _install(layer: Any, weight: StandIn) -> None:
    start, stop = weight.outputs.start, weight.outputs.stop
    skipped = start % PANEL_OUTPUTS
    projection = Projection(view_panels(weight.packed, start - skipped, stop))
    replace(layer, PackedLinear, packed_weight=weight, projection=projection, skipped=skipped)
    layer._parameters["weight"] = weight


def _pack_group(layers: list[Any], holders: dict[int, list[Any]], packing: PackingOptions) -> None:
    """`holders` has the modules that share each weight."""
    source = layers[0].weight
    format = packing.format or str(find_format(source.dtype))
    packed = _pack_rows(layers, format, packing.releases_sources).to(
        packing.device or source.device
    )
    start, dtype = 0, packing.dtype or source.dtype
    for layer in layers:
        outputs = range(start, start := start + _shape_of(layer)[0])
        weight = StandIn(packed, outputs, dtype, isinstance(layer, Conv1D))
        for holder in holders[id(layer.weight)]:
            if holder is layer:
                _install(layer, weight)
            elif isinstance(holder, torch.nn.Embedding):
                replace(holder, PackedTable)
                holder._parameters["weight"] = weight
            elif original_class(holder) is original_class(layer) and not explain_unpacked(holder):
                _install(holder, weight)


def _find_groups(model: Any, holders: dict[int, list[Any]]) -> list[list[Any]]:
    """The projections into one attention or delta net are a group, and any other is its own."""
    adapters = adapter_modules(model)
    candidates = (module for module in model.modules() if module not in adapters)
    groups = {module: [module] for module in candidates if not explain_unpacked(module)}
    if not (family := find_family(model)):
        return list(groups.values())
    mixers = [(attention, family.attention_in) for attention in family.attentions_of(model)]
    for mixer, names in mixers + [(net, family.delta_in) for net in family.delta_nets_of(model)]:
        layers: list[Any] = [getattr(mixer, name, None) for name in names]
        if all(layer in groups and len(holders[id(layer.weight)]) == 1 for layer in layers):
            kinds = {(p.weight.dtype, p.weight.device, p.bias is None) for p in layers}
            if len(kinds) == 1:
                groups[layers[0]] = [groups.pop(layer)[0] for layer in layers]
    return list(groups.values())


def check_range(model: Any, format: str) -> None:
    """Raises what packing would for a weight that overflows, before any layer has been rounded."""
    for layer in model.modules():
        if not explain_unpacked(layer) and not isinstance(layer.weight, StandIn):
            least, most = layer.weight.detach().aminmax()
            # No format has a smaller range than f16.
            if not max(-least, most) <= torch.finfo(torch.float16).max:
                _pack_rows([layer], format, releases_sources=False)


def pack_layers(model: Any, packing: PackingOptions) -> None:
    """Packs every linear layer that can be, and is not yet in the format."""
    holders = defaultdict(list)
    for module in model.modules():
        if (weight := module._parameters.get("weight")) is not None:
            holders[id(weight)].append(module)
    # The largest goes last, when the others may have made room.
    for layers in sorted(_find_groups(model, holders), key=lambda group: group[0].weight.numel()):
        weight = layers[0].weight
        if not isinstance(weight, StandIn) or packing.format not in (None, weight.format):
            del weight
            _pack_group(layers, holders, packing)
            trim_heap()
