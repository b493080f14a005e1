"""Linear layers on the CPU, beside torch, ggml and the machine's roofline."""

import statistics
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial

import spec_kernels as sk
from bench import machine
from bench.linear import report
from bench.linear.contenders import list_ours, list_torch
from bench.linear.contest import MAX_DECODE_ROWS, Arena, Result
from bench.linear.from_c import list_ours_from_c
from bench.linear.ggml import HOW_TO_GET, Ggml
from bench.linear.report import PROMPT_ROWS
from bench.linear.shapes import MAIN, SHAPES, Shape
from bench.linear.weights import Contender, draw
from bench.tables import Table, giga, micros
from bench.timing import time_calls
from harness.linear_source import FORMATS


def choose_rows(shape: Shape) -> list[int]:
    if shape == MAIN:
        return [1, 2, 3, 4, 5, 8, 12, MAX_DECODE_ROWS, 32, 64, 128, PROMPT_ROWS]
    # Only a prompt's last row goes through the head.
    return [1, 5, MAX_DECODE_ROWS] + [PROMPT_ROWS] * (not shape.name.endswith("head"))


def load_ggml(options: Namespace) -> Ggml | None:
    if "ggml" not in options.peers:
        return None
    if not options.ggml:
        print(f"\n{HOW_TO_GET}")
        return None
    try:
        return Ggml(options.ggml)
    except OSError as error:
        sys.exit(f"{error}\n{HOW_TO_GET}")


def list_contenders(
    formats: Sequence[str], ggml: Ggml | None, options: Namespace
) -> list[Contender]:
    # bf16 goes first, to pace the others.
    contenders = list_ours(sorted(formats, key="bf16".__ne__), options.inputs)
    if "torch" in options.peers:
        contenders += list_torch()
    if ggml:
        contenders += ggml.list_contenders(formats) + list_ours_from_c(formats, options.inputs)
    return contenders


def describe_conditions(arena: Arena, results: Sequence[Result]) -> str:
    def median(name: str) -> str:
        return giga(statistics.median(getattr(result, name) for result in results), 0)

    empty = partial(sk.linear, draw(1, 32), sk.pack(draw(64, 32), "f32"))
    empty()
    overhead = time_calls({"": empty}, arena.rounds)[""]
    return (
        f"The machine reads {median('bandwidth')} GB/s, and does {median('fma_rate')} GFLOP/s in "
        f"f32 and {median('bf16_rate')} in bf16. Each layer is one call from Python, which takes "
        f"us at least {micros(overhead)} µs. Each contender goes round at least "
        f"{arena.ring_bytes >> 20} MiB of copies. Huge pages held at least "
        f"{min(arena.huge_page_shares):.0%} of the memory."
    )


def measure(options: Namespace) -> Iterator[Table]:
    arena, formats, ggml = Arena(options), options.formats or FORMATS, load_ggml(options)
    contenders, results = list_contenders(formats, ggml, options), {}
    for shape in [shape for group in options.shapes for shape in group] or SHAPES:
        own = results[shape] = arena.run(shape, contenders, options.rows or choose_rows(shape))
        if machine.count_openmp_runtimes() > 1:
            sys.exit("two OpenMP runtimes are loaded; put torch's in LD_PRELOAD")
        yield report.tabulate_times(own, formats)
        if ggml:
            yield report.tabulate_ggml(own, formats, str(ggml))
        if options.verbose:
            yield report.tabulate_every_form(own)
    conditions = describe_conditions(arena, [result for own in results.values() for result in own])
    yield from report.summarise(results, conditions)
    if options.plot:
        from bench.linear.plot import plot

        plot(next(iter(results.values())), options.plot)
