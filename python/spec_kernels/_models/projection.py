"""A linear layer's kernel with its weights and options, for a caller that repeats it."""

import functools
from typing import Any

import torch

from spec_kernels._custom_ops import is_traced
from spec_kernels._models.replay import Replay
from spec_kernels._ops.linear import linear
from spec_kernels._packed import PackedWeight


def _project(
    options: dict[str, Any], names: tuple[str, ...], x: torch.Tensor, *biases: torch.Tensor
) -> torch.Tensor:
    return linear(x, **options, **dict(zip(names, biases, strict=True)))


class Projection:
    """Keeps no bias. A model's own are given to each call, so that a change to them counts."""

    def __init__(
        self, packed: PackedWeight, activation: str | None = None, up: PackedWeight | None = None
    ) -> None:
        self.packed = packed
        self._options: dict[str, Any] = {"packed": packed, "activation": activation, "up": up}
        self._replays: dict[tuple[str, ...], Replay] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Projection, tuple(self._options.values())

    def __call__(
        self,
        x: torch.Tensor,
        bias: torch.Tensor = None,
        up_bias: torch.Tensor = None,
        out: torch.Tensor = None,
    ) -> torch.Tensor:
        """`out` must be contiguous, and have the result's size and type."""
        names: tuple[str, ...] = ()
        moving: tuple[torch.Tensor, ...] = (x,)
        if bias is not None:
            names, moving = ("bias",), (x, bias)
        if up_bias is not None:
            names, moving = (*names, "up_bias"), (*moving, up_bias)
        if is_traced():
            y = _project(self._options, names, *moving)
        else:
            if names not in self._replays:
                self._replays[names] = Replay(functools.partial(_project, self._options, names))
            y = self._replays[names](*moving, spare=out)
        return y if out is None or y is out else out.copy_(y.view(out.shape))
