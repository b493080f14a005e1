"""The meter of the engines' launches and bytes, on cases that can be counted by hand."""

import pytest
import torch

from engine_checks import WIDE, needs_nvcc

pytest.importorskip("triton")
from harness.counts.engines import DROP_INS, mean_counts
from harness.peers import vllm
from harness.peers.meter import FIELDS, measure


def counts(call):
    _, measured = measure(call)
    return [measured[name] for name in FIELDS]


def test_torch_ops_are_charged_their_inputs_and_outputs():
    rows, column, index = torch.ones(4, 10), torch.ones(4, 1), torch.tensor([2])
    assert counts(lambda: torch.empty_like(rows).view(-1)[3:].float()) == [0, 0, 0]
    assert counts(lambda: torch.zeros_like(rows)) == [1, 0, 160]
    assert counts(lambda: (rows * column.expand(4, 10)).argmax(1)) == [2, 176 + 160, 160 + 32]
    assert counts(lambda: rows[index]) == [1, 8 + 40, 40]


def test_a_triton_kernel_is_charged_its_unmasked_elements():
    """Each of two tiles of three rows loads a slot and a temperature. One row is left as it is."""
    logits, slots = torch.ones(3, WIDE), torch.arange(3, dtype=torch.int32)
    temperature, apply = torch.tensor([0.5, 1, 2]), vllm.load_apply_temperature()
    row = 4 * WIDE
    assert counts(lambda: apply(logits, slots, temperature)) == [1, 2 * row + 6 * 8, 2 * row]
    assert logits[:, -1].tolist() == [2, 1, 0.5]


@needs_nvcc
@pytest.mark.parametrize("case", DROP_INS, ids=lambda case: case.name)
def test_a_drop_in_launches_no_more_than_its_peer(case):
    peer, ours = mean_counts(case, batch=2, vocabulary=WIDE, calls=1)
    assert 1 <= ours[0] <= peer[0]
    assert min(ours + peer) > 0
