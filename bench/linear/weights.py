"""A layer's weights, the check of a result, and what a contender is."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from bench.linear.shapes import Shape

FLOATS = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

# Bounds on a result's relative error, a few times what the format's rounding gives.
_ERRORS = {"f32": 1e-5, "f16": 2e-3, "bf16": 1e-2, "int8": 2e-2, "int4": 0.15}
# Outputs repeat with this period, which makes a billion weights quick to draw and to check.
_PERIOD = 2053

Call: TypeAlias = Callable[[], Tensor]
Bind: TypeAlias = Callable[[Tensor], Sequence[Call]]
"""Given f32 inputs, returns a call of the layer for each copy of its weights."""


def draw(*shape: int) -> Tensor:
    """Returns f32 values that bf16 holds exactly, so that every contender has the same."""
    return torch.randn(shape).bfloat16().float()


class Layer:
    def __init__(self, shape: Shape, ring_bytes: int) -> None:
        self.shape, self.ring_bytes = shape, ring_bytes
        self.distinct_rows = draw(min(shape.outputs, _PERIOD), shape.inputs) / 32

    def tile(self, rows: Tensor) -> Tensor:
        """Returns new memory with a row for each output, given the distinct ones in any form."""
        return rows.index_select(0, torch.arange(self.shape.outputs) % len(rows))

    def make_weight(self, dtype: object = torch.bfloat16) -> Tensor:
        return self.tile(self.distinct_rows.to(dtype))

    def count_copies(self, format: str) -> int:
        return math.ceil(self.ring_bytes / self.shape.count_bytes(format))

    def multiply(self, x: Tensor) -> Tensor:
        return self.tile(self.distinct_rows @ x.T).T.contiguous()


def check(name: str, found: Tensor, expected: Tensor, format: str) -> None:
    """No one is timed doing the wrong thing."""
    error = float(((found - expected).norm(dim=1) / expected.norm(dim=1)).max())
    if not error < _ERRORS[format]:
        raise RuntimeError(f"{name} has a relative error of {error:.2g} at {len(found)} rows")


@dataclass(frozen=True)
class Contender:
    side: str
    format: str
    form: str
    load: Callable[[Layer], Bind | None]
    """Makes the copies of the weights, unless this form cannot take the layer."""

    @property
    def is_plain_torch(self) -> bool:
        """What a model runs, unless it is compiled."""
        return (self.side, self.form) == ("torch", "linear")

    def __str__(self) -> str:
        return f"{self.side} {self.format} {self.form}".strip()
