"""The ops on a recurrent state, beside the reference and transformers' own recurrence."""

import functools

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from transformers.models.qwen3_5 import modeling_qwen3_5 as qwen

import spec_kernels as sk
from harness.counts.recurrence import count_step

KEY_HEADS, HEADS, KEY_SIZE, VALUE_SIZE, WIDTH = 2, 4, 8, 12, 4
SPLIT = [KEY_HEADS * KEY_SIZE] * 2 + [HEADS * VALUE_SIZE]
CHANNELS, DRAFTS, STATES = sum(SPLIT), 7, 5
CLOSE = {"atol": 2e-5, "rtol": 1e-5}

ids = functools.partial(torch.tensor, dtype=torch.int32)


def draw_layer():
    weights = {"a_log": torch.randn(HEADS) - 2, "dt_bias": torch.randn(HEADS)}
    weights["conv_weight"] = torch.randn(WIDTH, CHANNELS)
    buffers = {"state": torch.randn(STATES, HEADS, KEY_SIZE, VALUE_SIZE)}
    buffers["conv_state"] = torch.randn(STATES, WIDTH - 1, CHANNELS)
    return weights, buffers | {"records": sk.allocate_records(**buffers, rows=DRAFTS + 1)}


def draw_rows(*shape):
    gates = {name: 2 * torch.randn(*shape, HEADS) for name in "ab"}
    return {"qkv": torch.randn(*shape, CHANNELS), **gates}


def copy_of(tensors):
    return {name: tensor.clone() for name, tensor in tensors.items()}


def run_transformers(qkv, a, b, a_log, dt_bias, conv_weight, state, conv_state):
    """Returns the last output and both states after one chain."""
    window = conv_state.T[None].clone()
    mixed = qwen.causal_conv1d_update(qkv.T[None], window, conv_weight.T, activation="silu")
    q, k, v = mixed.transpose(1, 2).split(SPLIT, -1)
    q, k = (
        x.unflatten(2, (KEY_HEADS, -1)).repeat_interleave(HEADS // KEY_HEADS, 2) for x in (q, k)
    )
    output, state = qwen.torch_recurrent_gated_delta_rule(
        q,
        k,
        v.unflatten(2, (HEADS, -1)),
        g=-a_log.exp() * torch.nn.functional.softplus(a + dt_bias)[None],
        beta=b.sigmoid()[None],
        initial_state=state[None],
        output_final_state=True,
        use_qk_l2norm_in_kernel=True,
    )
    return output[0, -1], state[0], window[0].T


def path_to(row, parents):
    return [*path_to(parents[row - 1], parents), row] if row else [0]


def pad(path):
    return path[1:] + [-1] * (DRAFTS + 1 - len(path))


@pytest.mark.parametrize("device", ["cpu", "sim", "reference"])
def test_random_trees_follow_transformers_along_each_path(device):
    torch.manual_seed(0)
    random, (weights, buffers) = np.random.default_rng(0), draw_layer()
    for _ in range(6):
        counts, states = random.integers(0, DRAFTS + 2, 3), ids(random.permutation(STATES)[:3])
        offsets, rows = np.append(0, counts.cumsum()), draw_rows(counts.sum())
        parents = random.integers(0, np.arange(1, DRAFTS + 1), (3, DRAFTS))
        before, expected = copy_of(buffers), copy_of(buffers)
        places = {"state_ids": states, "device": device}
        packing = {"row_offsets": ids(offsets), "max_drafts": DRAFTS, "parents": ids(parents)}
        output = sk.tree_delta_rule(**rows, **weights, **buffers, **packing, **places)
        assert all(buffers[name].equal(before[name]) for name in ("state", "conv_state"))

        paths = [[0]] * 3
        for request, state in enumerate(states):
            for row in random.permutation(counts[request]).tolist():
                paths[request] = path = path_to(row, parents[request].tolist())
                chain = {name: own[offsets[request] :][path] for name, own in rows.items()}
                start = {name: before[name][state] for name in ("state", "conv_state")}
                last, *ends = run_transformers(**chain, **weights, **start)
                assert_close(output[offsets[request] + row], last, **CLOSE)
                expected["state"][state], expected["conv_state"][state] = ends

        emitted = ids([len(path) * (count > 0) for path, count in zip(paths, counts, strict=True)])
        path = ids([pad(path) for path in paths])
        assert not sk.commit_state(**buffers, path=path, counts=emitted, **places).any()
        assert_close(buffers["state"], expected["state"], **CLOSE)
        assert buffers["conv_state"].equal(expected["conv_state"])


def test_a_tree_has_the_bits_of_plain_decoding(device):
    torch.manual_seed(1)
    (weights, buffers), rows = draw_layer(), draw_rows(DRAFTS + 1)
    parents, plain = [0, 0, 1, 2, 2, 5, 6], copy_of(buffers)
    places = {"state_ids": ids([2]), "device": device}

    def step(buffers, kept, path):
        packing = {"row_offsets": ids([0, len(kept)]), "max_drafts": DRAFTS}
        own = {name: tensor[kept] for name, tensor in rows.items()}
        output = sk.tree_delta_rule(
            **own, **weights, **buffers, **packing, **places, parents=ids([parents])
        )
        sk.commit_state(**buffers, path=ids([pad(path)]), counts=ids([len(path)]), **places)
        return output

    path = path_to(DRAFTS, parents)
    in_tree = step(buffers, list(range(DRAFTS + 1)), path)
    for row in path:
        assert step(plain, [row], [0])[0].equal(in_tree[row])
    assert all(plain[name].equal(buffers[name]) for name in ("state", "conv_state"))


def test_layers_may_be_stacked_or_listed_and_arrays_may_be_numpy():
    (weights, buffers), rows = draw_layer(), draw_rows(STATES, 3)
    stacks = {name: torch.stack([tensor] * 2).numpy() for name, tensor in buffers.items()}
    arrays = {name: tensor.numpy() for name, tensor in (rows | weights).items()}
    for layer in range(2):
        sk.tree_delta_rule(**arrays, **{name: stack[layer] for name, stack in stacks.items()})
    lists = {name: list(stack.copy()) for name, stack in stacks.items()}
    for layers in stacks, lists:
        sk.commit_state(**layers, path=[[1, -1]] * STATES, counts=[2] * STATES)
    assert (stacks["state"] == lists["state"][1]).all()
    assert (stacks["conv_state"][1, :, 1:] == arrays["qkv"][:, :2]).all()


@pytest.mark.parametrize("parents", [(0, 1, 2, 3), (0, 0, 1, 2)], ids=["chain", "tree"])
def test_a_step_reads_the_state_twice_and_writes_it_once(parents):
    counts = count_step(parents, key_heads=1)
    assert counts.state_traffic == {"verify": (1, 0), "commit": (1, 1)}
    assert counts.launches == {"verify": 2, "commit": 2}
    assert counts.bank_conflicts == 0
    assert counts.extra_bytes < 0.05 * len(parents) * counts.state_bytes


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"conv_weight": torch.ones(CHANNELS, WIDTH)}, ValueError, "but 4 in 'conv_weight'"),
        ({"conv_state": torch.ones(STATES, CHANNELS, 3)}, ValueError, r"must end in \[W-1, C\]"),
        ({"conv_state": torch.ones(STATES, 3, 96)}, ValueError, "for an Hk that divides Hv"),
        ({"conv_state": torch.ones(STATES, 3, 80).half()}, TypeError, "but 'qkv' is float32"),
        ({"state": torch.ones(STATES, HEADS, 6, 12)}, ValueError, "must be multiples of 4"),
        ({"state": torch.ones(STATES, HEADS, 8, 12).half()}, TypeError, "'state' must be float32"),
        ({"state": torch.ones(STATES, HEADS, 8, 16)[..., :12]}, ValueError, "must be contiguous"),
        ({"records": torch.ones(STATES, 3, 64)}, ValueError, "see sk.allocate_records"),
        ({"a_log": torch.ones(KEY_HEADS)}, ValueError, "heads is 4 in 'a', but 2 in 'a_log'"),
        ({"qkv": torch.ones(3, CHANNELS)}, ValueError, r"'qkv' must be \[B, N\+1, C\]"),
        ({"parents": [0]}, ValueError, "'qkv' has 3 rows, but the tree of 'parents' has 2"),
        (draw_rows(2, 3), ValueError, "'state' gives B = 5"),
    ],
)
def test_refusals(changes, error, message):
    weights, buffers = draw_layer()
    with pytest.raises(error, match=message):
        sk.tree_delta_rule(**draw_rows(STATES, 3) | weights | buffers | changes)


def test_a_commit_refuses_layers_that_differ():
    buffers, step = draw_layer()[1], {"path": [[-1]] * STATES, "counts": [1] * STATES}
    pairs = {name: [tensor, tensor.clone()] for name, tensor in buffers.items()}
    for changes, message in [
        ({"records": buffers["records"]}, "'state' has 2 layers, but 'records' has 1"),
        ({"state": [buffers["state"], buffers["state"][:, :2]]}, "layer 1's 'state' differs"),
        ({"state": [buffers["state"]] * 2}, "'state_2' is written, so it cannot also be"),
    ]:
        with pytest.raises(ValueError, match=message):
            sk.commit_state(**pairs | changes, **step)
