"""Repeats a kernel's call on the CPU, as a graph would on a GPU.

Reading and checking arguments takes longer than a small layer's kernel does. A launch takes bare
addresses, so this is the only place that may hold one.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch

from spec_kernels import _native
from spec_kernels._jit.calls import RECORDED_CALLS

_KEPT_LAYOUTS = 64
_CPU = torch.device("cpu")


class _Recording(NamedTuple):
    launch: _native.Launch
    shape: torch.Size
    dtype: torch.dtype


def _check_fits(spare: torch.Tensor, result: torch.Tensor) -> None:
    is_alike = (spare.dtype, spare.device, spare.numel()) == (
        result.dtype,
        result.device,
        result.numel(),
    )
    if not (is_alike and spare.is_contiguous()):
        raise TypeError(
            f"a layer gave {list(result.shape)} of {result.dtype}, but the pass has room for "
            f"{list(spare.shape)} of {spare.dtype}"
        )


class Replay:
    """Calls a function that launches one kernel, and that returns one contiguous tensor.

    Args:
        call: Takes the tensors that may be others each time.
        fixed: The other tensors that it reads or updates. They must keep their memory.
    """

    def __init__(self, call: Callable[..., torch.Tensor], fixed: Iterable[Any] = ()) -> None:
        self._call = call
        self._fixed = [tensor for tensor in fixed if isinstance(tensor, torch.Tensor)]
        self._recordings: dict[object, _Recording] = {}

    def __call__(self, *moving: torch.Tensor, spare: torch.Tensor = None) -> torch.Tensor:
        """Returns the result, for which it may use `spare`. That must have its size and type."""
        layouts: tuple[object, ...] = ()
        addresses = []
        for tensor in moving if spare is None else (*moving, spare):
            layouts += tensor.shape, tensor.stride(), tensor.dtype, tensor.is_cpu, tensor.is_neg()
            addresses.append(tensor.data_ptr())
        key = len(moving), layouts
        if (recording := self._recordings.get(key)) is None:
            return self._record(key, moving, spare)
        launch, shape, dtype = recording
        if spare is None:
            spare = torch.empty(*shape, dtype=dtype, device=_CPU)
            addresses.append(spare.data_ptr())
        launch(*addresses)
        return spare

    def _record(
        self, key: object, moving: tuple[torch.Tensor, ...], spare: torch.Tensor
    ) -> torch.Tensor:
        calls: list[tuple[_native.Library, str, _native.Tensors]] = []
        token = RECORDED_CALLS.set(calls)
        try:
            result = self._call(*moving)
        finally:
            RECORDED_CALLS.reset(token)
        if spare is not None:
            _check_fits(spare, result)
        if not result.is_cpu or not result.numel():
            return result
        ((library, entry, arguments),) = calls
        read = [address for address, _ in arguments.layouts()]
        loose = [tensor.data_ptr() for tensor in (*moving, result)]
        # A call that read a copy of an argument cannot be repeated.
        if all(read.count(address) == loose.count(address) == 1 for address in loose) and all(
            tensor.data_ptr() in read for tensor in self._fixed
        ):
            if len(self._recordings) >= _KEPT_LAYOUTS:
                self._recordings.clear()
            launch = _native.Launch(library, entry, arguments, loose)
            self._recordings[key] = _Recording(launch, result.shape, result.dtype)
        return result
