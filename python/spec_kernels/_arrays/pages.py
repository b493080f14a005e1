"""Host memory for weights, which are written once and streamed many times."""

import math
import mmap
from contextlib import suppress

import numpy as np

from spec_kernels._arrays.types import HostArray

_CACHE_LINE, _HUGE_PAGE = 64, 2 << 20


def allocate_words(shape: tuple[int, ...]) -> HostArray:
    """Returns int32s that start at a cache line, and lie on huge pages as far as they fill them.

    Faults on small pages would take most of the time of packing.
    """
    size = 4 * math.prod(shape)
    if size < _HUGE_PAGE:
        memory = np.empty(size + _CACHE_LINE, np.uint8)
        start = -memory.ctypes.data % _CACHE_LINE
    else:
        # The slack is never touched, so it takes no memory.
        pages = mmap.mmap(-1, size + _HUGE_PAGE, flags=mmap.MAP_PRIVATE)
        memory = np.frombuffer(pages, np.uint8)
        start = -memory.ctypes.data % _HUGE_PAGE
        # Linux may have been built without huge pages.
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE, start, size)
    return memory[start : start + size].view(np.int32).reshape(shape)
