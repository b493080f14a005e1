"""`depth="auto"`, on a made-up clock so that nothing depends on this machine's speed."""

import time
from unittest import mock

import pytest
import torch

import spec_kernels as sk
from random_models import draw_tokens, make_model
from spec_kernels._generation import costs, estimators, model_drafter, step
from spec_kernels._models.compiled import CompiledDecoder
from test_speculation import Oracle, accelerated, sibling

PROMPT = draw_tokens(1, 5)


@pytest.fixture
def decode(monkeypatch):
    """Returns each step's depths. Only passes take time: `verify(rows)`, and `level` to draft."""
    now, cost = [0.0], {"verify": lambda rows: 1}
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(costs, "_learnt", {})

    def charge(owner, name, seconds):
        usual = getattr(owner, name)

        def charged(*arguments):
            now[0] += seconds(*arguments)
            return usual(*arguments)

        monkeypatch.setattr(owner, name, charged)

    charge(
        step.Stepper,
        "_accept",
        lambda _, editor, rows, *rest: cost["verify"](len(rows.tokens) or 1),
    )
    charge(model_drafter.ModelSource, "_run", lambda *_: cost["level"])
    charge(CompiledDecoder, "start", lambda _, prompts: 0.1 * sum(map(len, prompts)))
    # Until a drafter has been timed, it is judged by its size, which here is the target's.
    init = costs.StepCosts.__init__
    monkeypatch.setattr(
        costs.StepCosts, "__init__", lambda self, share, *more: init(self, share / 10, *more)
    )

    def run(verify=lambda rows: 1, level=0.0, prompts=PROMPT, **options):
        cost.update(verify=verify, level=level)
        with mock.patch.object(
            step.Stepper, "plan", autospec=True, side_effect=step.Stepper.plan
        ) as plan:
            sk.generate(accelerated(), prompts, **{"max_new_tokens": 60} | options)
        return torch.tensor([call.args[1].tolist() for call in plan.call_args_list])

    return run


def test_free_drafts_go_deep_and_the_next_call_starts_there(decode):
    options = {"draft": accelerated(), "level": 0.01}
    assert decode(**options)[:8, 0].tolist() == [0, 0, 0, 1, 1, 3, 3, 7]
    assert decode(**options)[0, 0] == 7


@pytest.mark.parametrize("cost", [{"level": 1.1}, {"verify": lambda rows: 1.05 * rows}], ids=list)
def test_drafts_that_cannot_pay_are_tried_seldom_and_shallow(decode, cost):
    depths = decode(**cost, draft=sibling(), max_new_tokens=300)[:, 0]
    assert depths.max() == 1
    assert 2 < depths.sum() <= 8


def test_a_busy_spell_is_forgotten_when_it_ends(decode):
    """Beside busy processes, each pass of a drafter waits for a core too."""
    options = {"draft": accelerated(), "max_new_tokens": 40}
    assert not decode(lambda rows: 3 * rows, 4.0, **options)[-20:].any()
    assert decode(lambda rows: 1, 0.05, **options)[:8].max() == 7


def test_a_machine_that_turns_busy_stops_the_drafts(decode):
    options = {"draft": accelerated(), "max_new_tokens": 120}
    assert decode(level=0.05, **options)[-2] == 7
    assert not decode(lambda rows: 3 * rows, 4.0, **options)[-20:].any()


def test_an_untried_draft_costs_the_experts_that_it_wakes():
    dense, mixture = costs.StepCosts(0), costs.StepCosts(0, lambda rows: 1 + rows)
    for own in [dense, mixture] * 2:
        own.record(1, 0, 2.0, 0)
    assert dense.estimate(1, 1)[0] == pytest.approx([2, 2.2])
    assert mixture.estimate(1, 1)[0] == pytest.approx([2, 3])


def test_one_slow_step_changes_nothing(decode):
    times = iter([1] * 9 + [50] + [1] * 99)
    depths = decode(lambda rows: next(times), draft=accelerated(), max_new_tokens=120)[:, 0]
    assert depths[8:-1].tolist() == [7] * len(depths[8:-1])


def test_a_bad_drafter_is_dropped_and_tried_again(decode):
    stranger = sk.accelerate(make_model("Llama", seed=1))
    depths = decode(level=0.3, draft=stranger, max_new_tokens=150)[:, 0]
    assert depths[:5].any()
    assert 0 < (depths[50:] > 0).sum() < 10


def test_a_models_own_copy_is_forgiven_more_misses(decode, monkeypatch):
    observe = estimators.RecordEstimator.observe
    monkeypatch.setattr(
        estimators.RecordEstimator,
        "observe",
        lambda self, depths, counts: observe(self, depths, counts.clip(max=1)),
    )
    own, other = (
        (decode(level=0.52, draft=draft, max_new_tokens=12) > 0).sum()
        for draft in ("self", sibling())
    )
    assert own > other > 0


def test_a_draft_model_reads_no_prompt_that_costs_more_than_it_saves(decode):
    options = {"draft": sibling(), "level": 0.2, "max_new_tokens": 10}
    assert decode(**options).any()
    assert not decode(prompts=draw_tokens(1, 300), **options).any()


def test_the_room_goes_to_the_easy_sequence(decode):
    prompts = draw_tokens(2, 5)
    texts = sk.generate(accelerated(), prompts, draft=None, max_new_tokens=90).sequences.tolist()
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
