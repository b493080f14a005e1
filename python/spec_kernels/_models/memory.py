"""Gives the memory of weights that have been packed back to the system."""

import ctypes
import math
import mmap
import os

import numpy as np
import torch

_MADV_PAGEOUT = 21
_IS_FILE_PAGE = np.uint64(1 << 61)
_libc = ctypes.CDLL(None)


def _is_as_in_its_file(start: int, size: int) -> bool:
    """Whether every page is the file's own, and none a private copy that holds a change."""
    first, count = start // mmap.PAGESIZE, math.ceil(size / mmap.PAGESIZE)
    try:
        with open("/proc/self/pagemap", "rb", buffering=0) as table:
            entries = np.frombuffer(os.pread(table.fileno(), 8 * count, 8 * first), np.uint64)
    except OSError:
        return False
    return int(np.count_nonzero(entries & _IS_FILE_PAGE)) == count


def page_out(weight: torch.Tensor) -> None:
    """Drops a memory-mapped checkpoint's pages from memory. Reading them brings them back.

    They would otherwise stay for as long as any tensor of that file does.
    """
    if not weight.is_cpu or not weight.is_contiguous() or weight.untyped_storage().resizable():
        return
    start = weight.data_ptr() // mmap.PAGESIZE * mmap.PAGESIZE
    size = weight.data_ptr() + weight.nbytes - start
    # Paging out keeps changes, but it also empties the system's cache, which slows the next load.
    advice = mmap.MADV_DONTNEED if _is_as_in_its_file(start, size) else _MADV_PAGEOUT
    # This is only advice, so a failure does not matter.
    _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), advice)


def trim_heap() -> None:
    """glibc keeps what is freed for its next allocations, which packed weights are not."""
    if trim := getattr(_libc, "malloc_trim", None):
        trim(0)
