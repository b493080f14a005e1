"""Tree attention on the CPU, beside torch's SDPA and the machine's roofline."""

import math
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

import spec_kernels as sk
from bench.machine import make_read_probe
from bench.tables import Row, Table, giga, micros, number, percent, ratio
from bench.timing import interleave
from harness.trees import bushy_tree, chain

QUERY_HEADS, KV_HEADS, HEAD_SIZE, PAGE_SIZE = 32, 8, 128, 16
GROUP = QUERY_HEADS // KV_HEADS
CONTEXT = 4096
SLOT_BYTES = 2 * KV_HEADS * HEAD_SIZE * 2
TYPES = {"bf16": torch.bfloat16, "f32": torch.float32}


@dataclass
class Layers:
    """Caches that together overflow the last-level cache, so that each is read from memory."""

    k: Tensor
    v: Tensor
    table: Tensor
    lens: Tensor

    @classmethod
    def make(cls, context: int, rows: int, megabytes: int, layout: str = "NHD") -> "Layers":
        pages = math.ceil((context + rows) / PAGE_SIZE)
        count = max(2, math.ceil(megabytes * 2**20 / (context * SLOT_BYTES)))
        page = (PAGE_SIZE, KV_HEADS) if layout == "NHD" else (KV_HEADS, PAGE_SIZE)
        k, v = torch.randn(2, 1, pages, *page, HEAD_SIZE).bfloat16().repeat(1, count, 1, 1, 1, 1)
        if layout == "HND":
            k, v = k.transpose(2, 3), v.transpose(2, 3)
        return cls(k, v, torch.randperm(pages).int()[None], torch.tensor([context]).int())

    def unpaged(self, rows: int, dtype: object) -> list[tuple[Tensor, Tensor]]:
        """Returns each layer as SDPA likes it: contiguous, and head by head."""

        def gather(cache: Tensor) -> Tensor:
            slots = cache[self.table[0]].flatten(0, 1)[: int(self.lens) + rows]
            return slots.transpose(0, 1)[None].to(dtype).contiguous()

        return [(gather(k), gather(v)) for k, v in zip(self.k, self.v, strict=True)]


def _make_mask(context: int, parents: Sequence[int]) -> Tensor:
    sees = torch.eye(len(parents) + 1, dtype=torch.bool)
    for token, parent in enumerate(parents):
        sees[token + 1] |= sees[parent]
    return torch.nn.functional.pad(torch.where(sees, 0, -math.inf), (context, 0))


def _sdpa_forms(
    q: Tensor, layers: Layers, parents: Sequence[int]
) -> dict[str, Callable[[], Tensor]]:
    """Each form returns its last layer's output. Its masks and layouts are made beforehand."""

    def run(query: Tensor, caches: list[tuple[Tensor, Tensor]], mask: Tensor) -> Tensor:
        attend = torch.nn.functional.scaled_dot_product_attention
        is_shared = query.shape[1] != KV_HEADS
        outputs = [attend(query, k, v, mask, enable_gqa=is_shared) for k, v in caches]
        return outputs[-1]

    rows, forms = q.shape[1], {}
    for name, dtype in TYPES.items():
        caches, by_head = layers.unpaged(rows, dtype), q.transpose(1, 2).to(dtype).contiguous()
        mask = _make_mask(int(layers.lens), parents).to(dtype)
        masks = (mask, mask.repeat(GROUP, 1)) if parents else (None, None)
        folded = by_head.view(1, KV_HEADS, GROUP * rows, HEAD_SIZE)
        forms[f"{name}, `enable_gqa`"] = partial(run, by_head, caches, masks[0])
        forms[f"{name}, folded"] = partial(run, folded, caches, masks[1])
    return dict(forms)


def measure_matmul_rate(rounds: int) -> float:
    """Returns torch's best FLOP/s, in either type."""
    size = 1536
    squares = {name: torch.randn(size, size).to(dtype) for name, dtype in TYPES.items()}
    runs = {name: partial(torch.mm, square, square) for name, square in squares.items()}
    return 2 * size**3 / min(interleave(runs, rounds).values())


def compare(context: int, parents: Sequence[int], matmul_rate: float, options: Namespace) -> Row:
    rows = len(parents) + 1
    layers = Layers.make(context, rows, options.megabytes, options.layout)
    q = torch.randn(1, rows, QUERY_HEADS, HEAD_SIZE).bfloat16()
    caches, tree = list(zip(layers.k, layers.v, strict=True)), sk.Tree(parents)

    def ours() -> Tensor:
        slots = (layers.table, layers.lens)
        outputs = [sk.tree_attention(q, k, v, *slots, parents=tree) for k, v in caches]
        return outputs[-1]

    forms = _sdpa_forms(q, layers, parents)
    expected = forms["f32, `enable_gqa`"]().transpose(1, 2)
    torch.testing.assert_close(ours().float(), expected, atol=2e-3, rtol=2e-2)
    # One round settles which forms have a chance.
    trial = interleave(forms, 1)
    forms = {name: run for name, run in forms.items() if trial[name] < 1.5 * min(trial.values())}
    probe = make_read_probe([layers.k, layers.v])
    seconds = interleave({"ours": ours, **forms, "probe": probe}, options.rounds or 9)

    best = min(forms, key=seconds.__getitem__)
    time, theirs = seconds["ours"] / len(caches), seconds[best] / len(caches)
    bandwidth = (layers.k.nbytes + layers.v.nbytes) / seconds["probe"]
    size = (context + rows) * SLOT_BYTES
    operations = 4 * QUERY_HEADS * HEAD_SIZE * int(_make_mask(context, parents).eq(0).sum())
    floor, bound = max((size / bandwidth, "memory"), (operations / matmul_rate, "arithmetic"))
    return {
        "Rows": rows,
        "Context": context,
        "Ours (µs)": micros(time),
        "Ours (ns a slot)": number(time / context * 1e9),
        "SDPA (µs)": micros(theirs),
        "Its best form": best,
        "Speed-up": ratio(theirs / time),
        "GB/s": giga(size / time),
        "Limit (GB/s)": giga(bandwidth),
        "GFLOP/s": giga(operations / time, 0),
        "Share of the limit": percent(floor / time),
        "Bound by": bound,
    }


def measure(options: Namespace) -> Iterator[Table]:
    torch.manual_seed(0)
    matmul_rate = measure_matmul_rate(options.rounds or 9)
    setting = (
        f"It has {QUERY_HEADS} query and {KV_HEADS} KV heads of {HEAD_SIZE} in bf16, on shuffled "
        f"{options.layout} pages of {PAGE_SIZE}, at batch 1, and is called from Python."
    )
    note = f"The limit on arithmetic is torch's best matmul, at {giga(matmul_rate, 0)} GFLOP/s."
    tables = {
        "rows": ("a chain", [(CONTEXT, chain(rows)) for rows in options.rows]),
        "contexts": ("a chain as its context grows", [(n, chain(5)) for n in options.contexts]),
        "trees": (
            "a tree with three children to a node",
            [(CONTEXT, bushy_tree(rows)) for rows in options.trees],
        ),
    }
    for name, (drafts, cases) in tables.items():
        if rows := [compare(*case, matmul_rate, options) for case in cases]:
            yield Table(f"attention-{name}", f"Attention of {drafts}. {setting}", rows, note)
