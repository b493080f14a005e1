"""The frameworks of torch, CuPy and other libraries, and the choice of one for a call."""

import functools
import operator
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
from numpy import ndarray

from spec_kernels._arrays.devices import DLPACK_CUDA, Device, DeviceKind
from spec_kernels._arrays.framework import NUMPY, Framework
from spec_kernels._arrays.sharding import Shard
from spec_kernels._arrays.types import ArrayT, Operand, Tensor
from spec_kernels._arrays.views import is_cupy_array, is_torch_tensor, make_known


class _Torch(Framework[Tensor]):
    def __init__(self) -> None:
        self._torch = torch = sys.modules["torch"]
        self._tensor, self._from_numpy = torch.Tensor, torch.from_numpy
        # `__dlpack__` is slower, and in some releases makes streams wait, which ends a capture.
        self.lender = (torch.Tensor, torch.to_dlpack)

    def export(self, outputs: Iterable[Any]) -> tuple[Tensor, ...]:
        # This is quicker than torch.empty and its DLPack export.
        return tuple(map(self._from_numpy, outputs))

    def export_result(self, result: Any) -> Tensor:
        if type(result) is tuple:
            return self._from_numpy(result[0]).view(self._torch.bfloat16)
        return self._from_numpy(result)

    def adopt(self, name: str, value: Any) -> object:
        # Unlike `__dlpack__`, the lender takes a tensor that requires a gradient.
        if isinstance(value, self._tensor) and not value.is_neg():
            return value
        return super().adopt(name, value)

    def adopt_rows(self, name: str, value: Any) -> Any:
        if isinstance(value, self._tensor) and not value.is_neg():
            return value
        return super().adopt_rows(name, value)


class _OnGpu(Framework):
    """Its results are made on the device, in whatever type, and need no export."""

    def workspace(self, shape: tuple[int, ...]) -> object:
        return self.empty(shape)

    def export(self, outputs: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(outputs)

    def empty_result(self, shape: tuple[int, ...], dtype: str, zeroed: bool = False) -> Operand:
        array = self.empty(shape, dtype)
        if zeroed:
            array[...] = 0
        return array

    def export_result(self, result: Any) -> Any:
        return result

    def adopt_rows(self, name: str, value: object) -> Any:
        return make_known(name, self.adopt(name, value))


class _TorchOnGpu(_OnGpu, _Torch):
    def __init__(self, like: Tensor) -> None:
        super().__init__()
        self._device = like.device
        self.device = (DeviceKind.CUDA, like.device.index)

    def empty(self, shape: tuple[int, ...], dtype: str = "int32") -> Any:
        return self._torch.empty(shape, dtype=getattr(self._torch, dtype), device=self._device)

    def where(self, condition: Any, value: Any, other: int) -> Any:
        return self._torch.where(condition, self._torch.as_tensor(value), other)

    def stream(self) -> int:
        return int(self._torch.cuda.current_stream(self._device).cuda_stream)

    def adopt(self, name: str, value: Any) -> object:
        adopted = super().adopt(name, value)
        if isinstance(adopted, ndarray):
            return self._torch.tensor(adopted, device=self._device)
        return adopted


class _ArrayApi(Framework):
    """Any other producer. One that has no array namespace gets NumPy arrays back."""

    def __init__(self, like: Any) -> None:
        self._xp = getattr(like, "__array_namespace__", lambda: np)()

    def export(self, outputs: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(map(self._xp.from_dlpack, outputs))

    def export_result(self, result: Any) -> Any:
        if type(result) is tuple:
            return self._xp.asarray(self._export_bf16(result[0]))
        return self._xp.from_dlpack(result)


class _CuPy(_OnGpu):
    def __init__(self, like: Any) -> None:
        self._cupy = sys.modules["cupy"]
        self._device = like.device
        self.device = (DeviceKind.CUDA, like.device.id)
        # The launch is on their own stream, so no other need wait for them.
        self.lender = (self._cupy.ndarray, operator.methodcaller("__dlpack__", stream=-1))

    def empty(self, shape: tuple[int, ...], dtype: str = "int32") -> Any:
        with self._device:
            return self._cupy.empty(shape, dtype)

    def repeat(self, value: Any, count: int) -> Any:
        if not isinstance(value, self._cupy.ndarray):
            return super().repeat(value, count)
        return self._cupy.broadcast_to(value, (count, *value.shape))

    def where(self, condition: Any, value: Any, other: int) -> Any:
        with self._device:
            return self._cupy.where(condition, self._cupy.asarray(value), other)

    def stream(self) -> int:
        return int(self._cupy.cuda.get_current_stream(self._device.id).ptr)

    def adopt(self, name: str, value: Any) -> object:
        adopted = super().adopt(name, value)
        with self._device:
            return self._cupy.asarray(adopted) if isinstance(adopted, ndarray) else adopted


_torch_on_host = functools.cache(_Torch)


def framework_of(name: str, given: ArrayT | Shard[ArrayT]) -> Framework[ArrayT]:
    array: Any = given
    if type(array) is ndarray:
        return NUMPY
    if is_torch_tensor(array):
        if array.is_cpu:
            return _torch_on_host()
        if not array.is_cuda:
            raise ValueError(f"'{name}' must be on the CPU or a CUDA GPU, not on '{array.device}'")
        return _TorchOnGpu(array)
    if isinstance(array, ndarray):
        return NUMPY
    if is_cupy_array(array):
        return _CuPy(array)
    if hasattr(array, "__dlpack_device__"):
        if array.__dlpack_device__()[0] == DLPACK_CUDA:
            # DLPack has no way to tell a producer when the results are ready.
            raise TypeError(
                f"'{name}' is a {type(array).__name__} on a GPU, whose stream is unknown; "
                "wrap it with torch.from_dlpack"
            )
        return _ArrayApi(array)
    if type(array) is Shard:
        return framework_of(name, array.part)
    raise TypeError(
        f"'{name}' must be a NumPy array, a torch tensor or another DLPack producer, "
        f"not {type(array).__name__}"
    )


def framework_of_ids(name: str, ids: ArrayT | Sequence[Any]) -> Framework[ArrayT]:
    """Unlike logits, ids may be lists."""
    return NUMPY if isinstance(ids, (list, tuple)) else framework_of(name, cast(ArrayT, ids))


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
