"""Reads an array's values on the host, and converts their type."""

from typing import Any

import numpy as np

from spec_kernels._arrays.devices import DLPACK_CUDA
from spec_kernels._arrays.types import HostArray
from spec_kernels._arrays.views import is_torch_tensor


def view_on_host(value: Any) -> HostArray | None:
    """Returns a list or an array as a NumPy array, or None if it is on a GPU."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return np.asarray(value)
    if is_torch_tensor(value):
        return None if value.is_cuda else value.detach().resolve_neg().numpy()
    return None if value.__dlpack_device__()[0] == DLPACK_CUDA else np.from_dlpack(value)


def copy_to_host(value: Any) -> HostArray:
    """Like `view_on_host`, but waits for a GPU and reads its memory."""
    on_host = view_on_host(value)
    return np.array(value.tolist(), np.int64) if on_host is None else on_host


def to_known_kind(value: Any) -> Any:
    """Returns a torch tensor as it is, and anything else on the host as a NumPy array."""
    known = value if is_torch_tensor(value) else view_on_host(value)
    if known is None:
        raise TypeError(f"wrap a {type(value).__name__} on a GPU with torch.from_dlpack")
    return known


def widen_bf16(bits: HostArray) -> HostArray:
    """Returns the float32 values of a NumPy array that holds the bits of bf16 numbers."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


def as_float32(array: Any) -> Any:
    if is_torch_tensor(array):
        return array.float()
    # What overflows becomes an infinity, which the kernels report.
    with np.errstate(over="ignore"):
        return array.astype(np.float32, copy=False)
