"""The array libraries that callers use, and the devices that their arrays live on.

NumPy cannot export bf16 or FP8, so such an array travels as a tuple of one array of its bits.
"""

import functools
import importlib
import operator
import re
import sys
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

from spec_kernels import _native
from spec_kernels._arrays.sharding import Shard

Array: TypeAlias = Any
"""A NumPy array, a torch tensor, or any other DLPack producer."""

_DLPACK_CUDA = 2
_BITS = {"bfloat16": np.uint16, "float8_e4m3fn": np.uint8}


class DeviceKind(IntEnum):
    """The runtime's `spec_device_kind`."""

    CPU = 0
    CUDA = 1
    SIM = 2


Device: TypeAlias = tuple[DeviceKind, int]
CPU = DeviceKind.CPU
"""Quicker to look up than an enum's member."""


def is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _is_cupy_array(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def _to_numpy(name: str, value: Any) -> Array:
    is_list_of_seeds = name == "seeds" and isinstance(value, list | tuple)
    if is_list_of_seeds and all(isinstance(seed, int | np.integer) for seed in value):
        # NumPy would round a mix of signed and unsigned 64-bit integers to floats.
        return np.array([int(seed) % 2**64 for seed in value], np.uint64)
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"the rows of '{name}' differ in length; pad ids with -1") from None
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


class Framework:
    """Makes arrays like a call's logits. This base class serves NumPy."""

    device: Device = (DeviceKind.CPU, 0)
    lender: tuple[type, Callable[[Any], object]] | None = None
    """The library's type of array, and how `_native.Tensors` is to get a capsule of one."""

    def empty(self, shape: tuple[int, ...], dtype: str = "int32") -> Array:
        """Returns memory on the device."""
        return np.empty(shape, dtype)

    def export(self, outputs: Sequence[Array]) -> tuple[Array, ...]:
        """Turns what `empty` made into the caller's kind of array."""
        return tuple(outputs)

    def empty_result(self, shape: tuple[int, ...], dtype: str, zeroed: bool) -> Array:
        """Like `empty`, for a result that may be bf16."""
        holds_bits = dtype == "bfloat16" and self.device[0] is CPU
        array = self.empty(shape, "int16" if holds_bits else dtype)
        if zeroed:
            array[...] = 0
        return (array,) if holds_bits else array

    def export_result(self, result: Array) -> Array:
        """Like `export`, for what `empty_result` made."""
        return self._export_bf16(result[0]) if type(result) is tuple else self.export((result,))[0]

    def _export_bf16(self, bits: Array) -> Array:
        try:
            return bits.view(importlib.import_module("ml_dtypes").bfloat16)
        except ImportError:
            raise TypeError("a bf16 result needs torch tensors, or the ml_dtypes package") from None

    def repeat(self, value: Any, count: int) -> Array:
        """Views what `adopt` returned with a leading dimension whose stride is 0."""
        value = to_known_kind(value)
        shape = (count, *value.shape)
        if isinstance(value, np.ndarray) and value.flags.c_contiguous:
            # This is much quicker than broadcast_to.
            return np.ndarray(shape, value.dtype, value, 0, (0, *value.strides))
        return library_of(value).broadcast_to(value, shape)

    def where(self, condition: Array, value: Any, other: int) -> Array:
        """Chooses between what `adopt` returned and a number."""
        return np.where(condition, copy_to_host(value), other)

    def stream(self) -> int:
        return 0

    def shape(self, value: Any) -> Sequence[int]:
        """Returns the shape of what `adopt` returned, which may speak nothing but DLPack."""
        shape: Sequence[int] | None = getattr(value, "shape", None)
        return (
            _native.Tensors({"an argument": value}, self.lender).shape(0)
            if shape is None
            else shape
        )

    def last_size(self, value: Any) -> int:
        shape = self.shape(value)
        return shape[-1] if shape else 0

    def adopt(self, name: str, value: Any) -> object:
        """Returns an argument in a form that `_native.Tensors` reads."""
        if type(value) is np.ndarray and value.dtype.kind in "fi" and value.dtype.isnative:
            return value
        if is_torch_tensor(value):
            # DLPack would drop a negation that torch has put off.
            return value.detach().resolve_neg() if value.requires_grad or value.is_neg() else value
        if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
            return value
        if type(value) is Shard and name.endswith(("logits", "probs")):
            return value
        array = _to_numpy(name, value)
        if bits := _BITS.get(array.dtype.type.__name__):
            return (array.view(bits),)
        if array.dtype == np.uint64 and name == "seeds":
            return array.view(np.int64)
        if array.dtype.kind == "f" and not isinstance(value, np.ndarray):
            # NumPy takes an empty list for floats, but only ids can be empty.
            return as_float32(array) if array.size else array.astype(np.int64)
        if array.dtype.kind not in "fiu":
            found = array.dtype.name if array.ndim else type(value).__name__
            raise TypeError(f"'{name}' must be an array of numbers, not {found}")
        return array

    def adopt_rows(self, name: str, value: Any) -> Array:
        """Like `adopt`, but `shape_of` and `rearrange` can take the result."""
        return _make_known(name, self.adopt(name, value))


class _Torch(Framework):
    def __init__(self) -> None:
        self._torch = torch = sys.modules["torch"]
        # `__dlpack__` is slower, and in some releases makes streams wait, which ends a capture.
        self.lender = (torch.Tensor, torch.to_dlpack)

    def export(self, outputs: Sequence[Array]) -> tuple[Array, ...]:
        # This is quicker than torch.empty and its DLPack export.
        return tuple(map(self._torch.from_numpy, outputs))

    def export_result(self, result: Array) -> Array:
        if type(result) is tuple:
            return self._torch.from_numpy(result[0]).view(self._torch.bfloat16)
        return self._torch.from_numpy(result)

    def _is_plain(self, value: Any) -> bool:
        # Unlike `__dlpack__`, the lender takes a tensor that requires a gradient.
        return isinstance(value, self._torch.Tensor) and not value.is_neg()

    def adopt(self, name: str, value: Any) -> object:
        return value if self._is_plain(value) else super().adopt(name, value)

    def adopt_rows(self, name: str, value: Any) -> Array:
        return value if self._is_plain(value) else super().adopt_rows(name, value)


class _TorchOnGpu(_Torch):
    def __init__(self, like: Array) -> None:
        super().__init__()
        self._device = like.device
        self.device = (DeviceKind.CUDA, like.device.index)

    def empty(self, shape: tuple[int, ...], dtype: str = "int32") -> Array:
        return self._torch.empty(shape, dtype=getattr(self._torch, dtype), device=self._device)

    def export(self, outputs: Sequence[Array]) -> tuple[Array, ...]:
        return tuple(outputs)

    def export_result(self, result: Array) -> Array:
        return result

    def where(self, condition: Array, value: Any, other: int) -> Array:
        return self._torch.where(condition, self._torch.as_tensor(value), other)

    def stream(self) -> int:
        return int(self._torch.cuda.current_stream(self._device).cuda_stream)

    def adopt(self, name: str, value: Any) -> object:
        adopted = super().adopt(name, value)
        if isinstance(adopted, np.ndarray):
            return self._torch.tensor(adopted, device=self._device)
        return adopted


class _ArrayApi(Framework):
    """Any other producer. One that has no array namespace gets NumPy arrays back."""

    def __init__(self, like: Array) -> None:
        self._xp = getattr(like, "__array_namespace__", lambda: np)()

    def export(self, outputs: Sequence[Array]) -> tuple[Array, ...]:
        return tuple(map(self._xp.from_dlpack, outputs))

    def _export_bf16(self, bits: Array) -> Array:
        return self._xp.asarray(super()._export_bf16(bits))


class _CuPy(Framework):
    def __init__(self, like: Array) -> None:
        self._cupy = sys.modules["cupy"]
        self._device = like.device
        self.device = (DeviceKind.CUDA, like.device.id)
        # The launch is on their own stream, so no other need wait for them.
        self.lender = (self._cupy.ndarray, operator.methodcaller("__dlpack__", stream=-1))

    def empty(self, shape: tuple[int, ...], dtype: str = "int32") -> Array:
        with self._device:
            return self._cupy.empty(shape, dtype)

    def repeat(self, value: Any, count: int) -> Array:
        if not isinstance(value, self._cupy.ndarray):
            return super().repeat(value, count)
        return self._cupy.broadcast_to(value, (count, *value.shape))

    def where(self, condition: Array, value: Any, other: int) -> Array:
        with self._device:
            return self._cupy.where(condition, self._cupy.asarray(value), other)

    def stream(self) -> int:
        return int(self._cupy.cuda.get_current_stream(self._device.id).ptr)

    def adopt(self, name: str, value: Any) -> object:
        adopted = super().adopt(name, value)
        with self._device:
            return self._cupy.asarray(adopted) if isinstance(adopted, np.ndarray) else adopted


_NUMPY = Framework()
_torch_on_host = functools.cache(_Torch)


def framework_of(name: str, logits: Array) -> Framework:
    if isinstance(logits, np.ndarray):
        return _NUMPY
    if is_torch_tensor(logits):
        if logits.is_cpu:
            return _torch_on_host()
        if not logits.is_cuda:
            raise ValueError(f"'{name}' must be on the CPU or a CUDA GPU, not on '{logits.device}'")
        return _TorchOnGpu(logits)
    if _is_cupy_array(logits):
        return _CuPy(logits)
    if hasattr(logits, "__dlpack_device__"):
        if logits.__dlpack_device__()[0] == _DLPACK_CUDA:
            # DLPack has no way to tell a producer when the results are ready.
            raise TypeError(
                f"'{name}' is a {type(logits).__name__} on a GPU, whose stream is unknown; "
                "wrap it with torch.from_dlpack"
            )
        return _ArrayApi(logits)
    if type(logits) is Shard:
        return framework_of(name, logits.part)
    raise TypeError(
        f"'{name}' must be a NumPy array, a torch tensor or another DLPack producer, "
        f"not {type(logits).__name__}"
    )


def framework_of_ids(name: str, ids: Array) -> Framework:
    """Unlike logits, ids may be lists."""
    return _NUMPY if isinstance(ids, list | tuple) else framework_of(name, ids)


def choose_device(requested: str | None, framework: Framework) -> Device:
    if requested is None:
        return framework.device
    # A torch.device prints as one of these.
    named = re.fullmatch(r"(cpu|cuda|sim)(?::(\d{1,6}))?", str(requested))
    if not named:
        raise ValueError(
            f"device must be None, 'cpu', 'cuda', 'cuda:N', 'sim' or 'reference', not {requested!r}"
        )
    kind = DeviceKind[named[1].upper()]
    if named[2]:
        return kind, int(named[2])
    return framework.device if kind == framework.device[0] else (kind, 0)


def _make_known(name: str, value: Any) -> Array:
    """Views the array of a library that speaks only DLPack in NumPy."""
    if is_torch_tensor(value) or isinstance(value, (np.ndarray, tuple)) or _is_cupy_array(value):
        return value
    view = _native.view_in_numpy(value)
    if view is None:
        kind = type(value).__name__
        raise TypeError(f"'{name}' is a {kind} that the host cannot read; try torch.from_dlpack")
    return view


def adopt_in_place(name: str, value: Any) -> Array:
    """Like `Framework.adopt_rows`, for an array to be written, of which a copy will not do."""
    if isinstance(value, np.ndarray):
        is_plain = value.dtype.isnative
    elif is_torch_tensor(value):
        is_plain = not value.is_neg()
    elif not (is_plain := hasattr(value, "__dlpack__")):
        raise TypeError(f"'{name}' is written, so it must be an array, not {type(value).__name__}")
    if not is_plain:
        raise TypeError(f"'{name}' is written, so it cannot be a byte-swapped or negated view")
    view = _NUMPY.adopt_rows(name, value)
    array = view[0] if type(view) is tuple else view
    if isinstance(array, np.ndarray) and not array.flags.writeable:
        raise ValueError(f"'{name}' is written, but it is read-only")
    return view


def view_as_integers(array: Array) -> Array:
    """Views the elements of an array whose type the kernels lack, and leaves any other alone."""
    if not (isinstance(array, np.ndarray) or is_torch_tensor(array) or _is_cupy_array(array)):
        return array
    name = str(array.dtype).removeprefix("torch.")
    if not re.fullmatch(r"bool|uint\d+|float64|float8\w+|complex64", name):
        return array
    integer = f"int{8 * array.dtype.itemsize}"
    return (
        array.detach().view(getattr(library_of(array), integer))
        if is_torch_tensor(array)
        else array.view(integer)
    )


def shape_of(value: Array) -> tuple[int, ...]:
    shape: tuple[int, ...] = (value[0] if type(value) is tuple else value).shape
    return shape


def rearrange(value: Array, view: Callable[[Array], Array]) -> Array:
    """Applies an indexing, or a method that NumPy, torch and CuPy spell alike."""
    return (view(value[0]),) if type(value) is tuple else view(value)


def reshape(value: Array, *shape: int) -> Array:
    # This takes half the time of `rearrange`, and torch reads numbers quicker than a tuple.
    return (value[0].reshape(*shape),) if type(value) is tuple else value.reshape(*shape)


def copy_rows(name: str, value: Any) -> Array:
    """Returns a contiguous, aligned copy of what `Framework.adopt` returned."""
    if is_torch_tensor(value):
        return value.clone(memory_format=sys.modules["torch"].contiguous_format)
    return rearrange(_make_known(name, value), lambda array: array.copy())


def view_on_host(value: Any) -> Array | None:
    """Returns a list or an array as a NumPy array, or None if it is on a GPU."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return np.asarray(value)
    if is_torch_tensor(value):
        return None if value.is_cuda else value.detach().resolve_neg().numpy()
    return None if value.__dlpack_device__()[0] == _DLPACK_CUDA else np.from_dlpack(value)


def copy_to_host(value: Any) -> Array:
    """Like `view_on_host`, but waits for a GPU and reads its memory."""
    on_host = view_on_host(value)
    return np.array(value.tolist(), np.int64) if on_host is None else on_host


def to_known_kind(value: Any) -> Array:
    """Returns a torch tensor as it is, and anything else on the host as a NumPy array."""
    known = value if is_torch_tensor(value) else view_on_host(value)
    if known is None:
        raise TypeError(f"wrap a {type(value).__name__} on a GPU with torch.from_dlpack")
    return known


def library_of(array: Array) -> Any:
    """Returns torch or NumPy, for the functions that they spell alike."""
    return sys.modules["torch"] if is_torch_tensor(array) else np


def widen_bf16(bits: Array) -> Array:
    """Returns the float32 values of a NumPy array that holds the bits of bf16 numbers."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


def as_float32(array: Array) -> Array:
    if is_torch_tensor(array):
        return array.float()
    # What overflows becomes an infinity, which the kernels report.
    with np.errstate(over="ignore"):
        return array.astype(np.float32, copy=False)
