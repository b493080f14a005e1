"""A call computes only what is new since earlier calls, and nothing stale."""

import copy
import gc
import weakref

import pytest
import torch

import spec_kernels as sk
from mtp_heads import save_with_head
from random_models import draw_tokens, make_model
from test_engine import count_page_bytes
from test_hybrid import DENSE, make_pair
from test_speculation import Oracle

LONG = {"max_position_embeddings": 4096}
ASKED = {"max_new_tokens": 20, "logprobs": True}


def make_llama(**changes):
    return sk.accelerate(make_model("Llama", **LONG | changes))


def assert_as_if_fresh(found, model, ids, **options):
    expected = sk.generate(copy.deepcopy(model), ids, draft=None, **ASKED | options)
    assert expected.stats.cached_tokens == 0
    assert found.sequences.equal(expected.sequences)
    assert found.logprobs.equal(expected.logprobs)


@pytest.mark.parametrize("kind", ["ngram", "sibling", "mtp", "recurrent"])
def test_each_turn_of_a_chat_computes_only_its_new_tokens(kind, tmp_path):
    model, options = make_llama(), {}
    if kind == "sibling":
        options = {"draft": make_llama(), "depth": 3}
    elif kind != "ngram":
        model = sk.load(save_with_head(*make_pair(DENSE), tmp_path))
        options = {"draft": "mtp" if kind == "mtp" else copy.deepcopy(model), "depth": 3}
    text, work = draw_tokens(1, 100), []
    for turn in range(5):
        ids = torch.cat([text, draw_tokens(1, 30, seed=turn)], 1)
        found = sk.generate(model, ids, **ASKED, **options)
        # The last token of an answer has not been read.
        assert found.stats.cached_tokens == (text.shape[1] - 1 if turn else 0)
        assert_as_if_fresh(found, model, ids)
        text, work = found.sequences, [*work, found.stats.flops]
    if options:
        # A draft model's prompt counts among these, and so shows whether it was read again.
        afresh = copy.deepcopy(model), copy.deepcopy(options)
        whole = sk.generate(afresh[0], ids, **ASKED, **afresh[1]).stats
        assert work[-1] < 0.6 * whole.flops
        assert found.stats.accepted == whole.accepted


def test_a_second_question_on_a_document_computes_only_itself():
    model, document = make_llama(), draw_tokens(1, 2000)
    first, second = (torch.cat([document, torch.full((1, 15), token)], 1) for token in (3, 4))
    sk.generate(model, first, **ASKED)
    found = sk.generate(model, second, **ASKED)
    assert found.stats.cached_tokens == 2000
    assert_as_if_fresh(found, model, second)
    again = sk.Statistics()
    model.generate(first, custom_generate=sk.custom_generate, stats=again, max_new_tokens=2)
    assert again.cached_tokens == 2014


def test_the_rows_of_one_batch_share_their_prompt():
    options = {"do_sample": True, "num_return_sequences": 8, "max_new_tokens": 2}
    assert (
        sk.generate(make_llama(), draw_tokens(1, 1025), **options).stats.cached_tokens == 7 * 1024
    )


def test_a_callers_drafter_gets_the_states_of_a_cached_prompt():
    model, ids, seen = make_llama(), draw_tokens(1, 150), []
    for _ in range(2):
        oracle = Oracle([[0] * 170], False)
        stats = sk.generate(model, ids, draft=oracle, depth=2, **ASKED).stats
        seen.append(torch.cat(oracle.states[0]))
    assert stats.cached_tokens == 149
    assert seen[0].equal(seen[1])


def test_what_stays_fits_the_budget_and_is_the_newest():
    model = make_llama()
    options = ASKED | {"cache_bytes": 5 * count_page_bytes(model)}
    old, new = (draw_tokens(1, 280, seed=seed) for seed in (1, 2))
    for ids, cached in (old, 0), (new, 0), (new, 279), (old, 0):
        found = sk.generate(model, ids, **options)
        assert found.stats.cached_tokens == cached
        assert_as_if_fresh(found, model, ids)
    long = draw_tokens(1, 900)
    assert [sk.generate(model, long, **options).stats.cached_tokens for _ in range(2)] == [0, 320]
    sk.generate(model, long, **ASKED, cache_bytes=0)
    assert sk.generate(model, long, **ASKED).stats.cached_tokens == 0


def swap_rows(table):
    table[[5, 6]] = table[[6, 5]]


CHANGES = {
    "a norm": lambda m: m.model.layers[0].input_layernorm.weight.data.neg_(),
    "a token's embedding": lambda m: m.model.embed_tokens.weight.data[5].neg_(),
    "two embeddings": lambda m: swap_rows(m.model.embed_tokens.weight.data),
    "the frequencies": lambda m: m.model.rotary_emb.inv_freq.mul_(2),
    "a router": lambda m: m.model.layers[0].mlp.gate.weight.data.neg_(),
    "a layer": lambda m: setattr(
        m.model.layers[0],
        "self_attn",
        sk.accelerate(make_model("Mixtral", 1)).model.layers[0].self_attn,
    ),
    "the format": lambda m: sk.accelerate(m, "int8"),
    "signs that cancel": lambda model: model.model.embed_tokens.weight.data[:, 1:4:2].neg_(),
}


@pytest.mark.parametrize("name", CHANGES)
def test_nothing_stale_survives_a_change(name, monkeypatch):
    monkeypatch.setattr("spec_kernels._engine.fingerprint._LARGE_BYTES", 0)
    model, ids = sk.accelerate(make_model("Mixtral")), draw_tokens(1, 150) % 7 + 1
    sk.generate(model, ids, **ASKED)
    before = sk.generate(model, ids, **ASKED)
    assert before.stats.cached_tokens == 149
    CHANGES[name](model)
    found = sk.generate(model, ids, **ASKED)
    assert model.acceleration.is_bit_identical
    assert not found.logprobs.equal(before.logprobs)
    assert_as_if_fresh(found, model, ids)


def test_a_call_within_a_call_has_a_cache_of_its_own():
    model, ids, inner = make_llama(), draw_tokens(1, 100), []
    found = sk.generate(
        model, ids, **ASKED, on_tokens=lambda _: inner.append(sk.generate(model, ids, **ASKED))
    )
    for own in found, *inner[::9]:
        assert_as_if_fresh(own, model, ids)


@pytest.mark.parametrize("draft", ["self", Oracle([[0] * 99], False)], ids=["self", "user"])
def test_a_cache_keeps_no_model_alive(draft):
    model = make_llama()
    sk.generate(model, draw_tokens(1, 9), draft=draft, no_repeat_ngram_size=2, **ASKED)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [("past_key_values", object(), "keeps its own"), ("inputs_embeds", torch.ones(1), "input_ids")],
)
def test_what_stands_for_tokens_is_refused_with_the_way_round(name, value, advice):
    with pytest.raises(ValueError, match=f"{name} is not supported: .*{advice}"):
        sk.generate(make_llama(), draw_tokens(1, 9), **{name: value})
