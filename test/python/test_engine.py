"""`sk.Engine`: whatever else goes on, a request gets what it gets alone."""

import gc
import random
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch

import spec_kernels as sk
from changes import CHANGES
from mtp_heads import save_with_head
from random_models import VOCABULARY, draw_tokens, make_model
from test_drafter_options import Repeater, letters
from test_hybrid import DENSE, make_pair
from test_hybrid import sibling as hybrid_sibling
from test_leaks import count_bytes
from test_speculation import TREE, accelerated, sibling

PROMPT = draw_tokens(9).tolist()
SAMPLINGS = [
    sk.Sampling(0),
    sk.Sampling(0.7),
    sk.Sampling(0.5, top_k=9, top_p=0.9, min_p=0.01),
    sk.Sampling(0, repetition_penalty=1.3),
    sk.Sampling(0.8, frequency_penalty=0.5, presence_penalty=0.5),
]


def count_page_bytes(*models):
    return sum(64 * sk._models.pass_cost(model).kv_bytes_per_token for model in models)


def draw_requests(choose, count):
    """Many share a prefix, which ends anywhere on a page."""
    stems = [choose.choices(range(VOCABULARY), k=200) for _ in range(3)]
    for seed in range(count):
        prompt = choose.choice(stems)[: choose.choice([0, 5, 64, 65, 130, 200])]
        prompt += choose.choices(range(VOCABULARY), k=choose.choice([1, 1, 9, 40]))
        yield {
            "prompt_ids": prompt,
            "max_new_tokens": choose.choice([1, 7, 40, 90]),
            "sampling": choose.choice(SAMPLINGS),
            "seed": seed,
            "logprobs": choose.random() < 0.7,
            "top_logprobs": choose.choice([0, 0, 3]),
            "stop_tokens": choose.choice([[], [5], [6, 7, 8]]),
            "grammar": choose.choice([None, None, None, letters()]),
        }


def run_alone(model, request):
    """`generate` shares the engine, so its peer, transformers, is the judge of that."""
    with sk.Engine(model, None, max_batch=1) as engine:
        return engine.submit(**request).result()


def run_at_random(engine, requests, choose):
    """Each arrives, and some leave, as others emit. So no clock decides the order."""
    started, waiting, doomed = [], list(requests), set()

    def stir(_):
        while waiting and choose.random() < 0.3:
            started.append(engine.submit(**waiting.pop(0), on_tokens=stir))
        if started and choose.random() < 0.01:
            doomed.add(index := choose.randrange(len(started)))
            started[index].cancel()

    while waiting:
        # The first token of this one starts the others.
        engine.submit([1], max_new_tokens=9, stop_tokens=[], on_tokens=stir).result()
        for request in started:
            request.result()
    return [request.result() for request in started], doomed


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    return sk.load(save_with_head(*make_pair(DENSE), tmp_path_factory.mktemp("hybrid")))


@pytest.mark.parametrize(
    ("target", "draft", "options"),
    [
        ("llama", None, {}),
        ("llama", "ngram", {}),
        ("llama", sibling, {"depth": 3}),
        (
            "llama",
            sibling,
            {"tree": TREE, "depth": sk.DepthTable([(1, 2, 3), (3, 5, 1), (6, 6, 0)])},
        ),
        ("llama", "self", {"depth": 7}),
        ("llama", Repeater, {"depth": 2}),
        ("hybrid", "mtp", {"depth": 3}),
        ("hybrid", hybrid_sibling, {"depth": 2}),
        ("hybrid", "self", {"tree": TREE, "depth": 3}),
        ("hybrid", "ngram", {}),
    ],
    ids=[
        "plain",
        "ngram",
        "chain",
        "tree",
        "self",
        "user",
        "mtp",
        "states",
        "state tree",
        "hybrid",
    ],
)
def test_no_load_cache_or_preemption_changes_a_bit(target, draft, options, hybrid):
    model, choose = accelerated() if target == "llama" else hybrid, random.Random(0)
    requests = list(draw_requests(choose, 60))
    # These outgrow the cache together.
    requests[30:30] = (
        {"prompt_ids": [n], "max_new_tokens": 200, "stop_tokens": []} for n in range(6)
    )
    is_separate = draft in (sibling, hybrid_sibling)
    # A few long requests fill it. A hybrid also needs room for its states.
    room = 10 * count_page_bytes(*[model] * (1 + is_separate)) if target == "llama" else 1_500_000
    draft = draft() if callable(draft) else draft
    with sk.Engine(model, draft, max_batch=8, cache_bytes=room, **options) as engine:
        answers, doomed = run_at_random(engine, requests, choose)
        stats = engine.stats
    assert doomed
    assert stats.drafted or "depth" not in options
    assert target != "llama" or (stats.preemptions and stats.cached_tokens)

    for index, (request, found) in enumerate(zip(requests, answers, strict=True)):
        expected = run_alone(model, request)
        count = len(expected.tokens if found.finished else found.tokens)
        assert found.finished == expected.finished or index in doomed
        assert found.tokens == expected.tokens[:count]
        assert found.logprobs == (expected.logprobs and expected.logprobs[:count])
        assert found.top_logprobs == (expected.top_logprobs and expected.top_logprobs[:count])


@pytest.mark.parametrize("make", [accelerated, lambda: make_model("Llama")], ids=["ours", "stock"])
@pytest.mark.parametrize("draft", [make_model("Llama"), Repeater()], ids=["stock", "user"])
def test_requests_from_many_threads_get_transformers_tokens(make, draft):
    stock, prompts = make_model("Llama"), [draw_tokens(n, seed=n) for n in range(1, 90, 11)]
    with sk.Engine(make(), draft, depth=3, max_batch=3) as engine, ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda own: engine.submit(own, max_new_tokens=12).result(), prompts))
        assert engine.stats.drafted
    for prompt, answer in zip(prompts, found, strict=True):
        assert answer.tokens == stock.generate(prompt[None], max_new_tokens=12)[0, -12:].tolist()


def test_logprobs_are_transformers_and_a_seed_gives_generates_tokens():
    options = {"max_new_tokens": 20, "sampling": SAMPLINGS[4], "seed": 3, "logprobs": True}
    with sk.Engine(accelerated(), sibling(), depth=3) as engine:
        found = engine.submit(PROMPT, top_logprobs=20, **options).result()
    expected = sk.generate(accelerated(), [PROMPT], draft=None, **options)
    assert found.tokens == expected.sequences[0, 9:].tolist()
    assert found.logprobs == expected.logprobs[0].tolist()
    best = make_model("Llama")(expected.sequences).logits[0, 8:-1].log_softmax(1).topk(20)
    assert [[token for token, _ in row] for row in found.top_logprobs] == best.indices.tolist()
    torch.testing.assert_close(
        torch.tensor(found.top_logprobs)[..., 1], best.values, atol=2e-4, rtol=0
    )


def test_a_long_prompt_stalls_nobody():
    model, order = sk.accelerate(make_model("Llama", max_position_embeddings=4096)), []

    def submit(name, prompt, count):
        return engine.submit(prompt, max_new_tokens=count, on_tokens=lambda _: note(name))

    def note(name):
        if not order:
            later.extend([submit("long", draw_tokens(2000), 1), submit("short", [3] * 20, 1)])
        order.append(name)

    with sk.Engine(model, None) as engine:
        later = []
        submit("first", PROMPT, 100).result()
    assert order.index("short") < 5
    assert 15 < order.index("long") < 25


def test_a_request_that_can_never_fit_is_refused_and_one_that_just_fits_is_not():
    with sk.Engine(
        accelerated(), "self", tree=TREE, depth=3, cache_bytes=2 * count_page_bytes(accelerated())
    ) as engine:
        assert engine.max_length == 129
        with pytest.raises(
            ValueError, match="9 tokens, so 121 more would pass the cache's room of 128"
        ):
            engine.submit(PROMPT, max_new_tokens=121)
        requests = [engine.submit(PROMPT[n:]) for n in range(3)]
        assert [len(own.result().tokens) for own in requests] == [120, 121, 122]
    with pytest.raises(ValueError, match="a cache of 9 bytes is too small"):
        sk.Engine(accelerated(), cache_bytes=9)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"prompt_ids": []}, ValueError, "the prompt is empty"),
        ({"prompt_ids": "Hello"}, TypeError, "list of token ids, not a str"),
        ({"prompt_ids": [[1]]}, TypeError, "each of prompt_ids"),
        ({"prompt_ids": [VOCABULARY]}, ValueError, "each of prompt_ids must be from 0 to 127"),
        ({"max_new_tokens": 2**70}, ValueError, "would pass the model's limit"),
        ({"max_new_tokens": -1}, ValueError, "max_new_tokens"),
        ({"top_logprobs": 21}, ValueError, "top_logprobs must be from 0 to 20"),
        ({"sampling": sk.Sampling(0.5, 4, min_p=0.1, order="vllm")}, ValueError, "one order"),
        ({"json_schema": {"type": "object"}}, ValueError, "needs the model's tokenizer"),
    ],
)
def test_a_bad_request_is_refused_alone(options, error, message):
    with sk.Engine(accelerated()) as engine:
        good = engine.submit(PROMPT, max_new_tokens=50)
        with pytest.raises(error, match=message):
            engine.submit(**{"prompt_ids": PROMPT} | options)
        assert len(good.result().tokens) == 50


def test_a_request_that_fails_as_it_runs_fails_alone():
    class Picky(Repeater):
        def start(self, prompts):
            super().start(prompts)
            assert prompts != [[2]], "no twos"

    model = make_model("Llama")
    model.model.embed_tokens.weight.data[3] = torch.nan
    with sk.Engine(sk.accelerate(model), Picky(), depth=2) as engine:
        good, picked, broken, unheard = (
            engine.submit(prompt, max_new_tokens=5, on_tokens=listener)
            for prompt, listener in [
                (PROMPT, None),
                ([2], None),
                ([3], None),
                ([4], lambda _: sys.exit()),
            ]
        )
        with pytest.raises(AssertionError, match="no twos"):
            picked.result()
        with pytest.raises(RuntimeError, match="BAD_LOGITS"):
            list(broken)
        with pytest.raises(SystemExit):
            unheard.result()
        assert good.result().finished == sk.Finish.LENGTH
        assert engine.submit(PROMPT, max_new_tokens=0).result().finished == sk.Finish.LENGTH


@pytest.mark.parametrize("change", ["a norm", "a steering hook"])
def test_a_change_to_the_model_takes_effect(change):
    stock, model, prompt = make_model("Llama"), sk.accelerate(make_model("Llama")), draw_tokens(99)
    with sk.Engine(model) as engine:
        before = engine.submit(prompt, max_new_tokens=9).result().tokens
        for own in stock, model:
            if change == "a norm":
                own.model.layers[0].input_layernorm.weight.data *= -1
            else:
                CHANGES[change](own, None)
        after = engine.submit(prompt, max_new_tokens=9).result().tokens
    assert before != after == stock.generate(prompt[None], max_new_tokens=9)[0, -9:].tolist()


def test_a_change_that_is_undone_after_a_request_leaves_no_trace():
    model, prompt = sk.accelerate(make_model("Llama")), draw_tokens(1, 9)
    norm = model.model.layers[0].input_layernorm.weight.data
    saved, options = norm.clone(), {"max_new_tokens": 5, "on_tokens": lambda _: norm.mul_(2)}
    sk.generate(model, prompt, **options)
    norm.copy_(saved)
    assert sk.generate(model, prompt, max_new_tokens=1).stats.cached_tokens == 0
    with sk.Engine(model) as engine:
        engine.submit(prompt[0], **options).result()
        norm.copy_(saved)
        assert engine.submit(prompt[0], max_new_tokens=1).result().cached_tokens == 0


def test_a_change_to_the_generation_config_takes_effect():
    with sk.Engine(model := sk.accelerate(make_model("Llama"))) as engine:
        first = engine.submit(PROMPT, max_new_tokens=2).result().tokens[0]
        model.generation_config.eos_token_id = first
        assert engine.submit(PROMPT, max_new_tokens=2).result().tokens == [first]


def test_an_option_of_the_model_that_it_would_ignore_is_refused():
    model = make_model("Llama")
    model.generation_config.no_repeat_ngram_size = 2
    with pytest.raises(ValueError, match=r"NoRepeatNGramLogitsProcessor, which only sk\.generate"):
        sk.Engine(model)


def test_closing_ends_every_request_and_an_engine_that_is_dropped_closes():
    started, go_on = threading.Event(), threading.Event()
    engine = sk.Engine(accelerated(), max_batch=1)
    first = engine.submit(PROMPT, on_tokens=lambda _: (started.set(), go_on.wait(), engine.close()))
    second = engine.submit(PROMPT)
    started.wait()
    with pytest.raises(TimeoutError):
        second.result(timeout=0.01)
    go_on.set()
    assert (len(first.result().tokens), second.result().tokens) == (1, [])
    assert not first.result().finished
    with pytest.raises(RuntimeError, match="closed"):
        engine.submit(PROMPT)

    model = sk.accelerate(make_model("Llama"))
    assert sk.Engine(model, Repeater()).submit(PROMPT, max_new_tokens=3).result().finished
    alive = weakref.ref(model)
    del model
    for thread in threading.enumerate():
        gc.collect()
        thread.join(5) if "engine" in thread.name else None
    gc.collect()
    assert alive() is None


def test_memory_is_flat_over_10000_requests():
    choose = random.Random(0)

    def serve(count):
        for _ in range(count // 50):
            prompts = (
                choose.choices(range(VOCABULARY), k=choose.randint(1, 80)) for _ in range(50)
            )
            requests = [engine.submit(own, max_new_tokens=choose.randint(1, 6)) for own in prompts]
            requests[choose.randrange(50)].cancel()
            for request in requests:
                request.result()
        return count_bytes(), psutil.Process().memory_info().rss

    with sk.Engine(accelerated(), sibling(), depth=2) as engine:
        before, after = serve(2000), serve(10_000)
    # Bound calls come and go, within a few megabytes.
    assert after[0] - before[0] < 8 << 20
    assert after[1] - before[1] < 16 << 20
