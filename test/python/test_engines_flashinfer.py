"""Our `chain_speculative_sampling` against FlashInfer's own, whose kernel runs in the simulator."""

import itertools
from functools import partial

import numpy as np
import pytest
import torch

from engine_checks import (
    DEPTH,
    WIDE,
    P,
    Q,
    add_up,
    assert_accepts_the_same_calls,
    assert_caught,
    assert_follows,
    draw,
    needs_nvcc,
    one_hot,
    rejection_law,
    rejection_outcomes,
    seeded,
    unpadded,
    with_wrong_temperature,
)
from harness.peers import flashinfer as peer
from harness.peers.flashinfer import PhiloxGenerator
from spec_kernels.engines.flashinfer import chain_speculative_sampling

SIZES = {"peer": 1500, "cpu": 100_000, "sim": 1500}


@pytest.fixture(params=[pytest.param("peer", marks=needs_nvcc), "cpu", "sim"])
def side(request):
    return request.param


@pytest.fixture
def sample(side):
    return peer.load() if side == "peer" else partial(chain_speculative_sampling, device=side)


def step(size, p=P):
    return Q.repeat(size, 1, 1), draw(Q, size), p.repeat(size, 1, 1)


def decided_step():
    """One-hot laws, with a request for each pattern of right and wrong drafts."""
    wrong = torch.tensor(list(itertools.product([0, 1], repeat=DEPTH)) * 2)
    targets = torch.randint(WIDE, (len(wrong), DEPTH + 1), generator=seeded())
    targets[:4] = torch.tensor([0, WIDE - 1, 4096])
    drafts = (targets[:, :DEPTH] + wrong) % WIDE
    return one_hot(drafts), drafts, one_hot(targets)


EMITTED, ACCEPTED = [2, 1, 0, 0] * 2, [2, 1, 1, 0] * 2


def law_with_the_statistic():
    """`accepted` adds the drafts after the rejected one that pass a draw of their own."""

    def outcomes():
        for drafts, tokens, weight in rejection_outcomes(P, Q):
            extra = np.ones(1)
            for i in range(len(tokens), DEPTH):
                passes = min(1, float(P[i, drafts[i]] / Q[i, drafts[i]]))
                extra = np.convolve(extra, [1 - passes, passes])
            for count, share in enumerate(extra):
                yield (tokens, len(tokens) - 1 + count), weight * share

    return add_up(outcomes())


def test_signature():
    assert_accepts_the_same_calls(chain_speculative_sampling, peer.load())


@needs_nvcc
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_decided_outputs_equal_the_peers(device, dtype):
    q, drafts, p = decided_step()
    arguments = q.to(dtype), drafts, p.to(dtype)
    ours = chain_speculative_sampling(*arguments, device=device)
    torch.testing.assert_close(ours, peer.load()(*arguments), rtol=0, atol=0)
    assert (ours[1].tolist(), ours[2].tolist()) == (ACCEPTED, EMITTED)


def test_a_draft_without_draft_mass_passes_if_the_target_has_any(sample):
    q, p = one_hot([[7, 7]] * 2), one_hot([[1, 2, 3]] * 2)
    tokens, _, _ = sample(q, torch.tensor([[1, 2], [1, 5]]), p)
    assert tokens.tolist() == [[1, 2, 3], [1, 2, -1]]


def test_a_nan_in_either_law_leaves_its_token_out(sample):
    p = torch.tensor([torch.nan, 0.9, 0.1, 0]).repeat(16, 2, 1)
    q = torch.tensor([0, torch.nan, 0, 1]).repeat(16, 1, 1)
    tokens, _, _ = sample(q, torch.full((16, 1), 3), p)
    assert tokens.tolist() == [[2, -1]] * 16


def test_a_chain_without_drafts_gives_one_token(sample):
    q, drafts, p = decided_step()
    tokens, accepted, emitted = sample(q[:, :0], drafts[:, :0], p[:, :1].contiguous())
    assert tokens.tolist() == p[:, :1].argmax(-1).tolist()
    assert accepted.tolist() == emitted.tolist() == [0] * 8


def test_counters_accumulate_in_the_callers_tensors(sample):
    accepted, emitted = (torch.full((8,), start, dtype=torch.int32) for start in (10, 20))
    for _ in range(2):
        _, *counters = sample(*decided_step(), accepted, emitted)
    assert counters[0] is accepted
    assert counters[1] is emitted
    assert accepted.tolist() == [10 + 2 * count for count in ACCEPTED]
    assert emitted.tolist() == [20 + 2 * count for count in EMITTED]


def test_one_counter_may_be_given_alone(sample):
    given = torch.ones(8, dtype=torch.int32)
    _, accepted, _ = sample(*decided_step(), maybe_output_emitted_draft_token_num=given)
    assert (accepted.tolist(), (given - 1).tolist()) == (ACCEPTED, EMITTED)


def test_a_generator_gives_the_seed_and_advances(sample):
    arguments, generator = step(21), PhiloxGenerator(seed=5, offset=8)
    first = sample(*arguments, generator=generator)
    assert generator.offset == 8 + 21 * (DEPTH + 2)
    assert not torch.equal(sample(*arguments, generator=generator)[0], first[0])
    before = generator.offset
    torch.testing.assert_close(sample(*arguments, generator=generator, seed=5, offset=8), first)
    assert generator.offset == before


def test_the_advance_is_rounded_up_to_four(sample):
    generator = PhiloxGenerator()
    sample(*(tensor[:, 1:].contiguous() for tensor in step(3)), generator=generator)
    assert generator.offset == 12


def test_without_a_seed_each_call_draws_anew(sample):
    arguments = step(24)
    assert not torch.equal(sample(*arguments)[0], sample(*arguments)[0])
    assert not torch.equal(sample(*arguments, seed=1)[0], sample(*arguments, seed=1)[0])


@pytest.mark.parametrize("dtype", [torch.int64, torch.uint64])
def test_seed_tensors_broadcast_or_go_by_row(sample, dtype):
    def tokens(seed, offset):
        if isinstance(seed, list):
            seed, offset = torch.tensor(seed, dtype=dtype), torch.tensor(offset, dtype=dtype)
        return sample(*step(24), seed=seed, offset=offset)[0]

    first, second = tokens(3, 4), tokens(2**40, 8)
    assert not torch.equal(first, second)
    assert torch.equal(tokens([3], [4]), first)
    mixed = tokens([3] * 12 + [2**40] * 12, [4] * 12 + [8] * 12)
    assert torch.equal(mixed, torch.cat([first[:12], second[12:]]))


@pytest.mark.parametrize(
    "seed",
    [1, torch.ones(3, dtype=torch.int64), torch.ones(1).int(), torch.ones(1, 1, dtype=torch.int64)],
    ids=["scalar", "length", "dtype", "rank"],
)
def test_a_bad_seed_is_refused(sample, seed):
    with pytest.raises(ValueError, match="seed"):
        sample(*step(2), seed=seed, offset=torch.zeros(1, dtype=torch.int64))


def test_law(side, sample):
    tokens, accepted, emitted = sample(*step(SIZES[side]), seed=11, offset=0)
    rows = unpadded(tokens)
    assert emitted.tolist() == [len(row) - 1 for row in rows]
    assert_follows(list(zip(rows, accepted.tolist(), strict=True)), law_with_the_statistic())


def test_successive_offsets_are_independent():
    """An engine keeps its seed, and takes each step's offset from the generator."""
    size, generator = 20_000, PhiloxGenerator(seed=2)
    q, drafts, p = step(size)
    drafts[:] = torch.tensor([3, 0])
    first, second = (
        chain_speculative_sampling(q, drafts, p, generator=generator)[2].tolist() for _ in range(2)
    )
    a, b = 0.10 / 0.40, 0.10 / 0.35
    law = [1 - a, a * (1 - b), a * b]
    joint = {(i, j): law[i] * law[j] for i in range(3) for j in range(3)}
    assert_follows(list(zip(first, second, strict=True)), joint)


def test_planted_bugs_are_caught_at_the_smallest_size():
    size = min(SIZES.values())
    tokens, _, _ = chain_speculative_sampling(
        *step(size, with_wrong_temperature(P)), seed=1, offset=0
    )
    assert_caught(unpadded(tokens), rejection_law(P, Q))

    tokens, _, emitted = chain_speculative_sampling(*step(size), seed=1, offset=0)
    without_the_later_draws = list(zip(unpadded(tokens), emitted.tolist(), strict=True))
    assert_caught(without_the_later_draws, law_with_the_statistic())
