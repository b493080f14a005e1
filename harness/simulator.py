"""The simulator's C API, and meters of the traffic that it sees."""

import ctypes
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias
from unittest import mock

import numpy as np

import spec_kernels as sk
from spec_kernels._arrays import Framework
from spec_kernels._commands.tools import PREFIX

SECTOR_BYTES = 32

Array: TypeAlias = np.ndarray[Any, Any]


class Tensor(ctypes.Structure):
    """`spec_sim_tensor`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
        ("element_size", ctypes.c_int64),
        ("rank", ctypes.c_int32),
        ("flags", ctypes.c_uint32),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
    )


@functools.cache
def load_simulator() -> ctypes.CDLL:
    """The library that the package loads, so that `sk.simulator_counts()` sees these launches."""
    library = ctypes.CDLL(str(PREFIX / "lib" / "libspec_simulator.so"))
    library.spec_sim_last_error.restype = ctypes.c_char_p
    return library


def get_traffic(names: Sequence[bytes]) -> Array:
    """Returns the bytes read and written so far, then the sectors, for each tensor."""
    traffic = (ctypes.c_uint64 * 4 * len(names))()
    for name, own in zip(names, traffic, strict=True):
        load_simulator().spec_sim_get_tensor_traffic(name, own)
    return np.array(traffic, np.int64)


class RowMeter:
    """Counts the next call's reads row by row: the simulator charges an access to the first
    declared tensor that holds it, and these come before the runtime's own."""

    def __init__(self, name: str, logits: Array) -> None:
        self._shape = logits.shape[:-1]
        self._names = [f"{name}{index}".encode() for index in np.ndindex(self._shape)]
        self._before = self._traffic()
        for label, row in zip(self._names, logits.reshape(-1, logits.shape[-1]), strict=True):
            tensor = Tensor(label, row.ctypes.data, row.nbytes)
            if load_simulator().spec_sim_declare_tensor(ctypes.byref(tensor)):
                raise RuntimeError(f"the simulator refused {label!r}")

    def _traffic(self) -> Array:
        return get_traffic(self._names).reshape(*self._shape, 4)

    def read(self) -> tuple[Array, Array]:
        """Returns the bytes and the sectors read from each row."""
        traffic = self._traffic() - self._before
        return traffic[..., 0], traffic[..., 2]


def allocate(shape: tuple[int, ...], dtype: Any = np.int32) -> Array:
    """Aligns as cuMemAlloc would, which decides how accesses fall into sectors."""
    size = np.dtype(dtype).itemsize * math.prod(shape)
    memory = np.empty(size + 256, np.uint8)
    start = -memory.ctypes.data % 256
    aligned: Array = memory[start : start + size].view(dtype).reshape(shape)
    return aligned


@contextmanager
def count_totals(allocator: Callable[..., Array] = allocate) -> Iterator[dict[str, int]]:
    """Yields a dictionary that holds the block's counts once it has ended.

    The package takes its workspaces and outputs from `allocator` meanwhile.
    """
    totals: dict[str, int] = {}
    before = sk.simulator_counts()
    own = staticmethod(allocator)
    with mock.patch.multiple(Framework, empty=own, workspace=own):
        yield totals
    totals.update((name, count - before[name]) for name, count in sk.simulator_counts().items())


def get_sector_use(totals: Mapping[str, int]) -> float:
    """Returns the share of the fetched sectors' bytes that were asked for."""
    return totals["bytes_read"] / (SECTOR_BYTES * totals["sectors_read"])
