"""Compares the ops on a KV cache with the reference's outputs, which the bundle records."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from cache_cases import CACHE_CASES, DECODE, TREE, digest

import spec_kernels as sk

EXPECTED = torch.load(Path(__file__).with_name("caches.pt"))


@pytest.fixture(scope="module", params=CACHE_CASES, ids=lambda case: case.name)
def cache_case(request):
    return request.param


def assert_equals_reference(case, outputs):
    assert outputs.keys() == EXPECTED[case.name].keys()
    assert {0, sk.Status.BAD_PAGE, sk.Status.BAD_LENGTH} == set(outputs["status"].tolist())
    for name, expected in EXPECTED[case.name].items():
        if isinstance(expected, str):
            assert digest(outputs[name]) == expected, name
        else:
            # Kernels round the weights and the output to the query's type.
            error = max(2 * torch.finfo(expected.dtype).eps, 1e-4)
            found = outputs[name].cpu()
            torch.testing.assert_close(found, expected, rtol=error, atol=error, equal_nan=True)


def test_direct_call(cache_case, machine):
    outputs = cache_case.call(cache_case.generate(0, machine.memory))
    assert {tensor.device.type for tensor in outputs.values()} == {machine.memory}
    assert_equals_reference(cache_case, outputs)


def test_graph_replays_on_new_inputs(cache_case, machine):
    buffers = cache_case.generate(1, machine.memory)
    replay = machine.capture(lambda: cache_case.call(buffers))
    replay()
    for name, tensor in cache_case.generate(0).items():
        buffers[name].copy_(tensor)
    assert_equals_reference(cache_case, replay())


def test_a_tree_has_the_bits_of_plain_decoding(machine):
    """This rests on the tensor cores' order of summation, which the simulator only models."""
    case = replace(TREE, contexts=(27, 60, 0, 0, 507 if machine.is_real else 0))
    tensors = case.generate(0, machine.memory)
    # A large value under a weight of 0 must not change how the others are aligned.
    tensors["v_cache"][:, 1::3] *= 4096
    outputs = case.call(tensors)
    live = outputs["status"] == 0
    table, lens = tensors["page_table"][live], tensors["context_lens"][live]

    def locate(request, rows):
        slots = lens[request] + torch.tensor(rows, device=machine.memory)
        return table[request, slots // case.page_size], slots % case.page_size

    for row in range(0, case.rows, 1 if machine.is_real else 5):
        plain = {name: tensors[name].clone() for name in ("k_cache", "v_cache")}
        advanced = lens.clone()
        for request, parents in enumerate(tensors["parents"][live].tolist()):
            path = [row]
            while path[0]:
                path.insert(0, parents[path[0] - 1])
            for cache in plain.values():
                cache[locate(request, range(len(path)))] = cache[locate(request, path)]
            advanced[request] += len(path) - 1
        plain |= {"q": tensors["q"][live, row, None], "page_table": table, "context_lens": advanced}
        alone = DECODE.call(plain)["output"]
        assert alone[:, 0].equal(outputs["output"][live, row]), f"row {row}"
