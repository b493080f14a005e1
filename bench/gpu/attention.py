"""What tree attention reads, writes and occupies on a GPU."""

from argparse import Namespace
from collections.abc import Iterator

from bench.gpu.kernels import tabulate_example
from bench.tables import Row, Table, number
from harness.counts.attention import EXAMPLE, HEAD_SIZE, count_attention
from harness.trees import bushy_tree, chain

CONTEXT = 4096 + 40
SHAPES = {
    "1": chain(1),
    "Chain of 5": chain(5),
    "Chain of 16": chain(16),
    "Tree of 16": bushy_tree(16),
    "Tree of 64": bushy_tree(64),
}


def describe(name: str, parents: tuple[int, ...]) -> Row:
    counts = count_attention(parents, CONTEXT)
    return {
        "Rows": name,
        "Launches": counts.totals["launches"],
        "Blocks": counts.totals["blocks"],
        "Bytes read of full tiles": counts.full_read,
        "Reads of full tiles": number(counts.full_read / counts.full_size, 2),
        "Bytes read of the tail": counts.tail_read,
        "Reads of the tail": number(counts.tail_read / counts.tail_size, 2),
        "Bytes of partial results written": counts.partials_written,
        "Bytes of partial results read": counts.partials_read,
        "Bank conflicts": counts.totals["bank_conflicts"],
    }


def measure(options: Namespace) -> Iterator[Table]:
    caption = (
        f"The traffic of attention with 32 query and 8 KV heads of {HEAD_SIZE} in bf16, at "
        f"batch 1 and a context of {CONTEXT:,}. The tail follows the context's full tiles."
    )
    yield Table("gpu-attention", caption, [describe(*shape) for shape in SHAPES.items()])
    yield from tabulate_example("gpu-attention-kernels", EXAMPLE, "0,4,15,63")
