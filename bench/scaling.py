"""How a call's time and memory grow, up to ten times the usual batch, vocabulary and context."""

import argparse
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import spec_kernels as sk
from spec_kernels._arrays import Array
from timing import interleave, print_table

FACTORS = (1, 5, 10)
DEPTH, PAGE_SIZE, HIDDEN_SIZE = 4, 16, 512
QUERY_HEADS, KV_HEADS, HEAD_SIZE = 32, 8, 128

Run = Callable[[], object]


@dataclass(frozen=True)
class Sizes:
    batch: int = 8
    vocabulary: int = 128256
    context: int = 4096


def draw(*shape: int, dtype: type = np.float32) -> Array:
    """Repeats a piece of noise, since drawing it all would take longer than the benchmark."""
    piece: Array = np.random.default_rng(0).normal(size=2_000_003).astype(dtype)
    return np.resize(piece, shape)


def draw_history(sizes: Sizes) -> Array:
    tokens = np.random.default_rng(0).integers(sizes.vocabulary, size=(sizes.batch, sizes.context))
    return tokens.astype(np.int32)


def make_noise(sizes: Sizes) -> dict[str, Array]:
    return {"seeds": np.arange(sizes.batch), "positions": np.full(sizes.batch, sizes.context)}


def make_draft(sizes: Sizes) -> Run:
    logits = draw(sizes.batch, sizes.vocabulary)
    return partial(sk.draft, logits, slot=0, sampling=sk.Sampling(0.8), **make_noise(sizes))


def make_accept(sizes: Sizes) -> Run:
    """The drafter is the target itself, so that every row is needed."""
    logits = draw(sizes.batch, DEPTH + 1, sizes.vocabulary)
    sampling = sk.Sampling(0.8, top_k=50, top_p=0.9, repetition_penalty=1.1)
    options = {"sampling": sampling, "history": draw_history(sizes), **make_noise(sizes)}
    drafts = np.stack([sk.draft(logits[:, i], slot=i, **options) for i in range(DEPTH)], axis=1)
    law = {"draft_logits": logits[:, :DEPTH], "draft_saw": ["history"]}
    return partial(sk.accept, logits, drafts, **law, **options)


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
    arguments: list[Array] = [*inputs, *weights, *states, records]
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


def measure(make: Callable[[Sizes], Run], usual: Sizes, axis: str, rounds: int) -> list[str]:
    runs = {str(k): make(replace(usual, **{axis: k * getattr(usual, axis)})) for k in FACTORS}
    times = list(interleave(runs, rounds).values())
    least, _, most = map(count_bytes, runs.values())
    return [
        *(f"{seconds * 1e3:.2f}" for seconds in times),
        f"{times[-1] / times[0]:.1f}",
        f"{least / 1024:.0f}",
        f"{most / 1024:.0f}",
        f"{most / least:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in vars(Sizes()).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    usual = Sizes(options.batch, options.vocabulary, options.context)
    times = [f"ms at {factor}x" for factor in FACTORS]
    print_table(
        f"From a batch of {usual.batch}, a vocabulary of {usual.vocabulary} and a context of "
        f"{usual.context}, at depth {DEPTH}. Memory is what a call needs beyond its inputs.",
        ["call", "what grows", *times, "ratio", "KiB at 1x", "KiB at 10x", "ratio"],
        [
            [name, axis, *measure(make, usual, axis, options.rounds)]
            for name, (make, axes) in CASES.items()
            for axis in axes
        ],
    )


if __name__ == "__main__":
    main()
