"""Makes the package take torch's host tensors for a GPU's, and refuses what a capture would."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from spec_kernels import PackedWeight, _arrays
from spec_kernels._arrays import libraries
from spec_kernels._jit import calls

aten = torch.ops.aten
# On a CPU these reach no op, since the numbers are on the host already.
_READERS = ("cpu", "numpy", "tolist")
_WAITING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
# Inference mode shows these whole, where other modes show the tagged ops that they are made of.
_WAITING_OPS = {aten.is_nonzero.default, aten.nonzero_numpy.default, aten.where.default}


class CaptureError(RuntimeError):
    """A GPU would have refused to capture this."""


class _TorchOnSimulator(libraries._TorchOnGpu):
    def __init__(self, like: torch.Tensor) -> None:
        super().__init__(like)
        self.device = (_arrays.DeviceKind.SIM, 0)

    def stream(self) -> int:
        return 0


def _tell_the_package(name: str, answer: bool) -> property:
    """torch and transformers must still hear the truth."""

    def get(tensor: torch.Tensor) -> bool:
        is_ours = sys._getframe(1).f_globals.get("__name__", "").startswith("spec_kernels")
        return answer if is_ours else getattr(torch._C.TensorBase, name).__get__(tensor)

    return property(get)


def _say_whether_capturing(answer: bool) -> AbstractContextManager[object]:
    return mock.patch.object(torch.cuda, "is_current_stream_capturing", return_value=answer)


@contextmanager
def tensors_on_gpu(kernels: str = "sim") -> Iterator[None]:
    """In this block the package's code for a GPU serves torch's tensors. NumPy's are the host's.

    `kernels` is the device that then runs them.
    """

    def choose_device(requested: str | None, framework: _arrays.Framework) -> _arrays.Device:
        is_on_gpu = isinstance(framework, _TorchOnSimulator)
        return _arrays.choose_device(kernels if is_on_gpu else requested, framework)

    with (
        mock.patch.object(torch.Tensor, "is_cuda", _tell_the_package("is_cuda", True)),
        mock.patch.object(torch.Tensor, "is_cpu", _tell_the_package("is_cpu", False)),
        _say_whether_capturing(False),
        mock.patch.object(libraries, "_TorchOnGpu", _TorchOnSimulator),
        # Models and their packed weights tell each other their device, in torch's words.
        mock.patch.multiple(PackedWeight, device="cpu", to=lambda weight, _: weight),
        mock.patch.object(calls, "choose_device", choose_device),
    ):
        yield


def _refuse(name: object) -> NoReturn:
    raise CaptureError(f"{name} makes the host wait for the GPU, which ends a capture")


def _has_mask(indices: list[torch.Tensor | None]) -> bool:
    return any(index is not None and index.dtype == torch.bool for index in indices)


def _waits(op: Any, arguments: tuple, options: dict[str, Any]) -> bool:
    if op is aten.index.Tensor:
        return _has_mask(arguments[1])
    if op.overloadpacket in (aten.index_put, aten.index_put_):
        return _has_mask(arguments[1]) and arguments[2].ndim > 0
    if op in (aten.repeat_interleave.Tensor, aten.repeat_interleave.self_Tensor):
        return options.get("output_size") is None
    if op is aten.lift_fresh.default:
        # A list or a NumPy array would be copied to the GPU, where a number is an argument.
        return arguments[0].ndim > 0
    return op in _WAITING_OPS or not _WAITING_TAGS.isdisjoint(op.tags)


class _Capturing(TorchDispatchMode):
    # A compiled call wraps each op that writes in place in one of these.
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, op: Any, _: object, args: tuple = (), kwargs: Any = None) -> Any:
        if isinstance(op, torch._ops.OpOverload) and _waits(op, args, kwargs or {}):
            _refuse(op)
        return op(*args, **kwargs or {})


@contextmanager
def capturing() -> Iterator[None]:
    """Raises where the host would wait for the GPU, or copy an array to it."""
    readers = {name: lambda *_, name=name, **__: _refuse(name) for name in _READERS}
    with mock.patch.multiple(torch.Tensor, **readers), _say_whether_capturing(True), _Capturing():
        yield


def capture(step: Callable[[], Any]) -> Callable[[], Any]:
    """Stands in for a CUDA graph of `step`: a replay calls it again, and may not wait."""
    step()
    return capturing()(step)


def without_host_arrays(arguments: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the options that a call would copy to the GPU, as a graph's caller must."""
    copied = ("logit_bias", "stop_tokens", "max_new")
    return {k: v for k, v in arguments.items() if k not in copied or torch.is_tensor(v)}
