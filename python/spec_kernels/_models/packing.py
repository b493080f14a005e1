"""Packs a model's linear layers and experts, a few at a time, so that it works after every step."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from spec_kernels._arrays.pages import Slabs
from spec_kernels._models.blueprint import find_manifest
from spec_kernels._models.manifest import Argument, Manifest
from spec_kernels._models.memory import page_out, trim_heap
from spec_kernels._models.modules import (
    PackedExperts,
    PackedLinear,
    PackedTable,
    original_class,
    replace,
)
from spec_kernels._models.stand_in import ExpertsStandIn, StandIn
from spec_kernels._models.stock_code import package_of
from spec_kernels._models.weights import find_holder
from spec_kernels._models.wrappers import adapter_modules
from spec_kernels._ops.pack import pack_into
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
    slabs: Slabs = field(default_factory=Slabs)


def _explain_unreadable(weight: Any) -> str | None:
    if type(weight) is not torch.nn.Parameter and not isinstance(weight, StandIn):
        return "its weight is computed or quantised"
    if find_format(weight.dtype) not in FLOAT_FORMATS:
        return f"its weight is {weight.dtype}"
    if weight.device.type not in ("cpu", "cuda"):
        return f"its weight is on the device '{weight.device}'"
    return None


def explain_unpacked(module: Any) -> str | None:
    """Returns why a module that has a matrix cannot be a packed linear layer, if it cannot."""
    if original_class(module) not in (torch.nn.Linear, Conv1D) or "forward" in vars(module):
        return f"a {type(module).__name__} has its own forward method"
    if reason := _explain_unreadable(module._parameters.get("weight")):
        return reason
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


def _pack_pieces(type_: PackedType, pieces: Iterator[torch.Tensor], slabs: Slabs) -> PackedWeight:
    """Each piece has the next outputs, and all but the last fill whole panels."""
    words: Any = None
    start, shape = 0, type_.storage_shape
    for rows in pieces:
        if words is None:
            is_gpu = rows.is_cuda
            words = (
                rows.new_empty(shape, dtype=torch.int32) if is_gpu else slabs.allocate_words(shape)
            )
        stop = start + math.ceil(len(rows) / PANEL_OUTPUTS)
        pack_into(words[start : (start := stop)], rows, type_.format)
    return PackedWeight(words, type_, is_torch=True)


def _pack_rows(layers: list[Any], format: str, packing: PackingOptions) -> PackedWeight:
    """Packs the layers' weights as one, whose outputs are theirs in turn."""
    sizes, inputs = [_shape_of(layer)[0] for layer in layers], _shape_of(layers[0])[1]
    step = max(1, _PIECE_ELEMENTS // inputs // PANEL_OUTPUTS) * PANEL_OUTPUTS

    def read_pieces() -> Iterator[torch.Tensor]:
        for start in range(0, sum(sizes), step):
            firsts = (start - sum(sizes[:index]) for index in range(len(layers)))
            spans = [
                (layer, max(first, 0), first + step)
                for layer, size, first in zip(layers, sizes, firsts, strict=True)
                if -step < first < size
            ]
            rows = [_read(*span) for span in spans]
            yield rows[0] if len(rows) == 1 else torch.cat(rows)
            for span in spans if packing.releases_sources else ():
                _release(*span)

    return _pack_pieces(PackedType(sum(sizes), inputs, format), read_pieces(), packing.slabs)


def _pack_matrices(
    weight: Any, argument: Argument, format: str, packing: PackingOptions
) -> PackedWeight:
    """Packs a matrix, or two, of each expert."""
    outputs, inputs = map(int, filter(None, argument.shape))
    step = max(1, _PIECE_ELEMENTS * len(weight) // weight.numel())

    def read_pieces() -> Iterator[torch.Tensor]:
        for start in range(0, len(weight), step):
            if isinstance(weight, ExpertsStandIn):
                experts = weight.read_experts(start, start + step)
            else:
                experts = weight.detach()[start : start + step]
                experts = experts.mT if argument.is_transposed else experts
            apart = experts.unflatten(1, (argument.matrices, -1))
            # This copies, which also aligns what a checkpoint has put at any byte.
            padded = torch.nn.functional.pad(apart, (0, 0, 0, -apart.shape[2] % PANEL_OUTPUTS))
            yield padded.flatten(0, 2).contiguous()
            if packing.releases_sources and not isinstance(weight, StandIn):
                page_out(weight.detach()[start : start + step])

    return _pack_pieces(PackedType(outputs, inputs, format), read_pieces(), packing.slabs)


def _install(layer: Any, weight: StandIn) -> None:
    start, stop = weight.outputs.start, weight.outputs.stop
    skipped = start % PANEL_OUTPUTS
    panels = view_panels(weight.packed, start - skipped, stop)
    replace(layer, PackedLinear, packed_weight=weight, panels=panels, skipped=skipped)
    layer._parameters["weight"] = weight


def _pack_group(layers: list[Any], holders: dict[int, list[Any]], packing: PackingOptions) -> None:
    """`holders` has the modules that share each weight."""
    source = layers[0].weight
    format = packing.format or str(find_format(source.dtype))
    packed = _pack_rows(layers, format, packing).to(packing.device or source.device)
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


def _list_holders(model: Any, manifest: Manifest | None, role: str) -> Iterator[Any]:
    """Yields an argument, and the modules and attributes that one of its elements is made of."""
    for argument in manifest.having(role) if manifest else ():
        for paths in argument.sources:
            yield argument, [find_holder(model, path) for path in paths]


def _find_groups(
    model: Any, manifest: Manifest | None, holders: dict[int, list[Any]]
) -> list[list[Any]]:
    """The layers that a compiled pass takes as one are a group, and any other is its own."""
    # A router decides between experts, so it is never rounded.
    skipped = {places[0][0] for _, places in _list_holders(model, manifest, "router")}
    skipped |= adapter_modules(model)
    candidates = (module for module in model.modules() if module not in skipped)
    groups = {module: [module] for module in candidates if not explain_unpacked(module)}
    for _, places in _list_holders(model, manifest, "linear"):
        layers = [layer for layer, _ in places]
        if all(layer in groups and len(holders[id(layer.weight)]) == 1 for layer in layers):
            kinds = {(p.weight.dtype, p.weight.device, _shape_of(p)[1]) for p in layers}
            if len(kinds) == 1:
                groups[layers[0]] = [groups.pop(layer)[0] for layer in layers]
    return list(groups.values())


def _find_experts(model: Any, manifest: Manifest | None) -> list[tuple[Any, str, Argument]]:
    """Returns the module and the name of each stack of matrices that is as the config says."""
    found = []
    for argument, ((module, name),) in _list_holders(model, manifest, "experts"):
        is_stock = module is not None and package_of(original_class(module)) == "transformers"
        if is_stock and not _explain_unreadable(weight := module._parameters.get(name)):
            count, *sizes = weight.shape
            outputs, inputs = reversed(sizes) if argument.is_transposed else sizes
            whole = argument.matrices * PANEL_OUTPUTS
            if [count * (outputs + -outputs % whole), inputs] == argument.shape:
                found.append((module, name, argument))
    return found


def _pack_experts(module: Any, name: str, argument: Argument, packing: PackingOptions) -> None:
    source = module._parameters[name]
    format = packing.format or str(find_format(source.dtype))
    packed = _pack_matrices(source, argument, format, packing)
    module._parameters[name] = ExpertsStandIn(
        packed.to(packing.device or source.device),
        tuple(source.shape),
        packing.dtype or source.dtype,
        argument.is_transposed,
        argument.matrices,
    )
    replace(module, PackedExperts)


def _may_overflow(weight: Any) -> bool:
    """No format has a smaller range than f16."""
    if isinstance(weight, StandIn):
        return False
    least, most = weight.detach().aminmax()
    return not max(-least, most) <= torch.finfo(torch.float16).max


def check_range(model: Any, format: str) -> None:
    """Raises what packing would for a weight that overflows, before any layer has been rounded."""
    trial = PackingOptions(format, releases_sources=False)
    for layer in model.modules():
        if not explain_unpacked(layer) and _may_overflow(layer.weight):
            _pack_rows([layer], format, trial)
    for module, name, argument in _find_experts(model, find_manifest(model)):
        if _may_overflow(weight := module._parameters[name]):
            _pack_matrices(weight, argument, format, trial)


def pack_layers(model: Any, packing: PackingOptions) -> None:
    """Packs every linear layer and expert that can be, and is not yet in the format."""

    def is_due(weight: Any) -> bool:
        return not isinstance(weight, StandIn) or packing.format not in (None, weight.format)

    manifest, holders = find_manifest(model), defaultdict(list)
    for module, name, argument in _find_experts(model, manifest):
        if is_due(module._parameters[name]):
            _pack_experts(module, name, argument, packing)
            trim_heap()
    for module in model.modules():
        if "weight" in module._parameters:
            holders[id(module._parameters["weight"])].append(module)
    groups = _find_groups(model, manifest, holders)
    # The largest goes last, when the others may have made room.
    for layers in sorted(groups, key=lambda group: group[0].weight.numel()):
        if is_due(layers[0].weight):
            _pack_group(layers, holders, packing)
            trim_heap()
