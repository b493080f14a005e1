"""`depth="auto"`, on a made-up clock so that nothing depends on this machine's speed."""

import functools
import time
from dataclasses import replace

import pytest
import torch

import spec_kernels as sk
from random_models import draw_tokens, make_model
from spec_kernels._engine import legacy, member
from spec_kernels._models import pass_cost
from spec_kernels._models.stock import StockDecoder
from test_speculation import Oracle

PROMPT = draw_tokens(1, 5)


@functools.cache
def llama(noise=0.0, seed=0):
    """It runs its own forward method, so a test can charge for its passes."""
    model = make_model("Llama", seed=seed)
    for weight in model.parameters():
        weight.data += noise * torch.randn(weight.shape)
    return model


def twin():
    return llama(noise=1e-9)


def sibling():
    return llama(noise=0.015)


@pytest.fixture
def decode(monkeypatch):
    """Returns each step's depths. Only passes take time: `verify(rows)`, and `level` to draft."""
    now, cost, steps = [0.0], {}, []
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(legacy, "_costs", {})
    run_pass = StockDecoder.run

    def charge(decoder, pieces):
        rows = sum(len(piece.tokens) for piece in pieces.values())
        if decoder._model is not llama():
            now[0] += cost["level"]
        else:
            now[0] += cost["verify"](rows) if steps else 0.1 * rows
            steps.append({key: piece.outputs - 1 for key, piece in pieces.items()})
        return run_pass(decoder, pieces)

    monkeypatch.setattr(StockDecoder, "run", charge)

    def shrink_drafters(model):
        """Until a drafter has been timed, it is judged by its size, which here is the target's."""
        own = pass_cost(model)
        return own if model is llama() else replace(own, dense_bytes=own.dense_bytes // 10)

    monkeypatch.setattr(member, "pass_cost", shrink_drafters)

    def run(verify=lambda rows: 1, level=0.0, prompts=PROMPT, **options):
        cost.update(verify=verify, level=level)
        steps.clear()
        sk.generate(llama(), prompts, **{"max_new_tokens": 60} | options)
        return torch.tensor([[step.get(row, -1) for row in range(len(prompts))] for step in steps])

    return run


def test_free_drafts_go_deep_and_the_next_call_starts_there(decode):
    options = {"draft": twin(), "level": 0.01}
    assert decode(**options)[:8, 0].tolist() == [0, 0, 0, 1, 1, 3, 3, 7]
    assert decode(**options)[:3, 0].tolist() == [0, 7, 7]


@pytest.mark.parametrize("cost", [{"level": 1.1}, {"verify": lambda rows: 1.05 * rows}], ids=list)
def test_drafts_that_cannot_pay_are_tried_seldom_and_shallow(decode, cost):
    depths = decode(**cost, draft=sibling(), max_new_tokens=300)[:, 0]
    assert depths.max() == 1
    assert 2 < depths.sum() <= 8


def test_a_busy_spell_is_forgotten_when_it_ends(decode):
    """Beside busy processes, each pass of a drafter waits for a core too."""
    options = {"draft": twin(), "max_new_tokens": 40}
    assert not decode(lambda rows: 3 * rows, 4.0, **options)[-20:].any()
    assert decode(lambda rows: 1, 0.05, **options)[:8].max() == 7


def test_a_machine_that_turns_busy_stops_the_drafts(decode):
    options = {"draft": twin(), "max_new_tokens": 120}
    assert decode(level=0.05, **options)[-2] == 7
    assert not decode(lambda rows: 3 * rows, 4.0, **options)[-20:].any()


def test_an_untried_draft_costs_the_experts_that_it_wakes(decode, monkeypatch):
    options = {"draft": Oracle([[0] * 65], False), "max_new_tokens": 6}
    assert decode(**options).any()
    mixture = replace(pass_cost(llama()), dense_bytes=0, expert_bytes=1 << 20, chosen_share=0.01)
    monkeypatch.setattr(member, "pass_cost", lambda _: mixture)
    assert not decode(**options).any()


def test_one_slow_step_changes_nothing(decode):
    times = iter([1] * 9 + [50] + [1] * 99)
    depths = decode(lambda rows: next(times), draft=twin(), max_new_tokens=120)[:, 0]
    assert depths[8:-1].tolist() == [7] * len(depths[8:-1])


def test_a_bad_drafter_is_dropped_and_tried_again(decode):
    stranger = llama(seed=1)
    depths = decode(level=0.3, draft=stranger, max_new_tokens=300)[:, 0]
    assert depths[:5].any()
    assert 0 < (depths[50:] > 0).sum() < 20


def test_a_models_own_copy_is_forgiven_more_misses(decode, monkeypatch):
    monkeypatch.setattr(sk._models, "quantized_copy", lambda _: llama(seed=1))
    own, other = (
        (decode(level=0.52, draft=draft, max_new_tokens=12) > 0).sum()
        for draft in ("self", llama(seed=2))
    )
    assert own > other > 0


def test_a_draft_model_reads_no_prompt_that_costs_more_than_it_saves(decode):
    options = {"draft": sibling(), "level": 0.2, "max_new_tokens": 10}
    assert decode(**options).any()
    assert not decode(prompts=draw_tokens(1, 300), **options).any()


def test_the_room_goes_to_the_easy_sequence(decode):
    prompts = draw_tokens(2, 5)
    texts = llama().generate(prompts, max_new_tokens=90).tolist()
    drafter = Oracle([[0] * 95, texts[1]], False)
    # Six rows cost what one does.
    depths = decode(
        lambda rows: max(1, rows / 6) ** 4, prompts=prompts, draft=drafter, max_new_tokens=90
    )
    assert depths[12:20, 0].max() <= 1
    assert depths[12:20, 1].min() >= 2


def test_ngram_drafts_go_deep_once_the_text_repeats(decode):
    cycle = {"prefix_allowed_tokens_fn": lambda _, ids: [len(ids) % 10 + 2], "draft": "ngram"}
    depths = decode(lambda rows: 0.7 + 0.3 * rows, max_new_tokens=90, **cycle)[:, 0]
    assert depths[:6].max() <= 1
    assert depths[-4:].max() == 7


def test_no_clock_decides_a_seeds_sampled_drafts(decode):
    options = {"draft": "self", "drafting": "sampled", "sampling": sk.Sampling(top_k=3), "seed": 1}
    depths = decode(**options)
    assert depths.any()
    assert decode(lambda rows: 9 * rows, 9.0, **options).equal(depths)
