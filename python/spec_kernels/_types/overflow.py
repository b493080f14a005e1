"""Finds the finite weights that packing has turned into infinities."""

from typing import Any

import numpy as np

from spec_kernels._arrays import (
    Array,
    Operand,
    as_float32,
    is_torch_tensor,
    library_of,
    rearrange,
    widen_bf16,
)
from spec_kernels._support.limits import PANEL_OUTPUTS
from spec_kernels._types.packing import PackedType, unpack, view_scales

_SOURCES_THAT_OVERFLOW = {
    "f32": (),
    "f16": ("float32", "bfloat16"),
    "bf16": ("float32",),
    "int8": ("float32", "bfloat16"),
    "int4": ("float32", "bfloat16"),
}
# The bits of an infinity, or of the least bf16 scale that the greatest code makes one.
_LEAST_SUSPECT = {"f16": 0x7C00, "bf16": 0x7F80, "int8": 0x7C00, "int4": 0x7E00}
_CACHED_WORDS = 1 << 17


def check_range(source: Operand, dtype: str, words: Array, type_: PackedType) -> None:
    """Raises if a finite weight of `source` is infinite in `words`, its packed form."""
    if dtype not in _SOURCES_THAT_OVERFLOW[type_.format]:
        return
    # The result is smaller than the source, and its scales are far smaller.
    halves = words if type_.format in ("f16", "bf16") else view_scales(words, type_)
    step = (
        max(1, 4 * _CACHED_WORDS // halves[0].nbytes) if type(words) is np.ndarray else len(words)
    )
    for start in range(0, len(words), step):
        if _has_suspect(halves[start : start + step], _LEAST_SUSPECT[type_.format]):
            for panel in range(start, min(start + step, len(words))):
                _check_panel(source, words, type_, panel)


def _has_suspect(words: Array, least: int) -> bool:
    """Whether the magnitude of a 16-bit float in `words` has the bits `least`, or greater ones."""
    library = library_of(words)
    if is_torch_tensor(words):
        # torch has no maximum of unsigned integers. Any type of float orders the bits alike.
        ends = library.stack(library.aminmax(words.view(library.bfloat16)))
        return bool(((ends.view(library.int16) & 0x7FFF) >= least).any())
    return bool(
        words.view(np.int16).max() >= least or words.view(np.uint16).max() >= least | 0x8000
    )


def _check_panel(source: Operand, words: Array, type_: PackedType, panel: int) -> None:
    rows: Any = rearrange(source, lambda array: array[panel * PANEL_OUTPUTS :][:PANEL_OUTPUTS])
    if type(rows) is tuple:
        rows = widen_bf16(rows[0])
    library, rows = library_of(rows), as_float32(rows)
    with np.errstate(over="ignore", invalid="ignore"):
        packed = unpack(words[panel : panel + 1], type_._replace(outputs=len(rows)))
    if is_torch_tensor(rows):
        rows, packed = rows.detach(), library.as_tensor(packed)
    if len(lost := rows[library.isfinite(rows) & library.isinf(packed)]):
        wider = "'bf16' or 'f32'" if type_.format == "f16" else "'f32'"
        raise ValueError(
            f"a weight of {float(lost[0]):.6g} is too large for the format {type_.format!r}, "
            f"where it would be infinite; pack it as {wider}"
        )
