"""What fusing a greedy draft into a head's linear kernel gains."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle

import torch
from torch import Tensor

import spec_kernels as sk
from bench.linear.contenders import pack_copies
from bench.linear.contest import Arena
from bench.linear.fusions import FUSED_FORMATS, compare_fusion, draw_inputs
from bench.linear.shapes import LLAMA_HEAD, Shape
from bench.linear.weights import Layer
from bench.tables import Row, Table

_GREEDY = sk.Sampling(temperature=0)


def _time_heads(arena: Arena, shape: Shape, format: str, rows: Sequence[int]) -> list[Row]:
    heads = cycle(pack_copies(Layer(shape, arena.ring_bytes), format))

    def compare(x: Tensor) -> Row:
        ids = torch.arange(len(x))
        draft = partial(sk.draft, sampling=_GREEDY, seeds=ids, positions=ids, slot=0)

        def fused() -> Tensor:
            return draft(x, head=next(heads))

        def unfused() -> Tensor:
            return draft(sk.linear(x, next(heads)))

        if not fused().equal(unfused()):
            raise RuntimeError(f"the fused argmax differs in {format} at {len(x)} rows")
        times = compare_fusion(fused, unfused, arena.rounds)
        return {"Head": str(shape), "Format": format, "Rows": len(x), **times}

    return [compare(draw_inputs(count, shape, format)) for count in rows]


def measure(options: Namespace) -> Iterator[Table]:
    arena, counts = Arena(options), options.rows or [1, 5, 16, 32, 64]
    rows = [
        row
        for shape in [shape for group in options.shapes for shape in group] or [LLAMA_HEAD]
        for format in options.formats or FUSED_FORMATS
        for row in _time_heads(arena, shape, format, counts)
    ]
    yield Table(
        "linear-head", "A greedy draft from a head, beside a linear and then a draft.", rows
    )
