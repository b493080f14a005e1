"""A pass of the stack as one program, beside its ops called one by one, and beside torch."""

import math
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch

import spec_kernels as sk
from bench import machine
from bench.programs.contenders import PAGE_SIZE, Pass, as_program, in_torch, op_by_op
from bench.programs.source import compile_source, write_loop
from bench.programs.stack import Chain, count_bytes_read, draw_layer
from bench.tables import Row, Table, giga, millis, percent, ratio
from bench.timing import interleave

OP_BY_OP = "Op by op from Python"
TORCH = {"torch eager, bf16": torch.bfloat16, "torch eager, f32": torch.float32}
# Twice what rounding each activation to bf16 gives in 30 layers.
_MAX_ERROR = 0.05


def load_program(layers: int, *flags: str) -> sk.Library:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stack.so")
        compile_source(write_loop(layers), f"--target={machine.get_target()}", *flags, "-o", path)
        return sk.Library(path)


def check(passes: Mapping[str, Pass]) -> None:
    """No one is timed doing the wrong thing."""
    results = {name: run().float() for name, run in passes.items()}
    expected = results["torch eager, f32"]
    for name, found in results.items():
        if not (error := float((found - expected).norm() / expected.norm())) < _MAX_ERROR:
            raise RuntimeError(f"'{name}' has a relative error of {error:.2g}")
        if name not in TORCH and not found.equal(results[OP_BY_OP]):
            raise RuntimeError(f"'{name}' has other bits than '{OP_BY_OP}'")


def compare(passes: Mapping[str, Pass], bytes_read: int, rounds: int) -> Iterator[Row]:
    check(passes)
    probe = machine.make_read_probe([torch.ones(bytes_read, dtype=torch.uint8)])
    seconds = interleave({**passes, "limit": probe}, rounds)
    best_of_torch = min(seconds[name] for name in TORCH)
    for name in passes:
        yield {
            "Contender": name,
            "Time (ms)": millis(seconds[name], 2),
            "Speed-up over op by op": ratio(seconds[OP_BY_OP] / seconds[name]),
            "Speed-up over torch's best": ratio(best_of_torch / seconds[name]),
            "Limit (GB/s)": giga(bytes_read / seconds["limit"]),
            "Share of the limit": percent(seconds["limit"] / seconds[name]),
        }


def measure(options: Namespace) -> Iterator[Table]:
    torch.manual_seed(0)
    pages = math.ceil((options.context + max(options.rows)) / PAGE_SIZE)
    layers = [draw_layer(pages * PAGE_SIZE) for _ in range(options.layers)]
    depths = "--depths=" + ",".join(str(rows - 1) for rows in sorted(set(options.rows)))
    fused, unfused = (load_program(len(layers), depths, *own) for own in ([], ["--fuse=false"]))
    contenders = {
        "One program, bound once": as_program(fused, layers, is_bound=True),
        "The same, unfused": as_program(unfused, layers, is_bound=True),
        "One program, given its arguments each time": as_program(fused, layers, is_bound=False),
        OP_BY_OP: op_by_op(layers),
        **{name: in_torch(layers, dtype) for name, dtype in TORCH.items()},
    }
    rows: list[Row] = []
    for count in options.rows:
        chain = Chain(count, options.context)
        passes = {name: prepare(chain) for name, prepare in contenders.items()}
        size = sum(count_bytes_read(layer, options.context + count) for layer in layers)
        with torch.inference_mode():
            rows += [{"Rows": count, **row} for row in compare(passes, size, options.rounds or 31)]
    caption = (
        f"A pass of {len(layers)} decoder layers of SmolLM2-135M's shape in bf16, without the "
        f"embedding and the head, at a context of {options.context:,}. The limit is a loop that "
        "only reads as many bytes as the bf16 weights and caches hold."
    )
    yield Table("programs-pass", caption, rows)
