"""Host memory for weights, which are written once and streamed many times."""

import math
import mmap
from contextlib import suppress

import numpy as np

from spec_kernels._arrays.types import HostArray

_CACHE_LINE, _HUGE_PAGE = 64, 2 << 20
_SLAB = 64 << 20


def _map_bytes(size: int) -> HostArray:
    """They lie on huge pages as far as they fill them."""
    # The slack is never touched, so it takes no memory.
    pages = mmap.mmap(-1, size + _HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    memory = np.frombuffer(pages, np.uint8)
    start = -memory.ctypes.data % _HUGE_PAGE
    # Linux may have been built without huge pages.
    with suppress(OSError):
        pages.madvise(mmap.MADV_HUGEPAGE, start, size)
    return memory[start : start + size]


def allocate_words(shape: tuple[int, ...]) -> HostArray:
    """Returns int32s that start at a cache line, on huge pages if they are many.

    Faults on small pages would take most of the time of packing.
    """
    if (size := 4 * math.prod(shape)) >= _HUGE_PAGE:
        return _map_bytes(size).view(np.int32).reshape(shape)
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(np.int32).reshape(shape)


class Slabs:
    """Puts arrays side by side, so that small ones lie on huge pages too, which stream faster.

    Their memory is freed together, so they should live equally long.
    """

    def __init__(self) -> None:
        self._free: HostArray = np.empty(0, np.uint8)

    def allocate_words(self, shape: tuple[int, ...]) -> HostArray:
        if (size := 4 * math.prod(shape)) > _SLAB // 4:
            return allocate_words(shape)
        if size > len(self._free):
            self._free = _map_bytes(_SLAB)
        taken, self._free = self._free[:size], self._free[size + -size % _CACHE_LINE :]
        return taken.view(np.int32).reshape(shape)
