"""A call that has been made on the CPU, to be made again on a GPU."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch

import spec_kernels as sk


def copy_to(memory: str, value: Any) -> Any:
    """Copies the tensors within arguments."""
    if torch.is_tensor(value):
        return value.to(memory, copy=True)
    if isinstance(value, sk.PackedWeight):
        return sk.PackedWeight.from_data(copy_to(memory, value.data), value.shape, value.format)
    if isinstance(value, dict):
        return {name: copy_to(memory, own) for name, own in value.items()}
    if isinstance(value, list):
        return [copy_to(memory, own) for own in value]
    if not list_tensors(value):
        return value
    return type(value)(**copy_to(memory, _read_fields(value)))


def _read_fields(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        return {own.name: getattr(value, own.name) for own in dataclasses.fields(value) if own.init}
    return value._asdict() if hasattr(value, "_asdict") else getattr(value, "__dict__", {})


def list_tensors(value: Any) -> list[torch.Tensor]:
    if torch.is_tensor(value):
        return [value]
    if not isinstance(value, list | tuple):
        value = (value if isinstance(value, dict) else _read_fields(value)).values()
    return [tensor for own in value for tensor in list_tensors(own)]


class Twin:
    def __init__(self, function: Callable[..., Any], arguments: dict[str, Any]) -> None:
        self.function, self._arguments = function, arguments
        own = copy_to("cpu", arguments)
        self._expected = list_tensors([function(**own), own])

    def copy_arguments(self, memory: str) -> dict[str, Any]:
        return copy_to(memory, self._arguments)

    def restore(self, arguments: dict[str, Any]) -> None:
        """Undoes what calls have written in place."""
        for own, first in zip(list_tensors(arguments), list_tensors(self._arguments), strict=True):
            own.copy_(first)

    def assert_same(self, result: Any, arguments: dict[str, Any], memory: str) -> None:
        """Compares the result, and what became of the arguments."""
        for found, expected in zip(list_tensors([result, arguments]), self._expected, strict=True):
            assert found.device.type == memory
            error = max(torch.finfo(found.dtype).eps, 1e-4) if found.is_floating_point() else 0
            torch.testing.assert_close(
                found.cpu(), expected, rtol=error, atol=error, equal_nan=True
            )
