"""Sorts the caches of a model's layers into groups that can each be one launch's arguments."""

from typing import Any

from spec_kernels import _native
from spec_kernels._arguments.slots import view_as_nhd
from spec_kernels._arrays import Framework, Operand, adopt_in_place, rearrange, shape_of


def split_layers(name: str, given: Any, rank: int) -> list[Operand]:
    """Returns arrays to be written, given one of that rank, a list of them, or a stack."""
    if isinstance(given, list | tuple):
        return [adopt_in_place(name, layer) for layer in given]
    if len(shape_of(whole := adopt_in_place(name, given))) != rank + 1:
        return [whole]
    if isinstance(whole, tuple):
        return [(layer,) for layer in whole[0]]
    return list(whole)


def _read_layers(name: str, given: Any, layout: str) -> list[Operand]:
    return [view_as_nhd(name, layer, layout) for layer in split_layers(name, given, 4)]


def read_caches(k_cache: Any, v_cache: Any, layout: str) -> list[Operand]:
    """Returns every cache, given one layer's, lists of them, stacks of them, or None."""
    if k_cache is None and v_cache is None:
        return []
    keys = _read_layers("k_cache", k_cache, layout)
    values = _read_layers("v_cache", v_cache, layout)
    if len(keys) != len(values):
        raise ValueError(f"'k_cache' has {len(keys)} layers, but 'v_cache' has {len(values)}")
    return keys + values


def _cut_to_common_slots(caches: list[Operand], is_paged: bool) -> list[Operand]:
    """A request must pass or fail in all launches alike, so each sees the slots that all have."""
    counts, sizes = ({shape_of(cache)[dim] for cache in caches} for dim in (0, 1))
    shared, what = (sizes, "page size") if is_paged else (counts, "batch size")
    if len(shared) > 1:
        raise ValueError(f"the caches must have one {what}, not {sorted(shared)}")
    return [rearrange(cache, lambda whole: whole[: min(counts), : min(sizes)]) for cache in caches]


def group_caches(
    caches: list[Operand], framework: Framework, is_paged: bool, room: int
) -> list[list[Operand]]:
    """Returns one group or more, of up to `room`. A cache that layers share is in them once."""
    named: dict[str, object] = {f"cache {index}": cache for index, cache in enumerate(caches)}
    layouts = _native.Tensors(named, framework.lender).layouts()
    alike: dict[bytes, list[Operand]] = {}
    seen: dict[int, bytes] = {}
    for cache, (address, layout) in zip(caches, layouts, strict=True):
        if address not in seen:
            seen[address] = layout
            alike.setdefault(layout, []).append(cache)
        elif seen[address] != layout and 0 not in shape_of(cache):
            raise ValueError("two caches are different views of the same memory")

    groups = list(alike.values())
    if len(groups) > 1:
        cut = iter(_cut_to_common_slots([cache for group in groups for cache in group], is_paged))
        groups = [[next(cut) for _ in group] for group in groups]
    return [
        group[start : start + room] for group in groups for start in range(0, len(group), room)
    ] or [[]]
