"""Bounds on launches and traffic. Sampling is of bf16 logits, with V=151936 and depth 4."""

import pytest

from harness.counts.models import LLAMA, count_layer_launches
from harness.counts.sampling import (
    TOP_P,
    count_accept,
    count_draft,
    count_mixed_batch,
    count_worst_single,
)
from harness.kernels import H100_SMS, assemble, find_ptxas, list_launches

CALLS = {
    "draft-1": lambda: count_draft(1),
    "draft-64": lambda: count_draft(64),
    "accept-1": count_worst_single,
    "accept-64": count_mixed_batch,
}


@pytest.fixture(params=CALLS)
def counts(request):
    return CALLS[request.param]()


def test_one_request_reads_its_logits_little_more_than_once():
    assert 1 <= count_worst_single().reads <= 1.3
    assert 1 <= count_draft(1).reads <= 1.3


def test_one_request_spreads_over_half_an_h100_in_three_launches():
    totals = count_worst_single().totals
    blocks = [k.blocks_per_request for k in list_launches() if k.entry == "accept" and k.is_split]
    assert (len(blocks), sum(blocks)) == (totals["launches"], totals["blocks"])
    assert len(blocks) <= 3
    assert blocks[0] >= H100_SMS / 2


def test_a_large_batch_reads_only_the_accepted_paths_in_one_launch():
    counts = count_mixed_batch()
    assert counts.totals["launches"] == 1
    assert (counts.bytes_read[counts.on_path] >= counts.row_bytes).all()
    assert not counts.on_path.all()
    assert counts.off_path_bytes == 0
    # The split form does read past a rejection, which shows that the meter would see it.
    assert count_accept((0,)).off_path_bytes > 0


def test_a_dense_layer_of_a_compiled_pass_takes_at_most_8_launches():
    assert 0 < count_layer_launches(LLAMA, "bf16") <= 8


def test_top_p_at_batch_one_takes_four_launches_and_two_sweeps():
    counts = count_worst_single(TOP_P)
    assert counts.totals["launches"] <= 4
    assert 2 <= counts.reads <= 2.5
    # The bound holds even with the workspace's reads added.
    assert counts.totals["bytes_read"] <= 2.5 * counts.bytes_read.size * counts.row_bytes
    assert counts.totals["bytes_written"] < counts.row_bytes / 10


def test_top_p_at_a_large_batch_takes_one_launch():
    counts = count_mixed_batch(TOP_P)
    assert counts.totals["launches"] == 1
    assert counts.off_path_bytes == 0
    assert 2 <= counts.path_reads <= 3.5
    assert counts.totals["bytes_written"] / 64 < counts.row_bytes / 10


def test_fetched_sectors_are_used(counts):
    assert counts.sector_use >= 0.9
    assert counts.overall_sector_use >= 0.9


def test_shared_memory_has_no_bank_conflicts(counts):
    assert counts.totals["bank_conflicts"] == 0


def test_nothing_of_the_vocabularys_size_is_written(counts):
    batch = len(counts.on_path)
    assert 0 < counts.totals["bytes_written"] / batch < counts.row_bytes / 10


@pytest.mark.skipif(not find_ptxas(), reason="needs ptxas")
def test_every_kernel_fits_an_sm_without_spills():
    assembled = assemble(find_ptxas())
    assert set(assembled) == {launch.kernel for launch in list_launches()} != set()
    for launch in list_launches():
        used = assembled[launch.kernel]
        assert used.spilled_bytes == 0
        assert used.shared_bytes <= 32 * 1024
        assert used.resident_blocks(launch.threads) >= 1
