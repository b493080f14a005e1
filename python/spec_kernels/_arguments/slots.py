"""Reads the arguments that say where a request's rows and slots are, and how a cache is stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spec_kernels._arrays import ArrayLike, Framework, Operand, rearrange, shape_of
from spec_kernels._ir import Type
from spec_kernels._support.limits import MAX_DRAFTS, MAX_HEAD_SIZE, check_float, check_integer

_LAYOUTS = {"NHD": "[pages, page_size, Hkv, D]", "HND": "[pages, Hkv, page_size, D]"}


@dataclass(frozen=True, eq=False)
class PageIndex:
    """FlashInfer's form of a page table."""

    indptr: ArrayLike
    """[B+1]. Request b has the pages `indices[indptr[b]:indptr[b + 1]]`."""
    indices: ArrayLike
    last_page_len: ArrayLike | None = None
    """[B] slots in use on each last page, with the tree's rows. Read if `context_lens` is None."""


def check_layout(layout: str) -> None:
    if not isinstance(layout, str) or layout not in _LAYOUTS:
        raise ValueError(f"layout must be 'NHD' or 'HND', not {layout!r}")


def view_as_nhd(name: str, cache: Operand, layout: str) -> Operand:
    """The kernels take any strides, so one serves both layouts."""
    if (cache[0] if isinstance(cache, tuple) else cache).ndim != 4:
        raise ValueError(f"'{name}' must be {_LAYOUTS[layout]}, but it is {list(shape_of(cache))}")
    return cache if layout == "NHD" else rearrange(cache, lambda array: array.swapaxes(1, 2))


def add_packed_rows(
    inputs: dict[str, object],
    framework: Framework,
    row_offsets: ArrayLike | None,
    max_drafts: int | None,
) -> int | None:
    """Returns N, or None if rows are not packed."""
    if (row_offsets is None) != (max_drafts is None):
        raise ValueError("packed rows need both row_offsets and max_drafts")
    if row_offsets is None:
        return None
    inputs["row_offsets"] = framework.adopt("row_offsets", row_offsets)
    inputs["max_drafts"] = num_drafts = check_integer("max_drafts", max_drafts, 0, MAX_DRAFTS)
    return num_drafts


def add_slots(
    inputs: dict[str, object],
    framework: Framework,
    page_table: ArrayLike | PageIndex | None,
    context_lens: ArrayLike | None,
    row_offsets: ArrayLike | None,
    max_drafts: int | None,
) -> int:
    """Returns the batch size."""
    adopt = framework.adopt
    index = page_table if isinstance(page_table, PageIndex) else None
    if context_lens is not None:
        inputs["context_lens"] = lengths = adopt("context_lens", context_lens)
    elif index and index.last_page_len is not None:
        inputs["last_page_lens"] = lengths = adopt("last_page_len", index.last_page_len)
    else:
        raise ValueError("context_lens may be None only beside caches and a last_page_len")
    if index:
        inputs["page_indices"] = adopt("indices", index.indices)
        inputs["page_offsets"] = adopt("indptr", index.indptr)
    elif page_table is not None:
        inputs["page_table"] = adopt("page_table", page_table)

    if row_offsets is not None or max_drafts is not None:
        add_packed_rows(inputs, framework, row_offsets, max_drafts)
    # `Call` checks the rank.
    return framework.last_size(lengths)


def count_drafts(
    name: str, shape: tuple[int, ...], max_drafts: int | None, row: str = "heads, D"
) -> int:
    """Returns the N of [B, N+1, `row`], after `add_packed_rows` has checked `max_drafts`."""
    if max_drafts is not None:
        return int(max_drafts)
    if len(shape) != 3 + row.count(","):
        raise ValueError(f"'{name}' must be [B, N+1, {row}], but it is {list(shape)}")
    if not 1 <= (rows := shape[1]) <= MAX_DRAFTS + 1:
        raise ValueError(
            f"the number of rows of '{name}' must be from 1 to {MAX_DRAFTS + 1}, not {rows}"
        )
    return rows - 1


def _for_each_head(framework: Framework, scale: Operand, heads: int) -> Operand:
    return rearrange(scale, lambda array: framework.repeat(array.reshape(()), heads))


def add_scales(inputs: dict[str, Any], framework: Framework, k_scale: Any, v_scale: Any) -> None:
    if k_scale is None and v_scale is None:
        return
    for name, scale in (("k_scale", k_scale), ("v_scale", v_scale)):
        if scale is None:
            continue
        if np.isscalar(scale) or (isinstance(scale, np.ndarray) and scale.ndim == 0):
            inputs[name] = check_float(name, scale, positive=True)
            continue
        inputs[name] = array = framework.adopt_rows(name, scale)
        if shape_of(array) in ((), (1,)):
            # Engines keep a layer's scale on the GPU, where reading it would make the host wait.
            inputs[name] = _for_each_head(framework, array, shape_of(inputs["k_cache"])[2])


def check_head_size(cache: Type) -> None:
    size = check_integer("the head size", cache.sizes[-1], 1, MAX_HEAD_SIZE)
    if size * cache.element_bytes % 4:
        raise ValueError(
            f"a head must be a multiple of 4 bytes, which {size} of {cache.dtype} are not"
        )
