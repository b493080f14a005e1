"""What tree attention reads and writes on a GPU, counted in the simulator."""

import functools
import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np

import spec_kernels as sk
from harness.kernels import EXAMPLES
from harness.simulator import RowMeter, allocate, count_totals, get_traffic

EXAMPLE = EXAMPLES / "verify.mlir"
GROUP, HEAD_SIZE, PAGE_SIZE = 4, 128, 16
# Every tile's size divides this.
TILE_MULTIPLE = 64


@dataclass(frozen=True)
class Counts:
    """One call, in bytes. The tail is what follows the context's full tiles."""

    totals: dict[str, int]
    full_size: int
    full_read: int
    tail_size: int
    tail_read: int
    partials_written: int
    partials_read: int


@functools.cache
def count_attention(parents: tuple[int, ...], context: int, kv_heads: int = 8) -> Counts:
    rows, random = len(parents) + 1, np.random.default_rng(0)
    pages = math.ceil((context + rows) / PAGE_SIZE)
    q = allocate((1, rows, GROUP * kv_heads, HEAD_SIZE), ml_dtypes.bfloat16)
    both = allocate((2, pages, PAGE_SIZE, kv_heads, HEAD_SIZE), ml_dtypes.bfloat16)
    for array in (q, both):
        array[...] = random.standard_normal(array.shape, np.float32)
    table, lens = random.permutation(pages).astype(np.int32), np.array([context], np.int32)

    workspace = get_traffic([b"workspace"])
    meter = RowMeter("page", both.reshape(2, pages, -1))
    with count_totals() as totals:
        links = np.array([parents], np.int32) if parents else None
        sk.tree_attention(q, both[0], both[1], table[None], lens, parents=links, device="sim")
    partials_read, partials_written = (get_traffic([b"workspace"]) - workspace)[0, :2].tolist()

    by_page = meter.read()[0].sum(axis=0)[table]
    full, slot_bytes = context - context % TILE_MULTIPLE, both[:, 0, 0].nbytes
    full_read, tail_read = (int(part.sum()) for part in np.split(by_page, [full // PAGE_SIZE]))
    sizes = full * slot_bytes, full_read, (context + rows - full) * slot_bytes, tail_read
    return Counts(totals, *sizes, partials_written, partials_read)
