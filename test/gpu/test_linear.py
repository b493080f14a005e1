"""Compares pack and linear with the reference's outputs, which the bundle records."""

from pathlib import Path

import pytest
import torch
from cache_cases import digest
from linear_cases import LINEAR_CASES, WINNERS, run_greedy_head
from test_kernels import refill

EXPECTED = torch.load(Path(__file__).with_name("linear.pt"))


@pytest.fixture(scope="module", params=LINEAR_CASES, ids=lambda case: case.name)
def linear_case(request):
    return request.param


def assert_equals_reference(case, outputs):
    expected = EXPECTED[case.name]
    assert digest(outputs["packed"]) == expected["packed"]
    rounding = max(torch.finfo(case.dtype).eps, 1e-4)
    torch.testing.assert_close(outputs["y"].cpu(), expected["y"], rtol=rounding, atol=1e-4)


def test_direct_call(linear_case, machine):
    outputs = linear_case.call(linear_case.generate(0, machine.memory))
    assert {tensor.device.type for tensor in outputs.values()} == {machine.memory}
    assert_equals_reference(linear_case, outputs)


def test_graph_replays_on_new_inputs(linear_case, machine):
    """Packing checks the weights' range on the host, so it stays out of the graph."""
    buffers = linear_case.pack(linear_case.generate(0, machine.memory))
    refill(buffers, linear_case.generate(1))
    replay = machine.capture(lambda: linear_case.apply(buffers))
    replay()
    refill(buffers, linear_case.generate(0))
    assert_equals_reference(linear_case, replay())


def test_a_row_has_the_same_bits_at_every_count(linear_case, machine):
    tensors = linear_case.generate(0, machine.memory)
    *fewer, most = (linear_case.call(tensors, rows=n)["y"] for n in linear_case.rows)
    for y in fewer:
        assert y.equal(most[: len(y)]), f"{len(y)} rows"


def test_a_greedy_head_finds_the_first_greatest_logit(machine):
    drafted, accepted = run_greedy_head(machine.memory)
    assert drafted == [row[-1] for row in WINNERS]
    assert accepted == [WINNERS[0], [*WINNERS[1][:2], -1]]
