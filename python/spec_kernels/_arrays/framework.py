"""Takes in a call's arguments, and makes its results in the caller's array library."""

import importlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic

import numpy as np
from numpy import empty, ndarray, zeros

from spec_kernels import _native
from spec_kernels._arrays.devices import CPU, Device
from spec_kernels._arrays.host import as_float32, copy_to_host, to_known_kind
from spec_kernels._arrays.sharding import Shard
from spec_kernels._arrays.types import Array, ArrayT, HostArray, Operand
from spec_kernels._arrays.views import is_torch_tensor, library_of, make_known

_BITS = {"bfloat16": np.uint16, "float8_e4m3fn": np.uint8}
_PLAIN_TYPES = frozenset(map(np.dtype, ["f2", "f4", "i1", "i2", "i4", "i8"]))
"""An array of one of these is an operand as it is."""
_INT32 = np.dtype(np.int32)
_DTYPES: dict[str, Any] = {own.name: own for own in _PLAIN_TYPES} | {"bfloat16": np.dtype("i2")}
"""NumPy would parse the name for every result."""


def _to_numpy(name: str, value: Any) -> HostArray:
    is_list_of_seeds = name == "seeds" and isinstance(value, list | tuple)
    if is_list_of_seeds and all(isinstance(seed, int | np.integer) for seed in value):
        # NumPy would round a mix of signed and unsigned 64-bit integers to floats.
        return np.array([int(seed) % 2**64 for seed in value], np.uint64)
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"the rows of '{name}' differ in length; pad ids with -1") from None
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


class Framework(Generic[ArrayT]):
    """Makes arrays like a call's logits. This base class serves NumPy."""

    device: Device = (CPU, 0)
    lender: tuple[type, Callable[[Any], object]] | None = None
    """The library's type of array, and how `_native.Tensors` is to get a capsule of one."""

    def empty(self, shape: tuple[int, ...], dtype: str = "int32") -> Array:
        """Returns memory on the device."""
        return empty(shape, _DTYPES.get(dtype, dtype))

    def workspace(self, shape: tuple[int, ...]) -> object:
        """Returns int32 scratch memory for one call."""
        return empty(shape, _INT32)

    def export(self, outputs: Iterable[Any]) -> tuple[ArrayT, ...]:
        """Turns what `empty` made into the caller's kind of array."""
        return tuple(outputs)

    def empty_result(self, shape: tuple[int, ...], dtype: str, zeroed: bool = False) -> Operand:
        """Like `empty`, for a result that may be bf16."""
        array = (zeros if zeroed else empty)(shape, _DTYPES.get(dtype, dtype))
        return (array,) if dtype == "bfloat16" else array

    def export_result(self, result: Any) -> ArrayT:
        """Like `export`, for what `empty_result` made."""
        exported: ArrayT = self._export_bf16(result[0]) if type(result) is tuple else result
        return exported

    def _export_bf16(self, bits: HostArray) -> Any:
        try:
            return bits.view(importlib.import_module("ml_dtypes").bfloat16)
        except ImportError:
            raise TypeError("a bf16 result needs torch tensors, or the ml_dtypes package") from None

    def repeat(self, value: Any, count: int) -> Any:
        """Views what `adopt` returned with a leading dimension whose stride is 0."""
        value = to_known_kind(value)
        shape = (count, *value.shape)
        if isinstance(value, ndarray) and value.flags.c_contiguous:
            # This is much quicker than broadcast_to.
            return ndarray(shape, value.dtype, value, 0, (0, *value.strides))
        return library_of(value).broadcast_to(value, shape)

    def where(self, condition: Any, value: Any, other: int) -> object:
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
        shape: Sequence[int] = getattr(value, "shape", None) or self.shape(value)
        return shape[-1] if shape else 0

    def adopt(self, name: str, value: Any) -> object:
        """Returns an argument in a form that `_native.Tensors` reads."""
        if type(value) is ndarray and value.dtype in _PLAIN_TYPES:
            return value
        if is_torch_tensor(value):
            # DLPack would drop a negation that torch has put off.
            return value.detach().resolve_neg() if value.requires_grad or value.is_neg() else value
        if hasattr(value, "__dlpack__") and not isinstance(value, ndarray):
            return value
        if type(value) is Shard and name.endswith(("logits", "probs")):
            return value
        array = _to_numpy(name, value)
        if bits := _BITS.get(array.dtype.type.__name__):
            return (array.view(bits),)
        if array.dtype == np.uint64 and name == "seeds":
            return array.view(np.int64)
        if array.dtype.kind == "f" and not isinstance(value, ndarray):
            # NumPy takes an empty list for floats, but only ids can be empty.
            return as_float32(array) if array.size else array.astype(np.int64)
        if array.dtype.kind not in "fiu":
            found = array.dtype.name if array.ndim else type(value).__name__
            raise TypeError(f"'{name}' must be an array of numbers, not {found}")
        return array

    def adopt_rows(self, name: str, value: object) -> Operand:
        """Like `adopt`, but `shape_of` and `rearrange` can take the result."""
        if type(value) is ndarray and value.dtype in _PLAIN_TYPES:
            return value
        known: Operand = make_known(name, self.adopt(name, value))
        return known


NUMPY: Framework = Framework()


def adopt_in_place(name: str, value: Any) -> Operand:
    """Like `Framework.adopt_rows`, for an array to be written, of which a copy will not do."""
    if type(value) is ndarray and value.dtype in _PLAIN_TYPES and value.flags.writeable:
        return value
    view = adopt_uncopied(name, value, "is written")
    array = view[0] if isinstance(view, tuple) else view
    if isinstance(array, ndarray) and not array.flags.writeable:
        raise ValueError(f"'{name}' is written, but it is read-only")
    return view


def adopt_uncopied(name: str, value: Any, why: str) -> Operand:
    """Refuses what `Framework.adopt_rows` would copy. `why` follows the name in that error."""
    if is_torch_tensor(value):
        if is_plain := not value.is_neg():
            tensor: Array = value.detach() if value.requires_grad else value
            return tensor
    elif isinstance(value, ndarray):
        is_plain = value.dtype.isnative
    elif not (is_plain := hasattr(value, "__dlpack__")):
        raise TypeError(f"'{name}' {why}, so it must be an array, not {type(value).__name__}")
    if not is_plain:
        raise TypeError(f"'{name}' {why}, so it cannot be a byte-swapped or negated view")
    return NUMPY.adopt_rows(name, value)
