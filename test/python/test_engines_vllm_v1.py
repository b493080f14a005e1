"""Our `rejection_sample` for vLLM's first model runner against that runner's own, whose kernels run
in Triton's interpreter."""

from functools import partial

import pytest
import torch

from engine_checks import (
    DEPTH,
    NARROW,
    WIDE,
    P,
    Q,
    assert_accepts_the_same_calls,
    assert_caught,
    assert_follows,
    draw,
    one_hot,
    rejection_law,
    seeded,
    unpadded,
    with_wrong_temperature,
)
from harness.peers.inputs import vllm_v1_rows
from spec_kernels.engines.vllm_v1 import rejection_sample

pytest.importorskip("triton")
from harness.peers import vllm as peer

SIZES = {"peer": 600, "cpu": 50_000, "sim": 800}


@pytest.fixture(autouse=True)
def default_generator():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.fixture
def sample(side):
    return peer.load_v1() if side == "peer" else partial(rejection_sample, device=side)


def run(function, logits, drafts, q, bonus, temperature=None, generators=None, **options):
    temperature = torch.ones(len(drafts)) if temperature is None else temperature
    tokens = function(
        **vllm_v1_rows(drafts, DEPTH),
        draft_probs=q,
        target_logits=logits,
        bonus_token_ids=bonus,
        sampling_metadata=peer.sampling_metadata(temperature, generators or {}),
        **options,
    )
    assert (tokens.dtype, tokens.shape) == (torch.int32, (len(drafts), DEPTH + 1))
    return unpadded(tokens)


def test_signature():
    assert_accepts_the_same_calls(rejection_sample, peer.load_v1())


# The drafts of ragged requests, and what a target that is sure of BEST makes of them.
BEST, BONUS = (WIDE - 1, 0), 77
DECIDED = [
    ((), (BONUS,)),
    (BEST, (*BEST, BONUS)),
    ((BEST[0], 9), BEST),
    ((), (BONUS,)),
    ((9, BEST[1]), BEST[:1]),
    (BEST[:1], (BEST[0], BONUS)),
    ((BEST[0], -1), BEST),
    ((-1, BEST[1]), BEST[:1]),
    ((), (BONUS,)),
]


@pytest.mark.parametrize("temperatures", [(0, 0), (1, 0.5), (0, 1)], ids=str)
@pytest.mark.parametrize("with_probs", [False, True])
def test_decided_outputs_of_a_ragged_batch(sample, temperatures, with_probs):
    """Each case comes at both temperatures: with noisy logits if greedy, else a one-hot law."""
    drafts, expected = zip(*DECIDED * 2, strict=True)
    sure = one_hot([token for own, _ in DECIDED for token in BEST[: len(own)]])
    noisy = sure + torch.rand(sure.shape, generator=seeded()) / 2
    logits = torch.cat([sure.log() if value else noisy for value in temperatures])
    q = one_hot([9 if token < 0 else token for own in drafts for token in own])
    bonus = torch.full((len(drafts), 1), BONUS, dtype=torch.int64 if with_probs else torch.int32)
    temperature = torch.tensor(temperatures).float().repeat_interleave(len(DECIDED))
    actual = run(sample, logits, drafts, q if with_probs else None, bonus, temperature)
    assert tuple(actual) == expected


@pytest.mark.parametrize("temperature", [0.0, 1.0])
def test_a_batch_without_drafts_gives_the_bonus_tokens(sample, temperature):
    logits, bonus = torch.empty(0, NARROW), torch.tensor([[3], [1]])
    assert run(sample, logits, [(), ()], None, bonus, torch.full((2,), temperature)) == [(3,), (1,)]


def test_greedy_ties_go_to_the_lowest_token(sample):
    logits = one_hot([5, 8191]) + one_hot([8193, 8192])
    actual = run(sample, logits, [(5, 8192)], None, torch.tensor([[1]]), torch.zeros(1))
    assert actual == [(5, 8191)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_bad_row_gives_vllms_tokens(sample):
    sure = one_hot([1, 2], NARROW).log()
    spoilt = torch.tensor([[0, torch.inf, torch.nan, torch.nan], [9, 0, 0, torch.nan]])
    logits = torch.cat([spoilt, spoilt, sure[:1], spoilt[1:]])
    drafts, bonus = [(2, 3), (2, 0), (1, 2)], torch.full((3, 1), 1)
    q, temperature = one_hot([2, 3, 2, 0, 1, 2], NARROW), torch.tensor([0.0, 0, 1])
    assert run(sample, logits, drafts, q, bonus, temperature) == [(2, 3, 1), (2, 3), (1, 0)]


def test_a_draft_without_draft_mass_is_rejected(sample):
    logits, q = one_hot([1, 2], NARROW).log(), one_hot([0, 0], NARROW)
    assert run(sample, logits, [(1, 2)], q, torch.tensor([[3]])) == [(1,)]


def sample_chains(function, drafts, q=Q, p=P, **options):
    """The caller draws the bonus tokens."""
    size = len(drafts)
    q = None if q is None else q.repeat(size, 1)
    bonus = options.pop("bonus", draw(p[DEPTH:], size, seed=2))
    return run(function, p[:DEPTH].log().repeat(size, 1), drafts, q, bonus, **options)


def test_a_seeded_request_depends_on_its_generator_alone(sample):
    def tokens(seeds):
        generators = {request: seeded(seed) for request, seed in enumerate(seeds)}
        bonus = torch.zeros(len(seeds), 1, dtype=torch.int32)
        arguments = sample, [(2, 2)] * len(seeds)
        return [sample_chains(*arguments, bonus=bonus, generators=generators) for _ in range(2)]

    first, second = tokens(range(16))
    assert first != second
    assert tokens(range(16)[::-1]) == [first[::-1], second[::-1]]


def test_only_a_request_with_drafts_advances_its_generator(sample):
    generators = {0: seeded(), 1: seeded()}
    run(sample, P[:DEPTH].log(), [(), (2, 2)], Q, torch.tensor([[0], [0]]), generators=generators)
    untouched = [torch.equal(own.get_state(), seeded().get_state()) for own in generators.values()]
    assert untouched == [True, False]


def test_other_requests_use_the_default_generator(sample):
    drafts = [(2, 2)] * 16
    first = sample_chains(sample, drafts)
    assert sample_chains(sample, drafts) != first
    torch.manual_seed(0)
    assert sample_chains(sample, drafts) == first


def test_law_of_sampled_drafts(side, sample):
    assert_follows(sample_chains(sample, draw(Q, SIZES[side]).tolist()), rejection_law(P, Q))


def test_law_of_chosen_drafts(side, sample):
    actual = sample_chains(sample, [(0, 3)] * (SIZES[side] // 2), q=None, use_fp64_gumbel=True)
    assert_follows(actual, rejection_law(P, one_hot([0, 3], NARROW)))


@pytest.mark.parametrize("q", [Q, None], ids=["residual", "target"])
def test_law_after_a_placeholder(side, sample, q):
    law = P[0] if q is None else (P[0] - q[0]).clamp(0)
    law = {(token,): float(mass / law.sum()) for token, mass in enumerate(law) if mass}
    assert_follows(sample_chains(sample, [(-1, 0)] * (SIZES[side] // 4), q=q), law)


def test_a_planted_bug_is_caught_at_the_smallest_size():
    drafts = draw(Q, min(SIZES.values())).tolist()
    actual = sample_chains(rejection_sample, drafts, p=with_wrong_temperature(P))
    assert_caught(actual, rejection_law(P, Q))
