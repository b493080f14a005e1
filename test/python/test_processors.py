"""Sampling options, masks and biases, at every position."""

import numpy as np
import pytest
import torch
import transformers
from scipy import special

import small
import spec_kernels as sk
from harness.simulator import RowMeter
from small import V, assert_law, emitted, logits_of, mask_of, over_many_seeds, processed_law

FOUR = logits_of([0.5, 0.3, 0.15, 0.05])


@pytest.mark.parametrize(
    ("logits", "options", "law"),
    [
        ([3, 2, 2, 1], {"top_k": 2}, [0.5761, 0.2119, 0.2119, 0]),
        ([3, 2, 2, 1], {"top_k": 0}, special.softmax([3, 2, 2, 1])),
        ([3, 2, 2, 1], {"top_k": 2**40}, special.softmax([3, 2, 2, 1])),
        ([0, 0, 0, 0], {"top_p": 0.5}, [0.25] * 4),
        ([1, 2, 0], {"top_p": 1e-9}, [0, 1, 0]),
        ([3, 2, 1], {"temperature": 0.5, "top_p": 0.8}, [1, 0, 0]),
        (logits_of([0.4, 0.3, 0.2, 0.1]), {"top_k": 3, "top_p": 0.75}, [0.5714, 0.4286, 0, 0]),
        (FOUR, {"top_p": 0.82, "min_p": 0.2}, [0.5263, 0.3158, 0.1579, 0]),
        (FOUR, {"top_a": 0.7}, [0.625, 0.375, 0, 0]),
    ],
)
def test_filters_in_accept_and_in_draft(logits, options, law, device):
    found = processed_law(logits, **options, device=device)
    assert found == pytest.approx(law, abs=1e-4)
    drafts = small.draft(logits, 300, **options)
    assert set(drafts) == set(np.flatnonzero(law))
    assert small.draft(logits, 20, **options, device=device).tolist() == drafts[:20].tolist()


def test_filters_hold_on_every_row():
    def step(batch, device):
        options = {"top_p": 0.82, "min_p": 0.2, "device": device}
        return small.accept(FOUR, [0, 0], batch, **options)

    result = over_many_seeds(step)
    for row in range(3):
        assert_law(result.tokens[result.counts > row, row], [0.5263, 0.3158, 0.1579, 0])


def test_the_order_of_the_stages_can_be_vllms(device):
    law = processed_law(FOUR, top_p=0.82, min_p=0.2, order="vllm", device=device)
    assert law == pytest.approx([0.625, 0.375, 0, 0], abs=1e-4)


def test_named_stages_trade_places():
    options = {"temperature": 0.5, "top_p": 0.8, "device": "reference"}
    law = processed_law([3, 2, 1], order=["top_p", "temperature"], **options)
    assert law == pytest.approx([*special.softmax([6, 4]), 0], abs=1e-4)


def test_greedy_takes_the_lowest_id_beside_sampled_requests(device):
    result = small.accept([1, 1, 0], [1], 100, temperature=[0, 1] * 50, device=device)
    assert emitted(result)[::2] == [[0]] * 50
    assert set(result.tokens[1::2, 0]) == {0, 1, 2}


def test_penalties_count_the_drafts_before_each_row(device):
    result = small.accept([2, 1.5, 0], [0] * 3, temperature=0, frequency_penalty=0.3, device=device)
    assert emitted(result) == [[0, 0, 1]]


def test_penalties_without_a_history_count_ancestors_and_no_siblings(device):
    target = np.tile(np.float32([2, 1.5, 0]), (1, 5, 1))
    options = {"sampling": sk.Sampling(0, frequency_penalty=0.3), **small.noise(1)}
    result = sk.accept(target, [[0, 0, 0, 0]], parents=[0, 0, 1, 3], **options, device=device)
    assert emitted(result) == [[0, 0, 1]]
    assert result.path.tolist() == [[1, 3, -1, -1]]


def test_only_the_repetition_penalty_counts_the_prompt(device):
    penalties = {"repetition_penalty": 2, "frequency_penalty": 0.25, "presence_penalty": 0.5}
    history = {"history": [0, 1, -1, 2, 2, 1, -1], "prompt_lens": 3}
    law = processed_law([2, -1, 3, 1], **penalties, **history, device=device)
    assert law == pytest.approx(special.softmax([1, -2.75, 0.5, 1]), abs=1e-5)


def test_the_bias_comes_before_the_repetition_penalty(device):
    options = {"logit_bias": [3, 0, -np.inf], "repetition_penalty": 2, "history": [0]}
    law = processed_law([-1, 1, 1], **options, device=device)
    assert law == pytest.approx([0.5, 0.5, 0], abs=1e-5)


@pytest.mark.parametrize("bias", [{2: 5.0, 1: -np.inf}, [0, 0, 5], np.array([[0.0, 0, 5]])])
def test_spellings_of_a_bias(bias):
    logits = np.float32([[[0, 1, 0]]])
    options = {"sampling": sk.Sampling(0), **small.noise(1), "device": "reference"}
    assert sk.accept(logits, [[]], logit_bias=bias, **options).tokens.tolist() == [[2]]
    assert sk.draft(logits[0], slot=0, logit_bias=bias, **options).tolist() == [2]


def test_a_drafter_takes_a_mask_and_a_bias_made_for_a_padded_target():
    logits, bias = np.zeros((1, 20), np.float32), np.arange(40, dtype=np.float32)
    options = {"sampling": sk.Sampling(0), **small.noise(1), "device": "reference"}
    options |= {"vocab_size": 30, "allowed": mask_of({4, 7, 25, 35})}
    assert sk.draft(logits, slot=0, **options).tolist() == [4]
    assert sk.draft(logits, slot=0, logit_bias=bias, **options).tolist() == [7]


def test_each_row_has_its_own_mask(device):
    options = {"temperature": 0, "device": device}
    result = small.accept([1, 2, 3], [1, 2], allowed=mask_of({0, 1}, {2}, {0}), **options)
    assert emitted(result) == [[1, 2, 0]]
    top_bit = np.uint32([0x80000000, 0]).view(np.int32)
    assert emitted(small.accept(np.zeros(V), [0], allowed=top_bit, **options)) == [[31]]


def test_a_mask_bans_a_sequence(device):
    target = np.zeros((3, V))
    target[0, 7] = target[1:, 8] = 2
    target[1, 9] = 1
    allowed = mask_of(range(V), set(range(V)) - {8}, range(V))
    result = small.accept(target, [7, 8], temperature=0, allowed=allowed, device=device)
    assert emitted(result) == [[7, 9]]


def test_a_mask_holds_the_end_token_back_until_a_minimum_length(device):
    options = {"temperature": 0, "stop_tokens": [2], "device": device}
    allowed = mask_of({0, 1}, {0, 1}, {0, 1, 2})
    result = small.accept([0, 1, 2], [1, 1], allowed=allowed, **options)
    assert (emitted(result), result.finished.tolist()) == ([[1, 1, 2]], [sk.Finish.STOP])


def test_an_empty_mask_fails_its_request_alone(device):
    allowed = np.stack([mask_of({2}), mask_of(set()), mask_of({1})])
    result = small.accept([0, 1, 2], [[0]] * 3, allowed=allowed, top_p=0.9, device=device)
    assert result.status.tolist() == [0, sk.Status.NO_ALLOWED_TOKEN, 0]
    assert emitted(result) == [[2], [], [1]]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("temperature", np.inf),
        ("top_k", -1),
        ("top_p", 0),
        ("top_p", np.nan),
        ("min_p", 1.5),
        ("top_a", -0.1),
        ("repetition_penalty", 0),
        ("presence_penalty", np.nan),
        ("frequency_penalty", 1e39),
    ],
)
def test_a_wrong_option_raises_alone_and_fails_its_request_in_an_array(name, value, device):
    with pytest.raises(ValueError, match=name):
        sk.Sampling(**{name: value})
    options = {name: [value, small.NEUTRAL[name]], "device": device}
    result = small.accept(small.certain(1), [[1], [1]], **options)
    assert result.status.tolist() == [sk.Status.INVALID_PARAMETER, 0]
    status = np.empty(2, np.int32)
    assert small.draft(small.certain(1), 2, status=status, **options).tolist() == [-1, 1]
    assert status.tolist() == result.status.tolist()


def test_a_wrong_history_fails_its_request(device):
    options = {"history": [[V], [-2], [0], [0]], "prompt_lens": [0, 0, 2, 1], "device": device}
    result = small.accept([0, 1], [[1]] * 4, repetition_penalty=1.1, **options)
    out_of_range, invalid = sk.Status.TOKEN_OUT_OF_RANGE, sk.Status.INVALID_PARAMETER
    assert result.status.tolist() == [out_of_range, out_of_range, invalid, 0]


def process_as_transformers(logits, history, options):
    stages = [
        transformers.RepetitionPenaltyLogitsProcessor(options["repetition_penalty"]),
        transformers.TemperatureLogitsWarper(options["temperature"]),
        transformers.TopKLogitsWarper(options["top_k"] or len(logits)),
        transformers.TopPLogitsWarper(options["top_p"]),
        transformers.MinPLogitsWarper(options["min_p"]),
    ]
    process = transformers.LogitsProcessorList(stages)
    return process(torch.tensor(history)[None], torch.tensor(logits).double()[None])[0]


@pytest.mark.parametrize("seed", range(25))
def test_filters_and_the_repetition_penalty_equal_transformers(seed, device):
    vocabulary, rng = 20011, np.random.default_rng(seed)
    logits = rng.normal(0, rng.choice([0.3, 3, 6]), vocabulary).astype(np.float32)
    history = rng.choice(np.argsort(-logits)[:40], 12)
    options = {
        "repetition_penalty": float(rng.choice([1, 0.8, 1.3])),
        "temperature": float(rng.choice([0.5, 1, 1.5])),
        "top_k": int(rng.choice([0, 0, 1, 50, 9000])),
        "top_p": float(rng.choice([1, 0.25, 0.875, 0.96875])),
        "min_p": float(rng.choice([0, 0, 0.001, 0.2])),
    }
    expected = process_as_transformers(logits, history, options).log_softmax(0).numpy()

    # The best tokens, and those on either side of the edge.
    kept = np.isfinite(expected)
    inside = np.flatnonzero(kept)[np.argsort(expected[kept])]
    outside = np.flatnonzero(~kept)[np.argsort(-logits[~kept])]
    tokens = np.unique([*inside[:2], *inside[-2:], *outside[:2], *history[:2]])
    batch = len(tokens)
    result = sk.accept(
        np.broadcast_to(logits, (batch, 2, vocabulary)),
        tokens[:, None],
        draft_probs=np.broadcast_to(np.float32(np.ones(vocabulary)), (batch, 1, vocabulary)),
        uniforms=np.zeros((batch, 1), np.float32),
        sampling=sk.Sampling(**{name: [value] * batch for name, value in options.items()}),
        history=np.tile(history, (batch, 1)),
        logprobs="processed",
        **small.noise(batch),
        device=device,
    )
    found = np.where(result.accepted, result.logprobs[:, 0], -np.inf)
    # A token under f32's range has no mass here.
    expected = np.where(expected[tokens] > -80, expected[tokens], found)
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("batch", [1, 33])
def test_neutral_values_in_arrays_read_no_more_of_the_logits(batch):
    rng = np.random.default_rng(0)
    target = rng.normal(0, 3, (batch, 3, 16512)).astype(np.float32)
    draft = target[:, :2] + rng.normal(0, 1, (batch, 2, 16512)).astype(np.float32)

    def bytes_read(sampling):
        meters = [RowMeter("target", target), RowMeter("draft", draft)]
        options = {"history": np.ones((batch, 50), int), **small.noise(batch), "device": "sim"}
        result = sk.accept(
            target, draft.argmax(-1), draft_logits=draft, sampling=sampling, **options
        )
        return emitted(result), sum(meter.read()[0].sum() for meter in meters)

    plain_tokens, plain_bytes = bytes_read(sk.Sampling())
    tokens, neutral_bytes = bytes_read(
        sk.Sampling(**{n: [v] * batch for n, v in small.NEUTRAL.items()})
    )
    assert tokens == plain_tokens
    assert 0 < neutral_bytes <= plain_bytes
