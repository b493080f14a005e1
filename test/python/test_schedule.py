"""The scheduler, against brute force and the reference."""

import itertools
import re

import numpy as np
import pytest
import torch

import spec_kernels as sk

INVALID = sk.Status.INVALID_PARAMETER


def schedule(confidences, costs, device=None, **options):
    """Every call has the same types, so that they share one kernel."""
    confidences = np.asarray(confidences, np.float32)
    limits = options.pop("limits", [confidences.shape[1]] * len(confidences))
    return sk.schedule(confidences, costs, limits=np.int32(limits), device=device, **options)


def expected_tokens(confidences, depths):
    survivals = np.cumprod(confidences, axis=1, dtype=np.float64)
    return sum(row[:depth].sum() for row, depth in zip(survivals, depths, strict=True))


def test_brute_force_finds_no_better_depths(device):
    rng = np.random.default_rng(0)
    for _ in range(60):
        batch, drafts = rng.integers(1, 4), rng.integers(0, 4)
        confidences = rng.choice([0, 0.25, 0.5, 0.9, 1, rng.random()], (batch, drafts))
        limits = rng.integers(-1, drafts + 2, batch)
        # Stairs, and now and then a cost that falls.
        costs = 3 + rng.choice([0, 0, 0.5, 2, -0.2], batch * drafts + 1).cumsum()
        choices = list(itertools.product(*(range(np.clip(n, 0, drafts) + 1) for n in limits)))
        tokens = {depths: expected_tokens(confidences, depths) for depths in choices}
        rates = {d: ((limits >= 0).sum() + tokens[d]) / costs[sum(d)] for d in choices}

        found = schedule(confidences, costs, device, limits=limits)
        assert rates[tuple(found.depths)] == pytest.approx(max(rates.values()), rel=1e-6)
        assert found.best == found.depths.sum()
        assert np.diff(found.row_offsets).tolist() == (found.depths + (limits >= 0)).tolist()

        budget = rng.integers(0, batch * drafts + 2)
        given = schedule(confidences, costs, device, limits=limits, budget=int(budget))
        total = min(budget, sum(choices[-1]))
        most = max(tokens[depths] for depths in choices if sum(depths) == total)
        assert (given.depths.sum(), given.best) == (total, found.best)
        assert tokens[tuple(given.depths)] == pytest.approx(most, rel=1e-6)


def test_brute_force_finds_no_better_depths_when_levels_cost_time(device):
    rng = np.random.default_rng(1)
    for _ in range(40):
        confidences = np.repeat(rng.choice([0.3, 0.5, 0.6, 0.97], (4, 1)), 3, axis=1)
        costs, level = 1 + rng.choice([0, 0, 0, 0.1], 13).cumsum(), rng.uniform(0.05, 0.5)
        rates = {
            d: (4 + expected_tokens(confidences, d)) / (costs[sum(d)] + level * max(d))
            for d in itertools.product(range(4), repeat=4)
        }
        found = schedule(confidences, costs, device, draft_cost=level)
        assert rates[tuple(found.depths)] == pytest.approx(max(rates.values()), rel=1e-6)
        assert found.best == found.depths.sum()


def test_one_easy_sequence_does_not_make_all_pay_for_its_levels(device):
    confidences, costs = [[0.9] * 7] + [[0.5] * 7] * 7, np.ones(57)
    assert schedule(confidences, costs, device, draft_cost=0.2).depths.tolist() == [2] * 8
    # A cap would depend on this step's confidences, which a given budget must not.
    given = schedule(confidences, costs, device, draft_cost=0.2, budget=16)
    assert given.depths.tolist() == [7, 2, 2, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("device", "batch", "drafts"),
    [("cpu", 65_535, 3), ("cpu", 3, 1024), ("cpu", 1100, 7), ("sim", 1100, 1), ("sim", 37, 9)],
)
def test_large_batches_agree_with_the_reference(device, batch, drafts):
    rng = np.random.default_rng(batch)
    confidences = np.round(rng.random((batch, drafts)) ** 0.3, 2)
    confidences[batch // 2, 0] = np.nan
    costs = 2 * batch + np.arange(batch * drafts + 1) // 16 * 16
    options = {"limits": rng.integers(-1, drafts + 3, batch), "draft_cost": 0.5}
    found, right = (schedule(confidences, costs, d, **options) for d in (device, "reference"))
    assert 0 < found.best < batch * drafts
    for ours, theirs in zip(found, right, strict=True):
        assert (ours == theirs).all()


@pytest.mark.parametrize(("ratio", "depth", "gain"), [(0.05, 4, 1.921), (0.2, 2, 1.4), (0.7, 0, 1)])
def test_depth_follows_the_drafters_cost(device, ratio, depth, gain):
    confidences = [[0.6] * 8]
    assert schedule(confidences, 1 + ratio * np.arange(9), device).depths == [depth]
    assert schedule(confidences, np.ones(9), device, draft_cost=ratio).depths == [depth]
    found = (1 + expected_tokens(confidences, [depth])) / (1 + ratio * depth)
    assert found == pytest.approx(gain, abs=5e-4)


def test_the_drafter_is_paid_once_a_level(device):
    # Alone, neither sequence would pay for a pass.
    assert schedule([[0.5], [0.0]], [1, 1, 1], device, draft_cost=0.4).best == 0
    assert schedule([[0.5], [0.5]], [1, 1, 1], device, draft_cost=0.4).best == 2


def test_a_stair_does_not_stop_the_search(device):
    assert schedule([[0.9] * 4], [1, 2, 2, 2, 9], device).best == 3
    assert schedule([[0.9] * 4], [1, 1, np.inf, 1, np.inf], device).best == 3


def test_ties_go_to_the_lower_sequence_and_the_fewest_drafts(device):
    assert schedule(np.ones((3, 2)), np.ones(7), device, budget=3).depths.tolist() == [2, 1, 0]
    assert schedule([[1, -0.0], [0, 1]], np.ones(5), device, budget=2).depths.tolist() == [2, 0]
    assert schedule([[1, 0, 0]], np.ones(4), device).best == 1


@pytest.mark.parametrize("bad", [np.nan, -0.1, 1.5, np.inf])
def test_a_bad_confidence_fails_its_sequence_alone(device, bad):
    found = schedule([[0.9, bad]] * 3 + [[0.9, 0.9]], np.ones(9), device, limits=[2, 1, -1, 2])
    assert found.status.tolist() == [INVALID, 0, 0, 0]
    assert found.row_offsets.tolist() == [0, 1, 3, 3, 6]


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0)])
def test_nothing_to_schedule(device, shape):
    found = schedule(np.ones(shape), [1.0], device)
    assert (found.best, found.row_offsets.tolist()) == (0, list(range(shape[0] + 1)))


def test_the_budget_may_stay_on_the_device(device):
    confidences, costs = torch.full((2, 3), 0.5), torch.arange(10, 17)
    earlier = sk.schedule(confidences, costs, device=device)
    assert earlier.best.shape == ()
    found = sk.schedule(confidences.T.contiguous().T / 9, costs, budget=earlier.best, device=device)
    assert (found.depths.tolist(), found.best) == ([1, 1], 0)
    refused = sk.schedule(confidences, costs, budget=-earlier.best, device=device)
    assert (refused.status.tolist(), refused.depths.tolist()) == ([INVALID] * 2, [0, 0])


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"confidences": [0.5]}, ValueError, "'confidences' must be [B, N], but it is [1]"),
        ({"confidences": np.ones((1, 1025))}, ValueError, "N must be from 0 to 1024"),
        ({"step_cost": [1, 2]}, ValueError, "'step_cost' must be [B*N+1] = [3], but it is [2]"),
        ({"step_cost": [1, 0, 1]}, ValueError, "step_cost[1] is 0.0"),
        ({"step_cost": [1, 1, np.nan]}, ValueError, "step_cost[2] is nan"),
        ({"step_cost": None}, TypeError, "'step_cost' must be an array of numbers"),
        ({"budget": -1}, ValueError, "budget must be 0 or more"),
        ({"budget": 1.5}, TypeError, "budget must be an integer"),
        ({"budget": [1, 2]}, ValueError, "'budget' must be one number"),
        ({"limits": np.int32([1, 2])}, ValueError, "'limits' must be [B]"),
        ({"draft_cost": -1}, ValueError, "draft_cost must be 0 or more"),
    ],
)
def test_wrong_arguments(changes, error, message):
    with pytest.raises(error, match=re.escape(message)):
        sk.schedule(**{"confidences": [[0.5, 0.5]], "step_cost": [1, 2, 3]} | changes)


def test_too_many_rows_are_refused_at_once():
    confidences = np.broadcast_to(np.float32(1), (2**20, 64))
    with pytest.raises(ValueError, match="at most 67108864 rows"):
        schedule(confidences, np.broadcast_to(np.float32(1), 2**26 + 1))


@pytest.mark.parametrize("device", ["cpu", "sim", "reference"])
def test_packed_rows(device):
    history = np.arange(100, 115).reshape(5, 3)
    drafts = np.arange(15).reshape(5, 3)
    drafts[0, 2] = 2**40
    parents = [[0, 0, 2], [9, 9, 9], [0, 9, 9], [0, 2, 0], [0, 1, 2]]
    offsets, lens = [1, 5, 5, 7, 10, 11], [2, 9, 0, 0, 3]
    rows = sk.pack_rows(drafts, offsets, history, lens, capacity=12, parents=parents, device=device)
    assert rows.tokens.tolist() == [-1, 102, 0, 1, -2, 106, 6, -1, -1, -1, -1, -1]
    assert rows.positions.tolist() == [0, 2, 3, 3, 4, 0, 1, 0, 0, 0, 0, 0]
    assert rows.status.tolist() == [0, 0, 0, sk.Status.BAD_TREE, sk.Status.BAD_LENGTH]


def test_packed_rows_of_chains(device):
    rows = sk.pack_rows([[5, 6]] * 2, [0, 3, 9], [[1, 2]] * 2, [1, 1], capacity=4, device=device)
    assert (rows.tokens.tolist(), rows.positions.tolist()) == ([2, 5, 6, -1], [1, 2, 3, 0])
    assert rows.status.tolist() == [0, sk.Status.BAD_ROW_OFFSETS]
