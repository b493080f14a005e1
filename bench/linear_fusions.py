"""What the linear kernel's fusions gain, and what packing costs."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle

import torch

import spec_kernels as sk
from linear_contenders import choose_input_type, pack_copies
from linear_contest import Arena, time_calls
from linear_layers import FLOATS, MAIN, Call, Layer, Shape, check, draw
from spec_kernels._arrays import Array
from timing import print_table

_GREEDY = sk.Sampling(temperature=0)


def _time_packing(arena: Arena, source: str, formats: Sequence[str]) -> list[str]:
    layer = Layer(MAIN, arena.ring_bytes)
    weights = cycle([layer.make_weight(FLOATS[source]) for _ in range(layer.count_copies(source))])

    def pack(format: str) -> sk.PackedWeight:
        return sk.pack(next(weights), format)

    for format in formats:
        pack(format)
    calls = {format: partial(pack, format) for format in formats}
    seconds = time_calls({**calls, "copy": lambda: next(weights).clone()}, arena.rounds)
    size = MAIN.count_bytes(source)
    copy = 2 * size / seconds["copy"]
    rates = ((size + MAIN.count_bytes(format)) / seconds[format] for format in formats)
    return [*(f"{rate / 1e9:.1f} ({rate / copy:.0%})" for rate in rates), f"{copy / 1e9:.1f}"]


def print_packing(arena: Arena, formats: Sequence[str]) -> None:
    rows = [[source, *_time_packing(arena, source, formats)] for source in ("bf16", "f32")]
    title = f"Packing {MAIN} into new memory, in GB/s read and written"
    print_table(title, ["from", *formats, "torch's copy"], rows)


def _compare(fused: Call, unfused: Call, rounds: int) -> str:
    seconds = time_calls({"fused": fused, "unfused": unfused}, rounds)
    return f"{seconds['fused'] * 1e6:.0f} ({seconds['unfused'] / seconds['fused']:.2f}x)"


def _print_columns(title: str, rows: Sequence[int], columns: dict[str, list[str]]) -> None:
    lines = zip(map(str, rows), *columns.values(), strict=True)
    print_table(f"{title}: µs when fused, and the speed-up", ["rows", *columns], list(lines))


def _gate_fused(x: Array, gate: sk.PackedWeight, up: sk.PackedWeight) -> Array:
    return sk.linear(x, gate, activation="silu", up=up)


def _gate_unfused(x: Array, gate: sk.PackedWeight, up: sk.PackedWeight) -> Array:
    return torch.nn.functional.silu(sk.linear(x, gate), inplace=True).mul_(sk.linear(x, up))


def _time_gates(arena: Arena, format: str, rows: Sequence[int]) -> list[str]:
    gates, ups = (pack_copies(Layer(MAIN, arena.ring_bytes // 2), format) for _ in range(2))
    # One ring serves both, or each would find what the other had just read.
    pairs = cycle(zip(gates, ups, strict=True))

    def compare(x: Array) -> str:
        pair = next(pairs)
        check("the fused gate", _gate_fused(x, *pair), _gate_unfused(x, *pair).float(), format)
        return _compare(
            lambda: _gate_fused(x, *next(pairs)),
            lambda: _gate_unfused(x, *next(pairs)),
            arena.rounds,
        )

    return [compare(_draw_inputs(count, MAIN, format)) for count in rows]


def _draw_inputs(rows: int, shape: Shape, format: str) -> Array:
    return draw(rows, shape.inputs).to(FLOATS[choose_input_type(format)])


def print_gates(arena: Arena, formats: Sequence[str], rows: Sequence[int]) -> None:
    columns = {format: _time_gates(arena, format, rows) for format in formats}
    _print_columns(f"A gated SiLU of two {MAIN}, over two calls and torch's ops", rows, columns)


def _time_heads(arena: Arena, shape: Shape, format: str, rows: Sequence[int]) -> list[str]:
    heads = cycle(pack_copies(Layer(shape, arena.ring_bytes), format))

    def compare(x: Array) -> str:
        ids = torch.arange(len(x))
        draft = partial(sk.draft, sampling=_GREEDY, seeds=ids, positions=ids, slot=0)

        def fused() -> Array:
            return draft(x, head=next(heads))

        def unfused() -> Array:
            return draft(sk.linear(x, next(heads)))

        if not fused().equal(unfused()):
            raise RuntimeError(f"the fused argmax differs in {format} at {len(x)} rows")
        return _compare(fused, unfused, arena.rounds)

    return [compare(_draw_inputs(count, shape, format)) for count in rows]


def print_heads(arena: Arena, shape: Shape, formats: Sequence[str], rows: Sequence[int]) -> None:
    columns = {format: _time_heads(arena, shape, format, rows) for format in formats}
    _print_columns(f"A greedy draft from {shape}, over a linear and then a draft", rows, columns)
