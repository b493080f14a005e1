"""What attention costs on the simulator, with 4 query heads of 128 to a KV head."""

import pytest

from harness.counts.attention import EXAMPLE, count_attention
from harness.kernels import assemble, find_ptxas
from harness.trees import bushy_tree, chain


@pytest.fixture(params=[chain(1), bushy_tree(16)], ids=["1 row", "16 rows"])
def counts(request):
    return count_attention(request.param, 1064, kv_heads=2)


def test_the_full_tiles_are_read_once(counts):
    assert counts.full_read == counts.full_size


def test_a_long_context_is_split_within_two_launches(counts):
    assert counts.totals["launches"] <= 2
    assert 0 < counts.partials_read <= 2 * counts.partials_written < counts.full_size


def test_tensor_cores_are_fed_without_bank_conflicts(counts):
    assert counts.totals["mma"] > 0
    assert counts.totals["bank_conflicts"] == 0


def test_a_chain_reads_its_tail_little_more_than_once():
    counts = count_attention(chain(16), 104, kv_heads=2)
    assert counts.tail_size <= counts.tail_read <= 1.5 * counts.tail_size


@pytest.mark.skipif(not find_ptxas(), reason="needs ptxas")
def test_no_kernel_spills():
    assembled = assemble(find_ptxas(), EXAMPLE, "15")
    assert {used.spilled_bytes for used in assembled.values()} == {0}
