"""What a linear layer reads, writes and occupies on a GPU."""

from argparse import Namespace
from collections.abc import Iterator

from bench.gpu.kernels import describe_kernel, tabulate_kernels
from bench.tables import Row, Table, number, percent
from harness.counts.linear import SPLIT, WHOLE, assemble_linear, count_linear
from harness.linear_source import FORMATS
from harness.simulator import get_sector_use


def describe(shape: tuple[int, int], format: str, rows: int) -> Row:
    counts = count_linear(format, shape, rows)
    return {
        "Layer": f"{shape[0]}x{shape[1]}",
        "Format": format,
        "Rows": rows,
        "Launches": counts.totals["launches"],
        "Blocks": counts.totals["blocks"],
        "Reads of the weights": number(counts.reads.mean(), 2),
        "Sector use, weights": percent(counts.sector_use, 1),
        "Sector use, all reads": percent(get_sector_use(counts.totals), 1),
        "Bank conflicts": counts.totals["bank_conflicts"],
        "Bytes written": counts.totals["bytes_written"],
    }


def list_kernels(ptxas: str) -> Iterator[Row]:
    for format in FORMATS:
        for kernel, (threads, used) in assemble_linear(ptxas, format, WHOLE).items():
            yield {"Format": format, **describe_kernel(kernel, threads, used)}


def measure(options: Namespace) -> Iterator[Table]:
    rows = [
        describe(shape, format, count)
        for shape in (WHOLE, SPLIT)
        for format in FORMATS
        for count in (1, 16, 64)
    ]
    yield Table("gpu-linear", "The traffic of a linear layer, of outputs by inputs.", rows)
    layer = f"a linear layer of {WHOLE[0]}x{WHOLE[1]}"
    yield from tabulate_kernels("gpu-linear-kernels", layer, list_kernels)
