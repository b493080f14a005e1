"""Memory on the first GPU, straight from the driver that the runtime uses.

That may be the simulator, as `SPEC_CUDA_DRIVER` says, where torch's CUDA tensors cannot go.
"""

import ctypes
import functools
import os
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_void_p
from typing import NamedTuple

import numpy as np

_DLPACK_CPU, _DLPACK_CUDA = 1, 2
# What the driver gives every allocation. A kernel's loads depend on an address's alignment.
_ALIGNMENT = 256

_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_CAPSULE_NAME = b"dltensor"


def driver_name() -> str:
    return os.environ.get("SPEC_CUDA_DRIVER") or "libcuda.so.1"


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL(driver_name())


def _call(function: str, *arguments: object) -> None:
    if status := getattr(_driver(), function)(*arguments):
        name = c_char_p(b"an unknown error")
        _driver().cuGetErrorName(status, byref(name))
        raise RuntimeError(f"{function} failed with {name.value!r}")


@functools.cache
def _primary_context() -> c_void_p:
    context = c_void_p()
    _call("cuInit", 0)
    _call("cuDevicePrimaryCtxRetain", byref(context), 0)
    return context


class _ManagedTensor(ctypes.Structure):
    """DLPack's `DLManagedTensor`, flattened."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("type_code", c_uint8),
        ("type_bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("byte_offset", c_size_t),
        ("manager", c_void_p),
        ("deleter", c_void_p),
    )


class View(NamedTuple):
    address: int
    type_code: int
    type_bits: int
    shape: Sequence[int]
    strides: Sequence[int]

    @classmethod
    def from_layout(cls, address: int, layout: bytes) -> "View":
        """Reads an item of `_native.Tensors.layouts`."""
        dtype, *dims = np.frombuffer(layout, np.int64).tolist()
        shape, strides = dims[::2], dims[1::2]
        # A layout gives a size of 1 a stride of 0, which no library would.
        strides = [1 if size == 1 else own for size, own in zip(shape, strides, strict=True)]
        return cls(address, dtype & 0xFF, dtype >> 8, shape, strides)

    @property
    def span(self) -> range:
        """The addresses from its lowest element to its highest, gaps included."""
        if 0 in self.shape:
            return range(0)
        width = self.type_bits // 8
        dims = zip(self.shape, self.strides, strict=True)
        reaches = [(size - 1) * stride * width for size, stride in dims]
        below, above = sum(min(own, 0) for own in reaches), sum(max(own, 0) for own in reaches)
        return range(self.address + below, self.address + above + width)


def _merge(spans: Sequence[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        if merged and span.start < merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged


class Mirror:
    """Copies of host arrays on the GPU, with their strides, alignment and overlaps.

    They last for a `with` block. A scalar stays on the host, where the runtime wants it.
    """

    def __init__(self, views: Sequence[View]) -> None:
        self._views = views
        self._shifts: dict[range, int] = {}
        self._allocations: list[c_void_p] = []
        self._descriptions: list[object] = []

    def __enter__(self) -> "Mirror":
        _call("cuCtxPushCurrent_v2", _primary_context())
        return self

    def __exit__(self, *_: object) -> None:
        # After a fault these fail too, and would hide it.
        for allocation in self._allocations:
            _driver().cuMemFree_v2(allocation)
        _driver().cuCtxPopCurrent_v2(byref(c_void_p()))

    def _allocate(self, size: int) -> int:
        _call("cuMemAlloc_v2", byref(address := c_void_p()), c_size_t(size))
        self._allocations.append(address)
        return address.value

    def _describe(self, view: View, device_type: int) -> object:
        shape, strides = ((c_int64 * len(own))(*own) for own in (view.shape, view.strides))
        kind = len(shape), view.type_code, view.type_bits, 1
        tensor = _ManagedTensor(
            view.address, device_type, 0, *kind, *map(ctypes.addressof, (shape, strides))
        )
        self._descriptions += [shape, strides, tensor]
        return _new_capsule(ctypes.addressof(tensor), _CAPSULE_NAME, None)

    def _find_copy(self, view: View) -> int:
        """Returns where the view's first element is on the GPU, or 0 if it has none."""
        shifts = (shift for span, shift in self._shifts.items() if view.address in span)
        return view.address + next(shifts) if view.span else 0

    def send(self) -> list[object]:
        """Returns a DLPack capsule of each view's copy."""
        for span in _merge([view.span for view in self._views if view.shape]):
            offset = span.start % _ALIGNMENT
            start = self._allocate(offset + len(span)) + offset
            _call("cuMemcpyHtoD_v2", c_void_p(start), c_void_p(span.start), c_size_t(len(span)))
            self._shifts[span] = start - span.start
        return [
            self._describe(view._replace(address=self._find_copy(view)), _DLPACK_CUDA)
            if view.shape
            else self._describe(view, _DLPACK_CPU)
            for view in self._views
        ]

    def make_workspace(self, shape: tuple[int]) -> object:
        return self._describe(View(self._allocate(4 * shape[0]), 0, 32, shape, [1]), _DLPACK_CUDA)

    def fetch(self, written: Sequence[View]) -> None:
        """Brings the gaps back too, so that a test sees a stray write."""
        _call("cuCtxSynchronize")
        for view in written:
            if span := view.span:
                source = c_void_p(span.start + self._find_copy(view) - view.address)
                _call("cuMemcpyDtoH_v2", c_void_p(span.start), source, c_size_t(len(span)))
