"""Compares a gated delta net's step with the reference's outputs, which the bundle records."""

from pathlib import Path

import pytest
import torch
from delta_cases import DELTA_CASES

import spec_kernels as sk

EXPECTED = torch.load(Path(__file__).with_name("delta.pt"))


@pytest.fixture(scope="module", params=DELTA_CASES, ids=lambda case: case.name)
def delta_case(request):
    return request.param


def assert_equals_reference(case, outputs):
    assert {0, sk.Status.BAD_PAGE} == set(outputs["status"].tolist())
    for name, found in case.summarize(outputs).items():
        error = 2 * torch.finfo(case.dtype).eps if name == "output" else 0
        expected = EXPECTED[case.name][name]
        torch.testing.assert_close(found, expected, rtol=error, atol=2e-6, equal_nan=True)


def test_direct_call(delta_case, machine):
    tensors = delta_case.generate(0, machine.memory)
    assert_equals_reference(delta_case, delta_case.call(tensors))


def test_graph_replays_on_new_inputs(machine):
    case = DELTA_CASES[-1]
    buffers = case.generate(1, machine.memory)
    replay = machine.capture(lambda: case.call(buffers))
    replay()
    for name, tensor in case.generate(0).items():
        buffers[name].copy_(tensor)
    assert_equals_reference(case, replay())
