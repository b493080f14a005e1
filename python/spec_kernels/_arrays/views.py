"""Views and reshapes an array, whichever library it is of."""

import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from spec_kernels import _native
from spec_kernels._arrays.types import Operand


def is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_cupy_array(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def library_of(array: object) -> Any:
    """Returns torch or NumPy, for the functions that they spell alike."""
    return sys.modules["torch"] if is_torch_tensor(array) else np


def make_known(name: str, value: Any) -> Any:
    """Views the array of a library that speaks only DLPack in NumPy."""
    if is_torch_tensor(value) or isinstance(value, (np.ndarray, tuple)) or is_cupy_array(value):
        return value
    view = _native.view_in_numpy(value)
    if view is None:
        kind = type(value).__name__
        raise TypeError(f"'{name}' is a {kind} that the host cannot read; try torch.from_dlpack")
    return view


def view_as_integers(array: Any) -> Any:
    """Views the elements of an array whose type the kernels lack, and leaves any other alone."""
    if not (isinstance(array, np.ndarray) or is_torch_tensor(array) or is_cupy_array(array)):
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


def shape_of(value: Operand) -> tuple[int, ...]:
    return value[0].shape if isinstance(value, tuple) else value.shape


def rearrange(value: Operand, view: Callable[[Any], Any]) -> Operand:
    """Applies an indexing, or a method that NumPy, torch and CuPy spell alike."""
    return (view(value[0]),) if isinstance(value, tuple) else view(value)


def reshape(value: Operand, *shape: int) -> Operand:
    # This takes half the time of `rearrange`, and torch reads numbers quicker than a tuple.
    return (value[0].reshape(*shape),) if isinstance(value, tuple) else value.reshape(*shape)


def copy_rows(name: str, value: Any) -> Any:
    """Returns a contiguous, aligned copy of what `Framework.adopt` returned."""
    if is_torch_tensor(value):
        return value.clone(memory_format=sys.modules["torch"].contiguous_format)
    return rearrange(make_known(name, value), lambda array: array.copy())
