"""What fusing a gated activation into the linear kernel gains."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import cycle

import torch
from torch import Tensor

import spec_kernels as sk
from bench.linear.contenders import pack_copies
from bench.linear.contest import Arena
from bench.linear.fusions import FUSED_FORMATS, compare_fusion, draw_inputs
from bench.linear.report import PROMPT_ROWS
from bench.linear.shapes import MAIN
from bench.linear.weights import Layer, check
from bench.tables import Row, Table


def _gate_fused(x: Tensor, gate: sk.PackedWeight, up: sk.PackedWeight) -> Tensor:
    return sk.linear(x, gate, activation="silu", up=up)


def _gate_unfused(x: Tensor, gate: sk.PackedWeight, up: sk.PackedWeight) -> Tensor:
    return torch.nn.functional.silu(sk.linear(x, gate), inplace=True).mul_(sk.linear(x, up))


def _time_gates(arena: Arena, format: str, rows: Sequence[int]) -> list[Row]:
    gates, ups = (pack_copies(Layer(MAIN, arena.ring_bytes // 2), format) for _ in range(2))
    # One ring serves both, or each would find what the other had just read.
    pairs = cycle(zip(gates, ups, strict=True))

    def compare(x: Tensor) -> Row:
        pair = next(pairs)
        check("the fused gate", _gate_fused(x, *pair), _gate_unfused(x, *pair).float(), format)
        times = compare_fusion(
            lambda: _gate_fused(x, *next(pairs)),
            lambda: _gate_unfused(x, *next(pairs)),
            arena.rounds,
        )
        return {"Format": format, "Rows": len(x), **times}

    return [compare(draw_inputs(count, MAIN, format)) for count in rows]


def measure(options: Namespace) -> Iterator[Table]:
    arena, counts = Arena(options), options.rows or [1, 5, 16, PROMPT_ROWS]
    formats = options.formats or FUSED_FORMATS
    rows = [row for format in formats for row in _time_gates(arena, format, counts)]
    caption = f"A gated SiLU of two layers of {MAIN}, beside two calls and torch's ops."
    yield Table("linear-gate", caption, rows)
