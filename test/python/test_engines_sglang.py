"""Our tree verifiers against SGLang's own, whose kernels run in the simulator."""

import random
from functools import partial

import pytest
import torch

from engine_checks import (
    NARROW,
    WIDE,
    P,
    add_up,
    assert_accepts_the_same_calls,
    assert_caught,
    assert_follows,
    needs_nvcc,
    seeded,
    with_wrong_temperature,
)
from harness.peers import sglang as peer
from harness.peers.inputs import sglang_tree
from spec_kernels.engines import sglang as ours

GREEDY, SAMPLING = "verify_tree_greedy", "tree_speculative_sampling_target_only"
OUTPUTS = ("predicts", "accept_index", "accept_token_num")
NODES, DEPTH = 8, 3
SIZES = {"peer": 1500, "cpu": 100_000, "sim": 1500}


def random_trees(batch, vocabulary=NARROW, depth=DEPTH):
    """Trees of all shapes, some deeper than the walk may go, and some with repeated siblings. The
    outputs hold marks, which show what is overwritten."""
    rng = random.Random(0)
    parents = [
        [rng.randrange(max(node - 1 - request % NODES, 0), node) for node in range(1, NODES)]
        for request in range(batch)
    ]
    candidates = torch.randint(vocabulary, (batch, NODES), generator=seeded())
    step = sglang_tree(candidates, parents, depth)
    for name in OUTPUTS:
        step[name] -= 1 + torch.arange(step[name].numel()).view_as(step[name])
    return step


def greedy_step(batch=200, **options):
    choices = torch.randint(2, (batch, NODES), generator=seeded(1))
    return random_trees(batch, vocabulary=2, **options) | {"target_predict": choices}


def with_laws(step, probs, coins):
    return step | {
        "uniform_samples": coins[:, 1:].contiguous(),
        "uniform_samples_for_final_sampling": coins[:, 0].contiguous(),
        "target_probs": probs,
        "draft_probs": torch.zeros_like(probs),
    }


def step_in_eighths(batch=100, **options):
    """No sum rounds, many coins fall exactly on an edge, and many tokens have no mass."""
    picks = torch.randint(NARROW, (batch, NODES, 8), generator=seeded(2))
    probs = torch.nn.functional.one_hot(picks, NARROW).float().mean(2)
    coins = torch.randint(8, (batch, NODES + 1), generator=seeded(3)) / 8
    return with_laws(random_trees(batch, **options), probs, coins)


def outputs(function, step, **options):
    step = {name: tensor.clone() for name, tensor in step.items()}
    assert function(**step, **options) is None
    return {name: step[name] for name in OUTPUTS}


def assert_same_as_the_peer(name, step, device, **options):
    expected = outputs(getattr(peer.load(), name), step, **options)
    actual = outputs(getattr(ours, name), step, device=device, **options)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    return set(expected["accept_token_num"].tolist())


def test_signatures():
    assert_accepts_the_same_calls(ours.verify_tree_greedy, peer.load().verify_tree_greedy)
    functions = (getattr(module, SAMPLING) for module in (ours, peer.load()))
    assert_accepts_the_same_calls(*functions, optional=["draft_probs"])


@needs_nvcc
@pytest.mark.parametrize("depth", [0, DEPTH, NODES])
def test_greedy_equals_the_peer(device, depth):
    lengths = assert_same_as_the_peer(GREEDY, greedy_step(depth=depth), device)
    assert lengths >= set(range(min(depth, 4) + 1))


@needs_nvcc
@pytest.mark.parametrize(("single", "acc"), [(1, 1), (0.5, 1), (1, 0.5), (0.375, 0.7), (0, 0)])
def test_sampling_equals_the_peer_coin_for_coin(device, single, acc):
    options = {"threshold_single": single, "threshold_acc": acc}
    lengths = assert_same_as_the_peer(SAMPLING, step_in_eighths(), device, **options)
    assert lengths == set(range(DEPTH + 1))


@needs_nvcc
@pytest.mark.parametrize("depth", [0, NODES])
def test_sampling_at_the_extremes_of_depth(device, depth):
    assert_same_as_the_peer(SAMPLING, step_in_eighths(40, depth=depth), device)


@needs_nvcc
def test_sampling_equals_the_peer_on_rows_with_nans(device):
    step = step_in_eighths()
    probs = step["target_probs"]
    probs[torch.rand(probs.shape, generator=seeded(4)) < 0.2] = torch.nan
    probs[::7, :2] = torch.nan
    # Where the children hold all that is left, SGLang has no token, and we differ on purpose.
    probs[..., -1] = torch.where(probs.isnan().all(-1), torch.nan, 0.125)
    step["candidates"] %= NARROW - 1
    assert_same_as_the_peer(SAMPLING, step, device)


@needs_nvcc
def test_sampling_equals_the_peer_across_tiles(device):
    batch = 16
    step = random_trees(batch, WIDE)
    logits = torch.randn(batch, NODES, WIDE, generator=seeded(4))
    logits.scatter_(2, step["candidates"][:, None].expand(-1, NODES, -1), 9.0)
    logits[..., -1] = 8
    coins = torch.rand(batch, NODES + 1, generator=seeded(5))
    coins[:, 1:] /= 3
    coins[:2, 0] = torch.tensor([0, 1 - 2**-24])
    step = with_laws(step, logits.softmax(-1), coins)
    assert len(assert_same_as_the_peer(SAMPLING, step, device)) > 2


@needs_nvcc
@pytest.mark.parametrize(("name", "make"), [(GREEDY, greedy_step), (SAMPLING, step_in_eighths)])
class TestBoth:
    def test_slots_come_from_retrive_index(self, device, name, make):
        step = make(40)
        step["retrive_index"] = torch.randperm(40 * NODES, generator=seeded()).view(40, NODES)
        assert_same_as_the_peer(name, step, device)

    def test_siblings_are_tried_in_the_order_of_their_links(self, device, name, make):
        step = make(40)
        step["retrive_next_token"][:] = torch.tensor([5, -1, 1, -1, -1, 7, -1, -1])
        step["retrive_next_sibling"][:] = torch.tensor([-1, -1, 6, -1, -1, 2, -1, 3])
        assert_same_as_the_peer(name, step, device)

    def test_an_empty_batch(self, device, name, make):
        assert_same_as_the_peer(name, make(0), device)


def test_a_wrong_target_predict_is_described_in_its_own_shape():
    step = greedy_step(2)
    step["target_predict"] = step["target_predict"][:, :3]
    with pytest.raises(ValueError, match=r"'predicts' \[16\], but it is \[2, 3\]"):
        outputs(ours.verify_tree_greedy, step)


@needs_nvcc
def test_the_peers_scratch_still_needs_its_exemption_from_the_race_check(monkeypatch):
    monkeypatch.setattr(peer._sampling_kernel(4, True), "racy", ())
    with pytest.raises(RuntimeError, match=r"'draft_probs'.* races with a write"):
        outputs(getattr(peer.load(), SAMPLING), step_in_eighths(8))


# A tree whose siblings differ, as the rule's exactness needs.
PARENTS, TOKENS = [0, 0, 1, 1, 2, 3, 3], [0, 1, 0, 3, 2, 0, 1, 2]
LAWS = P[[0, 1, 2, 0, 1, 2, 0, 1]]


def tree_law():
    """The target's own law, up to the first token that leaves the tree."""
    children = {(parent, TOKENS[node]): node for node, parent in enumerate(PARENTS, 1)}

    def walk(node, prefix, weight):
        for token, share in enumerate(LAWS[node].tolist()):
            if child := children.get((node, token)):
                yield from walk(child, (*prefix, token), weight * share)
            else:
                yield (*prefix, token), weight * share

    return add_up(walk(0, (), 1))


def sample_tree(function, size, laws=LAWS, **options):
    step = sglang_tree(torch.tensor(TOKENS).repeat(size, 1), [PARENTS] * size, DEPTH)
    coins = torch.rand(size, NODES + 1, generator=seeded(6))
    function(**with_laws(step, laws.repeat(size, 1, 1), coins), **options)
    rows = step["predicts"][step["accept_index"]].tolist()
    counts = step["accept_token_num"].tolist()
    return [tuple(row[: count + 1]) for row, count in zip(rows, counts, strict=True)]


@pytest.mark.parametrize("side", [pytest.param("peer", marks=needs_nvcc), "cpu", "sim"])
def test_law(side):
    if side == "peer":
        function = getattr(peer.load(), SAMPLING)
    else:
        function = partial(getattr(ours, SAMPLING), device=side)
    assert_follows(sample_tree(function, SIZES[side]), tree_law())


@pytest.mark.parametrize("bug", [{"laws": with_wrong_temperature(LAWS)}, {"threshold_acc": 0.85}])
def test_planted_bugs_are_caught_at_the_smallest_size(bug):
    assert_caught(sample_tree(getattr(ours, SAMPLING), min(SIZES.values()), **bug), tree_law())
