"""The acceptance rules keep the target's law, whatever the drafter did."""

import numpy as np
import pytest
import torch
from scipy import special

import small
import spec_kernels as sk
from small import TOLERANCE, P, Q, assert_law, emitted, logits_of, over_many_seeds

ALMOST_ONE = 1 - 2**-24


def assert_step(result, law, acceptance, residual=None):
    assert_law(result.tokens[:, 0], law)
    assert result.accepted.mean() == pytest.approx(acceptance, abs=TOLERANCE)
    if residual:
        assert_law(result.tokens[result.accepted == 0, 0], residual)


def test_a_rejection_draws_from_the_residual():
    def step(batch, device):
        drafts = small.draft(logits_of(Q), batch, device=device)[:, None]
        return small.accept(logits_of(P), drafts, draft_logits=logits_of(Q), device=device)

    assert_step(over_many_seeds(step), P, 0.6, [0, 0.75, 0.25])


@pytest.mark.parametrize("options", [{}, {"draft_logits": logits_of(Q), "drawn": "chosen"}])
def test_a_chosen_draft_is_a_point_mass(options):
    def step(batch, device):
        return small.accept(logits_of(P), [0], batch, **options, device=device)

    assert_step(over_many_seeds(step), P, 0.1, [0, 2 / 3, 1 / 3])


def test_a_drafter_with_a_filter_of_its_own_passes_its_probabilities():
    def step(batch, device):
        drafts = small.draft(logits_of(Q), batch, top_k=2, device=device)[:, None]
        return small.accept(logits_of(P), drafts, draft_probs=[0.625, 0.375], device=device)

    assert_step(over_many_seeds(step), P, 0.475)


def test_filters_apply_to_the_draft_logits_too():
    def step(batch, device):
        options = {"top_k": 2, "device": device}
        drafts = small.draft(logits_of(Q), batch, **options)[:, None]
        return small.accept(logits_of(P), drafts, draft_logits=logits_of(Q), **options)

    assert_step(over_many_seeds(step), [0, 2 / 3, 1 / 3], 0.375)


def test_half_precision_logits_are_widened_before_the_temperature(device):
    q = torch.tensor([[10, 10.0625]] * 2, dtype=torch.bfloat16)
    options = {"sampling": sk.Sampling(0.7), "device": device}
    children = sk.draft_top_k(q, 2, **options)
    assert children.logprobs[0].exp().tolist() == pytest.approx([0.5223, 0.4777], abs=1e-4)

    # Against p(1) = 0.5, token 1 is accepted up to u = 0.5 / 0.5223.
    uniforms = np.float32([[0.957], [0.958]])
    result = sk.accept(
        torch.zeros(2, 2, 2),
        [[1], [1]],
        draft_logits=q[:, None],
        drawn="sampled",
        uniforms=uniforms,
        **small.noise(2),
        **options,
    )
    assert result.accepted.tolist() == [1, 0]


def test_a_residual_with_no_mass_falls_back_on_the_target(device):
    options = {"draft_probs": [0.5000001, 0.5, 0], "uniforms": ALMOST_ONE, "device": device}
    result = small.accept(logits_of([0.5, 0.5, 0]), [0], 200, **options)
    assert not result.status.any()
    assert not result.accepted.any()
    assert set(result.tokens[:, 0]) == {0, 1}


@pytest.mark.parametrize("uniform", [0, ALMOST_ONE])
def test_no_uniform_gives_a_token_without_mass(uniform, device):
    p = logits_of([0, 0.5, 0.4999999, 0])
    drafts = [[0], [3]] * 100
    result = small.accept(p, drafts, draft_probs=[0.25] * 4, uniforms=uniform, device=device)
    assert not result.accepted.any()
    assert set(result.tokens[:, 0]) == {1, 2}


def test_drafting_may_stop_after_an_unlikely_token():
    def step(batch, device):
        first, second = (small.draft(logits_of(Q), batch, slot=i, device=device) for i in (0, 1))
        drafts = np.column_stack([first, np.where(np.take(Q, first) < 0.25, -1, second)])
        return small.accept(logits_of(P), drafts, draft_logits=logits_of(Q), device=device)

    result = over_many_seeds(step)
    assert_law(result.tokens[:, 0], P)
    assert_law(result.tokens[result.counts > 1, 1], P)


def test_a_draft_that_the_grammar_bans_is_an_ordinary_rejection():
    q = logits_of([0.5, 0.4, 0.1])

    def step(batch, device):
        drafts = small.draft(q, batch, device=device)[:, None]
        options = {"draft_logits": q, "allowed": small.mask_of({1, 2}), "device": device}
        return small.accept(logits_of([0.5, 0.3, 0.2]), drafts, **options)

    assert_step(over_many_seeds(step), [0, 0.6, 0.4], 0.5, [0, 0.4, 0.6])


@pytest.mark.parametrize("draft_saw", [(), ("history", "allowed", "logit_bias")])
def test_the_draft_law_has_just_what_the_drafter_saw(draft_saw):
    p, q = np.array([1.0, 2, 0.5, 1]), np.array([2.0, 1, 1.5, 0])
    extras = {
        "history": [1, 0, 0],
        "frequency_penalty": 0.5,
        "allowed": small.mask_of({0, 1, 3})[0],
        "logit_bias": [0, 0, 0, 1],
    }
    change = np.array([-1, -0.5, -np.inf, 1])

    def step(batch, device):
        drafts = small.draft(q, batch, **(extras if draft_saw else {}), device=device)[:, None]
        return small.accept(p, drafts, draft_logits=q, draft_saw=draft_saw, **extras, device=device)

    law, drafted = special.softmax(p + change), special.softmax(q + change if draft_saw else q)
    assert_step(over_many_seeds(step), law, np.minimum(law, drafted).sum())


def test_accept_asks_what_the_drafter_saw():
    allowed = np.full((1, 2, 1), 3, np.int32)
    logits = np.zeros((1, 2, 3), np.float32)
    options = {"sampling": sk.Sampling(), **small.noise(1), "device": "reference"}
    drafts = sk.draft(logits[:, 0], slot=0, allowed=allowed[:, 0], **options)[:, None]
    options |= {"draft_logits": logits[:, :1], "allowed": allowed}
    with pytest.raises(ValueError, match=r"another allowed .* in draft_saw"):
        sk.accept(logits, drafts, **options)
    assert sk.accept(logits, drafts, draft_saw="allowed", **options).accepted.tolist() == [1]


def step_between_vocabularies(p, q, **vocabulary):
    def step(batch, device):
        options = {"sampling": sk.Sampling(), **small.noise(batch), **vocabulary, "device": device}
        rows = np.broadcast_to(np.float32(logits_of(q)), (batch, 1, len(q)))
        drafts = sk.draft(rows[:, 0], slot=0, **options)[:, None]
        target = np.broadcast_to(np.float32(logits_of(p)), (batch, 2, len(p)))
        return sk.accept(target, drafts, draft_logits=rows, **options)

    return over_many_seeds(step)


def test_a_smaller_draft_vocabulary_has_no_mass_on_the_missing_ids():
    p = [0.1, 0.6, 0.2, 0.1]
    assert_step(step_between_vocabularies(p, Q), p, 0.6, [0, 0.75, 0, 0.25])


def test_the_extra_ids_of_a_larger_draft_vocabulary_are_rejected():
    assert_step(step_between_vocabularies([0.2, 0.8], Q), [0.2, 0.8], 0.5)


def test_declared_padding_is_never_read_as_tokens():
    result = step_between_vocabularies([*P, 5], [*Q, np.nan, 9], vocab_size=3)
    assert_step(result, P, 0.6, [0, 0.75, 0.25])


def test_a_mapped_draft_vocabulary():
    p = [0.1, 0.2, 0.3, 0.4]
    result = step_between_vocabularies(p, [0.5, 0.5], d2t=[1, 2], vocab_size=4)
    assert_step(result, p, 0.6, [0.25, 0, 0.75, 0])


@pytest.mark.parametrize("row", [[np.nan] * 3, [1, np.nan, 0], [0, np.inf, 0]])
@pytest.mark.parametrize("options", [{}, {"temperature": 0}, {"top_k": 1}, {"top_p": 0.5}])
def test_a_bad_row_fails_its_request_alone(row, options, device):
    target = np.float32([[logits_of(P)] * 2] * 3)
    healthy = emitted(small.accept(target, [[1]] * 3, **options, device=device))
    target[1, 0] = row
    result = small.accept(target, [[1]] * 3, **options, device=device)
    assert result.status.tolist() == [0, sk.Status.BAD_LOGITS, 0]
    assert emitted(result) == [healthy[0], [], healthy[2]]
    assert result.tokens[1].tolist() == [-1, -1]


def test_rows_after_a_rejection_have_no_effect(device):
    target = np.concatenate([small.certain(4), np.full((2, small.V), np.nan)])
    for options in {}, {"draft_logits": np.zeros(small.V)}:
        result = small.accept(target, [3, 3], **options, device=device)
        assert (result.status.tolist(), emitted(result)) == ([0], [[4]])


def test_drafts_end_at_their_padding(device):
    drafts = [[-1, -1, -1], [2, 3, 4], [2, -1, -1], [2, small.V, -1]]
    result = small.accept(small.certain(2, 3, 4, 5), drafts, device=device)
    assert emitted(result) == [[2], [2, 3, 4, 5], [2, 3], []]
    assert result.status.tolist() == [0, 0, 0, sk.Status.TOKEN_OUT_OF_RANGE]


@pytest.mark.parametrize("vocabulary", [1, 7, 1025, 40001, 50257])
def test_the_last_id_is_reached_and_not_passed(vocabulary, device):
    memory = np.full((2, 3, vocabulary + 1), np.inf, np.float32)
    target = memory[..., :-1]
    target[...] = -np.inf
    target[0, :, -1] = 0
    drafts = np.full((2, 2), vocabulary - 1)
    for temperature in 0, 0.5:
        options = {"sampling": sk.Sampling(temperature), **small.noise(2), "device": device}
        result = sk.accept(target, drafts, **options)
        assert emitted(result) == [[vocabulary - 1] * 3, []]
        assert result.status.tolist() == [0, sk.Status.NO_ALLOWED_TOKEN]
