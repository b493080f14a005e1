"""Gives the memory of weights that have been packed back to the system."""

import ctypes
import mmap

import torch

_MADV_PAGEOUT = 21
_libc = ctypes.CDLL(None)


def page_out(weight: torch.Tensor) -> None:
    """Drops a memory-mapped checkpoint's pages from memory. Reading them brings them back.

    They would otherwise stay for as long as any tensor of that file does.
    """
    if not weight.is_cpu or not weight.is_contiguous() or weight.untyped_storage().resizable():
        return
    start = weight.data_ptr() // mmap.PAGESIZE * mmap.PAGESIZE
    size = weight.data_ptr() + weight.nbytes - start
    # This is only advice, so a failure does not matter.
    _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), _MADV_PAGEOUT)


def trim_heap() -> None:
    """glibc keeps what is freed for its next allocations, which packed weights are not."""
    if trim := getattr(_libc, "malloc_trim", None):
        trim(0)
