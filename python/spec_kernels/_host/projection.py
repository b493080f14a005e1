"""A linear layer's kernel with its weights and options, for a caller that repeats it."""

from typing import Any

import torch

from spec_kernels._host.replay import record
from spec_kernels._linear import linear
from spec_kernels._packed import PackedWeight
from spec_kernels._tracing import is_traced

_KEPT_LAYOUTS = 64


class Projection:
    """Takes the arguments of `linear` after `x`."""

    def __init__(
        self,
        packed: PackedWeight,
        bias: torch.Tensor = None,
        activation: str | None = None,
        up: PackedWeight | None = None,
        up_bias: torch.Tensor = None,
    ) -> None:
        self.packed, self.bias = packed, bias
        self._options: dict[str, Any] = {"activation": activation, "up": up, "up_bias": up_bias}
        self._biases = [own for own in (bias, up_bias) if own is not None]
        self._launches: dict[object, tuple[Any, torch.Size]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Projection, (self.packed, self.bias, *self._options.values())

    def __call__(self, x: torch.Tensor, out: torch.Tensor = None) -> torch.Tensor:
        """`out` must be contiguous, and have the result's size, type and device."""
        if is_traced():
            y = linear(x, self.packed, self.bias, **self._options)
            return y if out is None else out.copy_(y.view(out.shape))

        # Sharing a tensor with another process moves it, and a launch holds its address.
        biases = [bias.data_ptr() for bias in self._biases]
        layout = x.shape, x.stride(), x.dtype, x.is_cpu, x.is_neg(), *biases
        if known := self._launches.get(layout):
            launch, shape = known
            y = x.new_empty(*shape) if out is None else out
            launch(x.data_ptr(), y.data_ptr())
            return y

        y, launch = record(
            lambda: linear(x, self.packed, self.bias, **self._options),
            fixed=self._biases,
            moving=(x,),
        )
        if launch:
            if len(self._launches) >= _KEPT_LAYOUTS:
                self._launches.clear()
            self._launches[layout] = launch, y.shape
        return y if out is None else out.copy_(y.view(out.shape))
