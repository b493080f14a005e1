"""A stack of Llama-style decoder layers of SmolLM2-135M's shape, with random weights."""

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor

HIDDEN, INTERMEDIATE = 576, 1536
QUERY_HEADS, KV_HEADS, HEAD_SIZE = 9, 3, 64
HEADS = [QUERY_HEADS, KV_HEADS, KV_HEADS]
"""Those of the queries, the keys and the values, which one projection gives."""
EPSILON, ROTARY_BASE = 1e-5, 100_000

Matrix = TypeVar("Matrix")


@dataclass(frozen=True)
class Layer(Generic[Matrix]):
    """The fields are in the order of the program's arguments."""

    attention_norm: Tensor
    qkv: Matrix
    out: Matrix
    mlp_norm: Tensor
    gate: Matrix
    up: Matrix
    down: Matrix
    keys: Tensor
    values: Tensor


def _draw_matrix(outputs: int, inputs: int) -> Tensor:
    return (torch.randn(outputs, inputs) / math.sqrt(inputs)).bfloat16()


def _draw_norm() -> Tensor:
    return (1 + torch.randn(HIDDEN) / 8).bfloat16()


def draw_layer(slots: int) -> Layer[Tensor]:
    """Its caches are [slots, KV_HEADS, HEAD_SIZE]."""
    keys, values = torch.randn(2, slots, KV_HEADS, HEAD_SIZE).bfloat16()
    return Layer(
        _draw_norm(),
        _draw_matrix(sum(HEADS) * HEAD_SIZE, HIDDEN),
        _draw_matrix(HIDDEN, QUERY_HEADS * HEAD_SIZE),
        _draw_norm(),
        _draw_matrix(INTERMEDIATE, HIDDEN),
        _draw_matrix(INTERMEDIATE, HIDDEN),
        _draw_matrix(HIDDEN, INTERMEDIATE),
        keys,
        values,
    )


def count_bytes_read(layer: Layer[Tensor], slots: int) -> int:
    """Returns those of the weights, and of so many slots of the caches."""
    whole: int = sum(tensor.nbytes for tensor in vars(layer).values())
    unread: int = layer.keys[slots:].nbytes + layer.values[slots:].nbytes
    return whole - unread


class Chain:
    """One request's rows, which follow its context."""

    def __init__(self, rows: int, context: int) -> None:
        self.rows, self.context = rows, context
        self.x = torch.randn(1, rows, HIDDEN).bfloat16()
        self.positions = torch.arange(context, context + rows, dtype=torch.int32)[None]
        self.frequencies = ROTARY_BASE ** -(torch.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
        self.lengths = torch.tensor([context], dtype=torch.int32)
