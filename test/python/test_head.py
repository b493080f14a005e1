"""Draft ops and `accept` that are given hidden states and a head, against the two calls."""

import dataclasses
import re

import pytest
import torch

import spec_kernels as sk
from layers import draw

V, IN, B, N = 1000, 64, 3, 2
GREEDY = sk.Sampling(0)
NOISE = {"seeds": torch.arange(B), "positions": torch.arange(B) + 7}

WEIGHT, BIAS = draw(V, IN), draw(V)
# Each token ties with a later one: in its panel, in another, and in the last, partial one.
TIED = torch.tensor([[3, 70, 500], [64, 3, 990], [500, 990, 63]])
WEIGHT[[4, 700, 999, 127, 991, 65]] = WEIGHT[[3, 70, 500, 64, 990, 63]]
HIDDEN = WEIGHT[TIED].bfloat16()


def assert_same(first, second):
    for field in dataclasses.fields(first):
        ours, theirs = getattr(first, field.name), getattr(second, field.name)
        assert ours is theirs or ours.equal(theirs), field.name


def accept_both_ways(hidden, drafts, head, head_bias=None, device=None, **options):
    options |= {"device": device, **NOISE}
    fused = sk.accept(hidden, drafts, head=head, head_bias=head_bias, **options)
    logits = sk.linear(hidden, head, head_bias, device=device)
    assert_same(fused, sk.accept(logits, drafts, **options))
    return fused


@pytest.mark.parametrize("device", ["cpu", "sim", "reference"])
def test_the_lowest_id_wins_a_tie(device):
    head, drafts = sk.pack(WEIGHT), TIED[:, :N].clone()
    drafts[1, 1] = 4
    result = accept_both_ways(HIDDEN, drafts, head, sampling=GREEDY, device=device)
    assert result.tokens.tolist() == [[3, 70, 500], [64, 3, -1], [500, 990, 63]]
    tokens = sk.draft(HIDDEN[:, 1], slot=0, head=head, sampling=GREEDY, device=device, **NOISE)
    assert tokens.tolist() == [70, 3, 990]


def test_logits_that_round_to_one_number_tie(device):
    head, hidden = sk.pack(WEIGHT, "int4"), draw(B, IN, dtype=torch.bfloat16)
    bias = torch.full((V,), 4096.0)
    logits = sk.linear(hidden, head, bias, device=device)
    options = {"head": head, "head_bias": bias, "sampling": GREEDY, "device": device}
    assert sk.draft(hidden, slot=0, **options, **NOISE).tolist() == logits.argmax(1).tolist()
    assert not logits.argmax(1).equal((hidden.float() @ head.unpack().T).argmax(1))


def test_a_nan_fails_its_request_alone(device):
    hidden = HIDDEN.clone()
    hidden[1, 0, 5] = torch.nan
    result = accept_both_ways(hidden, TIED[:, :N], sk.pack(WEIGHT), sampling=GREEDY, device=device)
    assert result.counts.tolist() == [3, 0, 3]


def test_packed_rows_that_are_not_aligned(device):
    hidden = torch.nn.functional.pad(HIDDEN.flatten(0, 1), (1, 0))[:, 1:]
    layout = {"row_offsets": [0, 1, 1, 4], "max_drafts": N}
    drafts = torch.tensor([-1, -1, 70, 500, 0, 0, 0, 0, 0])
    result = accept_both_ways(
        hidden, drafts, sk.pack(WEIGHT), sampling=GREEDY, device=device, **layout
    )
    assert result.tokens.tolist() == [[3, -1, -1], [-1, -1, -1], [70, 500, 64]]


@pytest.mark.parametrize(
    ("options", "device"),
    [
        ({"sampling": sk.Sampling(30.0, top_k=20), "draft_logits": draw(B, N, V)}, "cpu"),
        ({"sampling": sk.Sampling([0, 30, 0]), "logprobs": "raw"}, "sim"),
        ({"sampling": GREEDY, "draft_logits": draw(B, N, V)}, "cpu"),
        ({"sampling": GREEDY, "logit_bias": {3: -torch.inf}, "vocab_size": 900}, "cpu"),
    ],
    ids=["rejection", "a temperature each", "greedy rejection", "greedy after processors"],
)
def test_other_options(options, device):
    result = accept_both_ways(HIDDEN, TIED[:, :N], sk.pack(WEIGHT), BIAS, device, **options)
    assert result.counts.all()


def test_the_other_draft_ops():
    head, hidden = sk.pack(WEIGHT), HIDDEN[:, 0]
    logits = sk.linear(hidden, head)
    options = {"sampling": GREEDY, **NOISE}
    siblings = sk.draft_siblings(hidden, 3, False, slot=0, head=head, **options)
    assert siblings.equal(sk.draft_siblings(logits, 3, False, slot=0, **options))
    assert_same(sk.draft_top_k(hidden, 3, head=head), sk.draft_top_k(logits, 3))


def test_greedy_logits_are_never_written():
    # A GPU splits a smaller head over its inputs, and writes the partial sums.
    head = sk.pack(draw(8200, IN))

    def count_written(sampling):
        before = sk.simulator_counts()["bytes_written"]
        sk.accept(HIDDEN, TIED[:, :N], head=head, sampling=sampling, device="sim", **NOISE)
        return sk.simulator_counts()["bytes_written"] - before

    logit_bytes = B * (N + 1) * 8200 * 2
    assert count_written(sk.Sampling([0] * B)) >= logit_bytes > 8 * count_written(GREEDY)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"target_logits": draw(B, N + 1, V)}, ValueError, "1000 in 'hidden', but 64 in 'head'"),
        ({"target_logits": HIDDEN[0]}, ValueError, "'hidden' must be [B, N+1, in]"),
        ({"target_logits": HIDDEN[:, :N]}, ValueError, "'hidden' gives N = 1"),
        ({"head": WEIGHT}, TypeError, "'head' must be a PackedWeight"),
        ({"head_bias": BIAS[1:]}, ValueError, "1000 in 'head', but 999 in 'head_bias'"),
        ({"head": None, "head_bias": BIAS}, ValueError, "head_bias needs a head"),
        ({"vocab_size": V + 1}, ValueError, "vocab_size must be from 1 to 1000"),
    ],
)
def test_wrong_arguments(changes, error, message):
    arguments = {"target_logits": HIDDEN, "draft_tokens": TIED[:, :N], "head": sk.pack(WEIGHT)}
    with pytest.raises(error, match=re.escape(message)):
        sk.accept(**arguments | changes, sampling=GREEDY, **NOISE)
