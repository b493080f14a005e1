"""Our `rejection_sample` against vLLM's own, whose kernels run in Triton's interpreter."""

from functools import partial

import numpy as np
import pytest
import torch

from engine_checks import (
    DEPTH,
    NARROW,
    WIDE,
    P,
    Q,
    add_up,
    assert_accepts_the_same_calls,
    assert_caught,
    assert_follows,
    chains,
    draw,
    one_hot,
    rejection_law,
    seeded,
    with_wrong_temperature,
)
from harness.peers.inputs import vllm_rows
from spec_kernels import Status
from spec_kernels.engines.vllm import rejection_sample

pytest.importorskip("triton")
from harness.peers import vllm as peer

SIZES = {"peer": 400, "cpu": 50_000, "sim": 800}
TEMPERATURE = 0.25


@pytest.fixture
def sample(side):
    return peer.load() if side == "peer" else partial(rejection_sample, device=side)


def run(function, logits, drafts, cache=None, *, temperature, slots=None, seed=None, **options):
    """Returns each request's tokens. `temperature`, `seed` and the cache go by slot."""
    rows = vllm_rows(drafts, slots or range(len(drafts)), options.pop("position", 100))
    sampled, counts = function(
        target_logits=logits,
        draft_logits_cache=cache,
        temperature=temperature,
        seed=torch.arange(len(temperature)) * 7919 - 2**40 if seed is None else seed,
        num_speculative_steps=DEPTH,
        **rows,
        **options,
    )
    assert (sampled.dtype, sampled.shape) == (torch.int64, (len(drafts), DEPTH + 1))
    assert (counts.dtype, counts.shape) == (torch.int32, (len(drafts),))
    return [tuple(row[:n]) for row, n in zip(sampled.tolist(), counts.tolist(), strict=True)]


def test_signature():
    assert_accepts_the_same_calls(rejection_sample, peer.load())


# The drafts of ragged requests, and what a target that is sure of BEST makes of them.
BEST = (WIDE - 1, 0, 4096)
DECIDED = [
    (BEST[:2], BEST),
    ((), BEST[:1]),
    ((BEST[0], 9), BEST[:2]),
    ((9, BEST[1]), BEST[:1]),
    (BEST[:1], BEST[:2]),
    ((BEST[0], -1), BEST[:2]),
    ((-1, BEST[1]), BEST[:1]),
]


@pytest.mark.parametrize(
    ("with_cache", "dtype", "options"),
    [
        (False, torch.float32, {}),
        (False, torch.bfloat16, {"use_fp64": True}),
        (True, torch.float32, {"skip_masked_vocab_blocks": True}),
        (True, torch.bfloat16, {"use_block_verification": True}),
    ],
)
def test_decided_outputs_of_a_mixed_ragged_batch(sample, with_cache, dtype, options):
    """Each case comes once greedy, with noisy logits, and once sampled, with a one-hot law."""
    drafts, expected = zip(*DECIDED * 2, strict=True)
    slots = torch.randperm(20, generator=seeded())[: len(drafts)].tolist()
    temperature = torch.ones(20)
    temperature[slots[: len(DECIDED)]] = 0

    sure = one_hot([token for own, _ in DECIDED for token in BEST[: len(own) + 1]])
    noisy = sure + torch.rand(sure.shape, generator=seeded()) / 2
    logits = torch.cat([noisy, sure.log()]).to(dtype)
    values = torch.zeros(20, DEPTH, WIDE)
    for slot, own in zip(slots, drafts, strict=True):
        values[slot, : len(own)] = one_hot(torch.tensor(own).long().clamp(0)).log()
    cache = peer.draft_logits_cache(values.to(dtype)) if with_cache else None

    actual = run(sample, logits, drafts, cache, temperature=temperature, slots=slots, **options)
    assert tuple(actual) == expected


def test_greedy_ties_go_to_the_lowest_token(sample):
    logits = one_hot([5, 8191, 8195]) + one_hot([8193, 8192, 8199])
    assert run(sample, logits, [(5, 8191)], temperature=torch.zeros(1)) == [(5, 8191, 8195)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("with_cache", [False, True])
def test_a_bad_row_gives_vllms_tokens(sample, with_cache):
    best = (8195, 8196, 8197)
    sure, blank = one_hot(best).log(), torch.full((WIDE,), -torch.inf)
    spoilt = sure.index_fill(1, torch.tensor([3, 4000]), torch.nan)
    infinite = sure.index_fill(1, torch.tensor(7), torch.inf)
    # Each has a temperature, its rows, its drafts and its tokens.
    cases = [
        (0, spoilt, best[:2], best),
        (0, spoilt, (best[0], 9), best[:2]),
        (0, infinite, (7, 9), (7, 7)),
        (0, [sure[0], blank, sure[2]], best[:2], (best[0], 0)),
        (1, [*sure[:2], spoilt[2]], best[:2], best),
        (1, [*sure[:2], infinite[2]], best[:2], (*best[:2], 7)),
        (1, [*sure[:2], blank], best[:2], (*best[:2], 0)),
        (1, [sure[0], spoilt[1], sure[2]], (best[0], -1), best[:2]),
        (1, [sure[0], spoilt[1], sure[2]], (best[0], 9), best[:2]),
    ]
    temperatures, rows, drafts, expected = zip(*cases, strict=True)
    logits = torch.stack([row for own in rows for row in own])
    cache = peer.draft_logits_cache(one_hot(torch.tensor(drafts).clamp(0)).log())
    options = {"temperature": torch.tensor(temperatures).float()}
    assert tuple(run(sample, logits, drafts, cache if with_cache else None, **options)) == expected


def test_a_row_with_a_nan_is_reported_and_drawn_from_without_its_draft(device):
    size = SIZES["sim"]
    status, p = torch.zeros(size, dtype=torch.int32), P.clone()
    p[0, 0] = torch.nan
    sample = partial(rejection_sample, device=device, status=status)
    assert_follows(sample_chains(sample, [(1, 1)] * size, None, p), {(2,): 2 / 3, (3,): 1 / 3})
    assert (status == Status.BAD_LOGITS).all()


@pytest.mark.parametrize(
    ("spoilt", "law", "reported"),
    [("p", [0, 3, 2, 1], Status.BAD_LOGITS), ("q", [4, 3, 2, 1], Status.BAD_DRAFT_LAW)],
)
def test_a_row_with_no_residual_is_drawn_from_the_target(device, spoilt, law, reported):
    size, laws = SIZES["sim"], {"p": P.clone(), "q": Q.clone()}
    laws[spoilt][0, 0] = torch.nan
    status = torch.zeros(size, dtype=torch.int32)
    sample = partial(rejection_sample, device=device, status=status)
    expected = {(token,): share / sum(law) for token, share in enumerate(law) if share}
    assert_follows(sample_chains(sample, draw(Q, size).tolist(), **laws), expected)
    assert (status == reported).all()


def test_logits_may_have_padded_rows(sample):
    padded = torch.full((3, WIDE + 24), 9.0)
    padded[:, :WIDE] = one_hot(BEST)
    assert run(sample, padded[:, :WIDE], [BEST[:2]], temperature=torch.zeros(1)) == [BEST]


def test_a_draft_without_draft_mass_passes_if_the_target_has_any(sample):
    logits = one_hot([1, 2, 3] * 2, NARROW).log()
    cache = peer.draft_logits_cache(one_hot([[0, 0]] * 2, NARROW).log())
    actual = run(sample, logits, [(1, 2), (1, 3)], cache, temperature=torch.ones(2))
    assert actual == [(1, 2, 3), (1, 2)]


def test_the_cache_may_be_narrower_and_have_rows_of_its_own(sample):
    """Half of the target's mass lies past the draft's vocabulary. The mapped row puts all of the
    draft's on token 0, so the residual is token 3. The slots' own rows would always pass it."""
    size = 16
    logits = torch.tensor([0.5, 0, 0, 0.5]).log().repeat(2 * size, 1)
    values = one_hot([[1, 1]] * size + [[0, 0]], NARROW - 1).log()
    cache = peer.draft_logits_cache(values, torch.full((size,), size, dtype=torch.int32))
    actual = run(sample, logits, [(0,)] * size, cache, temperature=torch.ones(size))
    assert {row[:1] for row in actual if len(row) == 2} == {(0,)}
    assert {row for row in actual if len(row) == 1} == {(3,)}


def test_a_request_whose_cached_logits_are_gone_has_placeholders(sample):
    cache = peer.draft_logits_cache(Q.log()[None], torch.tensor([-1], dtype=torch.int32))
    logits = one_hot([1, 2, 3], NARROW).log()
    assert run(sample, logits, [(-1, -1)], cache, temperature=torch.ones(1)) == [(1,)]


def sample_chains(function, drafts, q=Q, p=P, **options):
    """The target's logits arrive divided by the temperature, and the draft's do not."""
    size = len(drafts)
    scale = options.get("draft_temperature", [TEMPERATURE])[0]
    cache = None if q is None else peer.draft_logits_cache((q.log() * scale).repeat(size, 1, 1))
    temperature = torch.full((size,), TEMPERATURE)
    return run(function, p.log().repeat(size, 1), drafts, cache, temperature=temperature, **options)


def test_a_result_depends_on_the_seed_and_position_alone(sample):
    drafts, slots = draw(Q, 12).tolist(), list(range(12))
    first = sample_chains(sample, drafts)
    assert sample_chains(sample, drafts[::-1], slots=slots[::-1]) == first[::-1]
    assert sample_chains(sample, drafts, position=103) != first
    assert sample_chains(sample, drafts, seed=torch.arange(12)) != first


def block_law():
    """Block verification (Sun et al., 2024, algorithm 2) keeps the longest prefix that passes."""
    p, q = P.double().numpy(), np.vstack([Q.double().numpy(), np.zeros(NARROW)])

    def outcomes():
        for drafts, weight in chains(q[:DEPTH]):
            ratios = [1.0]
            for i, draft in enumerate(drafts):
                ratios.append(min(1, ratios[-1] * p[i, draft] / q[i, draft]))
            for i in reversed(range(DEPTH + 1)):
                residual = np.maximum(ratios[i] * p[i] - q[i], 0)
                scale = residual.sum() + 1 - ratios[i]
                for token, mass in enumerate(residual):
                    yield (*drafts[:i], token), weight * mass / scale
                weight *= (1 - ratios[i]) / scale

    return add_up(outcomes())


def test_law_of_sampled_drafts(side, sample):
    assert_follows(sample_chains(sample, draw(Q, SIZES[side]).tolist()), rejection_law(P, Q))


def test_law_of_block_verification_at_another_draft_temperature(side, sample):
    size = SIZES[side]
    options = {"use_block_verification": True, "draft_temperature": torch.full((size,), 2.0)}
    assert_follows(sample_chains(sample, draw(Q, size).tolist(), **options), block_law())


def test_law_of_chosen_drafts(side, sample):
    actual = sample_chains(sample, [(0, 3)] * (SIZES[side] // 2), q=None)
    assert_follows(actual, rejection_law(P, one_hot([0, 3], NARROW)))


def test_law_after_a_placeholder_is_the_targets(side, sample):
    drafts = [(token, -1) for token, _ in draw(Q, SIZES[side] // 2).tolist()]
    assert_follows(sample_chains(sample, drafts), rejection_law(P, Q[:1]))


def test_planted_bugs_are_caught_at_the_smallest_size():
    drafts = draw(Q, min(SIZES.values())).tolist()
    for bug in {"p": with_wrong_temperature(P)}, {"q": (Q.log() * TEMPERATURE).softmax(-1)}:
        assert_caught(sample_chains(rejection_sample, drafts, **bug), rejection_law(P, Q))


def test_the_two_rules_are_told_apart():
    drafts = draw(Q, SIZES["cpu"] // 10).tolist()
    actual = sample_chains(rejection_sample, drafts, use_block_verification=True)
    assert_caught(actual, rejection_law(P, Q))
