"""What a gated delta net's step reads, writes and occupies on a GPU."""

from argparse import Namespace
from collections.abc import Iterator

from bench.gpu.kernels import tabulate_example
from bench.tables import Row, Table, number, percent
from harness.counts.recurrence import count_step
from harness.kernels import EXAMPLES
from harness.trees import bushy_tree, chain

SHAPES = {"1": chain(1), "Chain of 5": chain(5), "Tree of 16": bushy_tree(16)}


def describe(name: str, parents: tuple[int, ...]) -> Row:
    counts = count_step(parents)
    row: Row = {"Rows": name}
    for op, (reads, writes) in counts.state_traffic.items():
        row[f"Launches to {op}"] = counts.launches[op]
        row[f"Reads to {op}"], row[f"Writes to {op}"] = f"{reads:g}", f"{writes:g}"
    snapshots = counts.state_bytes * len(parents)
    return row | {
        "Sector use": percent(counts.state_sector_use),
        "Bank conflicts": counts.bank_conflicts,
        "Records and workspace (kB)": number(counts.extra_bytes / 1e3),
        "Share of a snapshot for each draft": percent(counts.extra_bytes / snapshots, 1)
        if parents
        else "",
    }


def measure(options: Namespace) -> Iterator[Table]:
    caption = (
        "The traffic of one gated delta net of Qwen3.5-27B at batch 1. "
        "Reads and writes are those of the state, over its size."
    )
    yield Table("gpu-recurrence", caption, [describe(*shape) for shape in SHAPES.items()])
    yield from tabulate_example("gpu-recurrence-kernels", EXAMPLES / "recurrent.mlir", "0,4,15")
