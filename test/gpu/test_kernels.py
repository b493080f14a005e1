"""Compares every kernel with the reference's outputs, which the bundle records."""

import json
from pathlib import Path

import inputs
import numpy as np
import pytest
import torch
from cases import CASES

import spec_kernels as sk

EXPECTED = json.loads(Path(__file__).with_name("kernels.json").read_text())


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case.name)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def arrays(case):
    arrays = case.generate(EXPECTED[case.name]["seed"])
    assert inputs.digest(arrays) == EXPECTED[case.name]["digest"], "the inputs are not the same"
    return arrays


def to_lists(outputs):
    return {name: tensor.tolist() for name, tensor in outputs.items()}


def assert_equals_reference(case, outputs):
    expected = EXPECTED[case.name]["outputs"]
    assert "tokens" in outputs
    for name, tensor in outputs.items():
        tolerance = 1e-4 if tensor.is_floating_point() else 0
        np.testing.assert_allclose(tensor.tolist(), expected[name], 0, tolerance, err_msg=name)


def refill(buffers, tensors):
    for name, buffer in buffers.items():
        if torch.is_tensor(buffer):
            buffer.copy_(tensors[name])


def test_direct_call(case, arrays, machine):
    tensors = case.to_tensors(arrays, machine.memory)
    with machine.expect_form(case.is_split, case.num_calls):
        outputs = case.call(tensors)
    assert {tensor.device.type for tensor in outputs.values()} == {machine.memory}
    assert_equals_reference(case, outputs)


def test_graph_replays_on_new_inputs(case, arrays, machine):
    others = case.generate(EXPECTED[case.name]["seed"] + 1)
    buffers = case.to_tensors(others, machine.memory)
    replay = machine.capture(lambda: case.call(buffers))
    # A NaN that a mask hides stays in a raw logprob, and must compare equal.
    np.testing.assert_equal(to_lists(replay()), to_lists(case.call(buffers)))

    refill(buffers, case.to_tensors(arrays))
    assert_equals_reference(case, replay())


@pytest.mark.parametrize("is_split", [True, False])
def test_cases_reach_every_outcome(is_split):
    cases = [case for case in CASES if case.op == "accept" and case.is_split == is_split]
    outputs = [EXPECTED[case.name]["outputs"] for case in cases]
    statuses = {status for output in outputs for status in output["status"]}
    assert statuses >= set(range(sk.Status.BAD_TREE + 1)) - {sk.Status.BAD_ROW_OFFSETS}
    assert {count for output in outputs for count in output["counts"]} >= set(range(6))
