"""How fast weights are packed, beside a copy."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle

import spec_kernels as sk
from bench.linear.contest import Arena
from bench.linear.shapes import MAIN
from bench.linear.weights import FLOATS, Layer
from bench.tables import Row, Table, giga, percent
from bench.timing import time_calls
from harness.linear_source import FORMATS


def _time_packing(arena: Arena, source: str, formats: Sequence[str]) -> Iterator[Row]:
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
    for format in formats:
        rate = (size + MAIN.count_bytes(format)) / seconds[format]
        yield {
            "From": source,
            "To": format,
            "Packing (GB/s)": giga(rate),
            "torch's copy (GB/s)": giga(copy),
            "Share of the copy's rate": percent(rate / copy),
        }


def measure(options: Namespace) -> Iterator[Table]:
    arena, formats = Arena(options), options.formats or FORMATS
    rows = [row for source in ("bf16", "f32") for row in _time_packing(arena, source, formats)]
    caption = f"Packing a layer of {MAIN} into new memory. A rate counts bytes read and written."
    yield Table("linear-packing", caption, rows)
