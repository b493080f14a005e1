"""What a linear layer costs on the simulator."""

import numpy as np
import pytest

import spec_kernels as sk
from harness.counts.linear import WHOLE, assemble_linear, count_linear
from harness.kernels import find_ptxas
from harness.linear_source import FORMATS
from harness.simulator import RowMeter
from spec_kernels._ops.experts import grouped_linear

SMALL_WHOLE, SMALL_SPLIT = (8192, 128), (128, 2048)

each_call = pytest.mark.parametrize(
    ("shape", "rows"), [(SMALL_WHOLE, 5), (SMALL_SPLIT, 64)], ids=["whole", "split"]
)
each_format = pytest.mark.parametrize("format", FORMATS)


@each_format
@each_call
def test_weights_are_read_once_in_full_sectors(format, shape, rows):
    counts = count_linear(format, shape, rows)
    assert set(counts.reads) == {1}
    assert counts.sector_use == 1


@each_format
@each_call
def test_there_are_no_bank_conflicts(format, shape, rows):
    assert count_linear(format, shape, rows).totals["bank_conflicts"] == 0


@each_format
@pytest.mark.parametrize("rows", [1, 7, 64])
def test_each_chosen_expert_is_read_once_and_no_other(format, rows):
    random, count = np.random.default_rng(rows), 12
    packed = sk.pack(random.standard_normal((count * 128, 96), np.float32), format)
    chosen = np.stack([random.permutation([1, 4, 5, 8, 11])[:2] for _ in range(rows)])
    meter = RowMeter("expert", experts := packed.data.reshape(count, -1))
    grouped_linear(np.ones((rows, 96), np.float32), packed, chosen, 128, device="sim")
    assert (meter.read()[0] / experts[0].nbytes == np.isin(range(count), chosen)).all()


def test_few_outputs_are_split_over_k_for_a_memset_of_counters():
    whole, split = count_linear("bf16", SMALL_WHOLE, 5), count_linear("bf16", SMALL_SPLIT, 64)
    assert whole.totals["mma"] > 0
    assert split.totals["launches"] == whole.totals["launches"] + 1


def test_more_than_64_rows_take_a_second_pass():
    assert set(count_linear("bf16", SMALL_SPLIT, 65).reads) == {2}


@pytest.mark.skipif(not find_ptxas(), reason="needs ptxas")
@pytest.mark.parametrize("format", ["f16", "int4"])
def test_every_kernel_fits_an_sm_without_spills(format):
    kernels = assemble_linear(find_ptxas(), format, WHOLE)
    assert {used.spilled_bytes for _, used in kernels.values()} == {0}
    assert all(used.resident_blocks(threads) >= 2 for threads, used in kernels.values())
    # The pipeline's buffers are dynamic, and count too.
    assert 48 * 1024 < max(used.shared_bytes for _, used in kernels.values()) <= 99 * 1024
