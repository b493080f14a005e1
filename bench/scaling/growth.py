"""How a call's time and memory grow, up to ten times the usual batch, vocabulary and context."""

import tracemalloc
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import spec_kernels as sk
from bench.tables import Row, Table, millis, number, ratio
from bench.timing import Run, interleave

FACTORS = (1, 5, 10)
DEPTH, PAGE_SIZE, HIDDEN_SIZE = 4, 16, 512
QUERY_HEADS, KV_HEADS, HEAD_SIZE = 32, 8, 128


@dataclass(frozen=True)
class Sizes:
    batch: int
    vocabulary: int
    context: int


def draw(*shape: int, dtype: type = np.float32) -> Any:
    """Repeats a piece of noise, since drawing it all would take longer than the benchmark."""
    piece: Any = np.random.default_rng(0).normal(size=2_000_003).astype(dtype)
    return np.resize(piece, shape)


def draw_history(sizes: Sizes) -> Any:
    tokens = np.random.default_rng(0).integers(sizes.vocabulary, size=(sizes.batch, sizes.context))
    return tokens.astype(np.int32)


def make_noise(sizes: Sizes) -> dict[str, Any]:
    return {"seeds": np.arange(sizes.batch), "positions": np.full(sizes.batch, sizes.context)}


def make_draft(sizes: Sizes) -> Run:
    logits = draw(sizes.batch, sizes.vocabulary)
    return partial(sk.draft, logits, slot=0, sampling=sk.Sampling(0.8), **make_noise(sizes))


def make_accept(sizes: Sizes) -> Run:
    """The drafter is the target itself, so that every row is needed."""
    logits = draw(sizes.batch, DEPTH + 1, sizes.vocabulary)
    sampling = sk.Sampling(0.8, top_k=50, top_p=0.9, repetition_penalty=1.1)
    options = {"sampling": sampling, **make_noise(sizes)}
    history = tokens = draw_history(sizes)
    for slot in range(DEPTH):
        drafted = sk.draft(logits[:, slot], slot=slot, history=tokens, **options)
        tokens = np.column_stack([tokens, drafted])
    law = {"draft_logits": logits[:, :DEPTH], "draft_saw": ["history"], "history": history}
    return partial(sk.accept, logits, tokens[:, -DEPTH:].copy(), **law, **options)


def make_ngram(sizes: Sizes) -> Run:
    lengths = np.full(sizes.batch, sizes.context)
    return partial(sk.draft_ngram, draw_history(sizes), lengths, depth=DEPTH, min_n=1, max_n=4)


def make_attention(sizes: Sizes) -> Run:
    pages = sizes.context // PAGE_SIZE + 2
    shape = (2, sizes.batch * pages, PAGE_SIZE, KV_HEADS, HEAD_SIZE)
    keys, values = draw(*shape, dtype=np.float16)
    queries = draw(sizes.batch, DEPTH + 1, QUERY_HEADS, HEAD_SIZE, dtype=np.float16)
    table = np.arange(sizes.batch * pages).reshape(sizes.batch, pages)
    lengths = np.full(sizes.batch, sizes.context)
    return partial(sk.tree_attention, queries, keys, values, table, lengths)


def make_head(sizes: Sizes) -> Run:
    weight = np.broadcast_to(draw(HIDDEN_SIZE), (sizes.vocabulary, HIDDEN_SIZE))
    return partial(sk.linear, draw(sizes.batch, DEPTH + 1, HIDDEN_SIZE), sk.pack(weight, "int8"))


def make_recurrence(sizes: Sizes) -> Run:
    channels, rows = 3 * KV_HEADS * HEAD_SIZE, (sizes.batch, DEPTH + 1)
    states = draw(sizes.batch, KV_HEADS, HEAD_SIZE, HEAD_SIZE), draw(sizes.batch, 3, channels)
    inputs = draw(*rows, channels), *draw(2, *rows, KV_HEADS)
    weights = *draw(2, KV_HEADS), draw(4, channels)
    records = sk.allocate_records(*states, rows=DEPTH + 1)
    arguments: list[Any] = [*inputs, *weights, *states, records]
    return partial(sk.tree_delta_rule, *arguments)


def make_schedule(sizes: Sizes) -> Run:
    confidences = 1 / (1 + np.exp(draw(sizes.batch, DEPTH)))
    return partial(sk.schedule, confidences, np.linspace(1, 2, sizes.batch * DEPTH + 1))


CASES: dict[str, tuple[Callable[[Sizes], Run], list[str]]] = {
    "`draft`": (make_draft, ["batch", "vocabulary"]),
    "`accept`, with filters and a penalty": (make_accept, ["batch", "vocabulary", "context"]),
    "`draft_ngram`": (make_ngram, ["batch", "context"]),
    "`tree_attention`": (make_attention, ["batch", "context"]),
    "`linear`, a head in int8": (make_head, ["batch", "vocabulary"]),
    "`tree_delta_rule`": (make_recurrence, ["batch"]),
    "`schedule`": (make_schedule, ["batch"]),
}


def count_bytes(run: Run) -> int:
    """Kernels allocate nothing, so this sees all: the workspace, the results and any copies."""
    tracemalloc.start()
    run()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def grow(make: Callable[[Sizes], Run], usual: Sizes, axis: str, rounds: int) -> Row:
    runs = {k: make(replace(usual, **{axis: k * getattr(usual, axis)})) for k in FACTORS}
    times = interleave(runs, rounds)
    least, _, most = map(count_bytes, runs.values())
    return {
        "What grows": axis,
        **{f"Time at {factor}x (ms)": millis(seconds, 2) for factor, seconds in times.items()},
        "Growth of the time": ratio(times[FACTORS[-1]] / times[1]),
        "Memory at 1x (KiB)": number(least / 1024),
        f"Memory at {FACTORS[-1]}x (KiB)": number(most / 1024),
        "Growth of the memory": ratio(most / least),
    }


def measure(options: Namespace) -> Iterator[Table]:
    usual = Sizes(options.batch, options.vocabulary, options.context)
    rows: list[Row] = [
        {"Call": name, **grow(make, usual, axis, options.rounds or 7)}
        for name, (make, axes) in CASES.items()
        for axis in axes
    ]
    caption = (
        f"Growth from a batch of {usual.batch}, a vocabulary of {usual.vocabulary:,} and a "
        f"context of {usual.context:,}, at depth {DEPTH}. Memory is what a call needs beyond its "
        "inputs."
    )
    yield Table("scaling", caption, rows)
