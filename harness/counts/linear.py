"""What a linear layer reads and occupies on a GPU, from the simulator and from ptxas."""

import functools
import tempfile
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np

import spec_kernels as sk
from harness.kernels import Resources, assemble, list_launches
from harness.linear_source import write_source
from harness.simulator import SECTOR_BYTES, RowMeter, allocate, count_totals

# Outputs and inputs. A layer of under 8192 outputs is split over k.
WHOLE, SPLIT = (8192, 2048), (2048, 8192)


@dataclass(frozen=True)
class Counts:
    """One call. The arrays have a number for each panel of the weights."""

    totals: dict[str, int]
    reads: np.typing.NDArray[np.float64]
    sector_use: float


def _choose_input_type(format: str) -> str:
    return format if format in ("f32", "f16") else "bf16"


@functools.cache
def count_linear(format: str, shape: tuple[int, int], rows: int) -> Counts:
    random = np.random.default_rng(0)
    dtype = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
    x = allocate((rows, shape[1]), dtype[_choose_input_type(format)])
    x[...] = random.standard_normal(x.shape, np.float32)
    packed = sk.pack(random.standard_normal(shape, np.float32), format)
    meter = RowMeter("panel", packed.data)
    with count_totals() as totals:
        sk.linear(x, packed, device="sim")
    read, sectors = meter.read()
    return Counts(totals, read / packed.data[0].nbytes, read.sum() / (SECTOR_BYTES * sectors.sum()))


def assemble_linear(
    ptxas: str, format: str, shape: tuple[int, int]
) -> dict[str, tuple[int, Resources]]:
    """Returns the threads and the resources of each kernel of each variant."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "linear.mlir")
        source.write_text(write_source(*shape, format, _choose_input_type(format)))
        assembled = assemble(ptxas, source)
        return {own.kernel: (own.threads, assembled[own.kernel]) for own in list_launches(source)}
