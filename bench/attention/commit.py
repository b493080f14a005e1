"""The commit of an accepted path on the CPU, beside torch's indexing."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial

import torch

import spec_kernels as sk
from bench.attention.attend import HEAD_SIZE, KV_HEADS, PAGE_SIZE
from bench.tables import Row, Table, micros, ratio
from bench.timing import interleave


def compare_commit(batch: int, rounds: int) -> Row:
    """Four of 15 drafts move in each of 32 layers, whose contexts of one page are not read."""
    k, v = torch.zeros(2, 32, 2 * batch, PAGE_SIZE, KV_HEADS, HEAD_SIZE, dtype=torch.bfloat16)
    layers = list(k), list(v)
    table, lens = torch.randperm(2 * batch).view(batch, 2), torch.full((batch,), PAGE_SIZE)
    path = torch.tensor([2, 5, 9, 14]).repeat(batch, 1)

    def theirs() -> None:
        first = table[:, 1:] * PAGE_SIZE
        sources, targets = (first + path).flatten(), (first + torch.arange(1, 5)).flatten()
        for cache in (*layers[0], *layers[1]):
            slots = cache.flatten(0, 1)
            slots.index_copy_(0, targets, slots.index_select(0, sources))

    ours = partial(sk.commit_kv, *layers, table, lens, path)
    seconds = interleave({"ours": ours, "torch": theirs}, rounds)
    return {
        "Batch": batch,
        "Ours (µs)": micros(seconds["ours"]),
        "torch's indexing (µs)": micros(seconds["torch"]),
        "Speed-up": ratio(seconds["torch"] / seconds["ours"]),
    }


def measure(options: Namespace) -> Iterator[Table]:
    torch.manual_seed(0)
    rows = [compare_commit(batch, options.rounds or 45) for batch in (1, 16)]
    yield Table("attention-commit", "Committing a path of 4 drafts in 32 layers.", rows)
