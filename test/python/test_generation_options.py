"""Each of transformers' options is honoured at every position, or refused by name."""

import contextlib
import copy
import functools
import json
import time
from unittest import mock

import pytest
import torch
import transformers

import spec_kernels as sk
from oracles import MostlyRight, generate_alone, new_tokens, pad_left
from random_models import draw_tokens, make_model
from spec_kernels._generation.statistics import Meter
from spec_kernels._jit import cache as cache_module
from test_speculation import BATCH, TREE, accelerated

PROMPT = draw_tokens(1, 6)
STOCK = make_model("Llama")
TEXT = STOCK.generate(PROMPT, max_new_tokens=12)[0, 6:].tolist()


@pytest.fixture(scope="module")
def twin():
    """Its drafts are accepted, so every option meets them in the middle of a step."""
    return {"draft": copy.deepcopy(accelerated()), "depth": 3}


class EveryThird(transformers.LogitsProcessor):
    """Counts its calls, so it must see each position once."""

    calls = 0

    def __call__(self, ids, scores):
        self.calls += 1
        return scores.roll(1, 1) if self.calls % 3 == 0 else scores


@pytest.mark.parametrize(
    "options",
    [
        {"eos_token_id": [1, TEXT[1]]},
        {"max_new_tokens": 6},
        {"eos_token_id": TEXT[1:4], "min_new_tokens": 3},
        {"eos_token_id": TEXT[1:4], "min_length": 9},
        {"no_repeat_ngram_size": 1},
        {"repetition_penalty": 5.0},
        {"bad_words_ids": [TEXT[1:3]]},
        {"sequence_bias": [[TEXT[1:3], -9.0]]},
        {"suppress_tokens": TEXT[2:4], "begin_suppress_tokens": TEXT[:1]},
        {"forced_eos_token_id": 3},
        {"eos_token_id": 3, "exponential_decay_length_penalty": (2, 3.0)},
        {"prefix_allowed_tokens_fn": lambda _, ids: range(len(ids), 2 * len(ids))},
        {"logits_processor": transformers.LogitsProcessorList([EveryThird()])},
        {
            "stopping_criteria": transformers.StoppingCriteriaList(
                [lambda ids, _: ids[:, -1] == TEXT[2]]
            )
        },
    ],
    ids=lambda options: "+".join(options),
)
@pytest.mark.parametrize("tree", [None, TREE], ids=["chain", "tree"])
def test_an_option_gives_transformers_tokens(options, tree, twin):
    options = {"max_new_tokens": 12} | options
    expected = STOCK.generate(PROMPT, **copy.deepcopy(options))
    assert expected[0, 6:].tolist() != TEXT
    found = sk.generate(accelerated(), PROMPT, tree=tree, **twin, **copy.deepcopy(options))
    assert torch.equal(found.sequences, expected)


@pytest.mark.parametrize(
    "options",
    [{"no_repeat_ngram_size": 1}, {"repetition_penalty": 9.0, "renormalize_logits": True}],
)
def test_padding_is_no_part_of_the_text(options, twin):
    alone = sk.generate(accelerated(), PROMPT, max_new_tokens=8, **twin, **options).sequences
    # The padding is the very token that comes next.
    ids = torch.cat([alone[:, 6:7], PROMPT], dim=1)
    mask = (torch.arange(7) > 0)[None]
    found = sk.generate(
        accelerated(), ids, attention_mask=mask, max_new_tokens=8, **twin, **options
    )
    assert torch.equal(found.sequences[:, 1:], alone)


@pytest.mark.parametrize(
    "options",
    [
        {"min_length": 9, "eos_token_id": TEXT[2]},
        {"min_new_tokens": 4, "eos_token_id": TEXT[2]},
        {"encoder_no_repeat_ngram_size": 1},
        {"encoder_repetition_penalty": 0.3},
        {"repetition_penalty": 9.0},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_padded_row_gets_what_it_would_alone(options, twin):
    options = options | {"max_new_tokens": 8}
    prompts = [PROMPT[0].tolist(), [9] * 20]
    batch = pad_left(prompts)
    batch["input_ids"][0, :14] = TEXT[0]
    expected = generate_alone(STOCK, prompts, **options)
    assert new_tokens(sk.generate(accelerated(), **batch, **twin, **options), 20) == expected
    inside = accelerated().generate(**batch, **twin, **options, custom_generate=sk.custom_generate)
    assert inside[0, 20:][: len(expected[0])].tolist() == expected[0]


def test_padding_is_inferred_as_by_transformers(twin):
    ids = BATCH["input_ids"]
    found = sk.generate(accelerated(), ids, **twin).sequences
    assert found.equal(STOCK.generate(ids))
    # It is text if it also ends a text.
    as_text = sk.generate(accelerated(), ids, eos_token_id=0, **twin).sequences
    assert as_text.equal(STOCK.generate(ids, eos_token_id=0))
    assert not as_text.equal(found)


def test_a_constraint_gets_the_index_that_transformers_gives_it():
    options = {"do_sample": True, "num_return_sequences": 2, "max_new_tokens": 2}
    options["prefix_allowed_tokens_fn"] = lambda index, _: [10 + index]
    prompts = draw_tokens(2, 3)
    expected = STOCK.generate(prompts, **options)
    assert sk.generate(accelerated(), prompts, **options).sequences.equal(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"renormalize_logits": True},
        {"logits_processor": [lambda ids, scores: scores + 2]},
        {"sequence_bias": [[TEXT[:1], 3.0]], "logits_processor": [lambda ids, scores: scores - 2]},
    ],
    ids=["normalised", "shifted", "biased"],
)
@pytest.mark.parametrize("penalty", [1.5, [1.5]], ids=str)
def test_a_sampling_takes_its_place_in_transformers_order(options, penalty, twin):
    sampling = sk.Sampling(0.9, repetition_penalty=penalty)
    found = sk.generate(
        accelerated(), PROMPT, sampling=sampling, logprobs="processed", seed=0, **twin, **options
    )
    config, _ = STOCK._prepare_generation_config(None, do_sample=True, temperature=0.9, top_k=0)
    config.update(repetition_penalty=1.5, **options)
    processors = STOCK._get_logits_processor(
        config, 6, PROMPT, logits_processor=options.get("logits_processor")
    )
    ids = found.sequences
    for length, logprob in enumerate(found.logprobs[0], 6):
        scores = processors(ids[:, :length], STOCK(ids[:, :length]).logits[:, -1])
        assert abs(scores.log_softmax(-1)[0, ids[0, length]] - logprob) < 2e-4


def test_logprobs_keep_their_bits_where_an_option_ends(twin):
    options = {"min_new_tokens": 5, "eos_token_id": 1, "logprobs": True, "max_new_tokens": 12}
    for prompt in draw_tokens(8, 1, 3):
        plain = sk.generate(accelerated(), prompt, draft=None, **options)
        assert sk.generate(accelerated(), prompt, **twin, **options).logprobs.equal(plain.logprobs)


class Recorder:
    """A processor and a criterion that depend on the row, and keep what they are shown."""

    def __init__(self):
        self.processed, self.tested = [], []

    def process(self, ids, scores):
        self.processed.append(ids.tolist())
        return scores.index_fill(1, torch.tensor([0]), -torch.inf) + torch.eye(3, 128) * 2

    def test(self, ids, scores):
        self.tested.append(ids.tolist())
        return torch.tensor([False, ids.shape[1] == 16, False])


@pytest.mark.parametrize("names", [["process"], ["test"], ["process", "test"]], ids="+".join)
def test_a_callers_objects_get_the_batch_as_from_transformers(names):
    def run(generate, **more):
        recorder, keywords = (
            Recorder(),
            {"process": "logits_processor", "test": "stopping_criteria"},
        )
        own = {keywords[name]: [getattr(recorder, name)] for name in names}
        end = int(STOCK.generate(**BATCH)[0, 12])
        return generate(**BATCH, **own, eos_token_id=end, **more), recorder

    expected, theirs = run(STOCK.generate)
    drafts = {"draft": MostlyRight(expected[:, 9:].tolist()), "depth": 3}
    found, ours = run(functools.partial(sk.generate, accelerated()), **drafts)
    assert found.sequences.equal(expected)
    assert found.stats.accepted
    assert ours.tested == theirs.tested
    # A step's processors run before its criteria, so they may see a row that is about to end.
    assert [ids[::2] for ids in ours.processed] == [ids[::2] for ids in theirs.processed]


def test_a_flag_cancels_a_batch():
    class Cancel:
        flag = False

        def __call__(self, ids, scores):
            return self.flag

    cancel = Cancel()
    options = {"stopping_criteria": [cancel], "on_tokens": lambda _: setattr(cancel, "flag", True)}
    assert sk.generate(accelerated(), **BATCH, draft=None, **options).counts.tolist() == [2] * 3


@pytest.mark.parametrize("is_refused", [False, True])
def test_transformers_own_streamer_is_fed_and_ended(is_refused, twin):
    streamer = mock.Mock(["put", "end"])
    options = {"streamer": streamer, "max_new_tokens": 12, "depth": -1 if is_refused else 3}
    with pytest.raises(ValueError, match="depth") if is_refused else contextlib.nullcontext():
        accelerated().generate(
            PROMPT, custom_generate=sk.custom_generate, draft=twin["draft"], **options
        )
    streamed = [call.args[0].ravel().tolist() for call in streamer.put.call_args_list]
    assert streamed == [PROMPT[0].tolist(), *([token] for token in TEXT if not is_refused)]
    streamer.end.assert_called_once()


def test_a_streamer_gets_a_batch_as_from_transformers(twin):
    ours, theirs = mock.Mock(["put", "end"]), mock.Mock(["put", "end"])
    options = BATCH | {"eos_token_id": int(STOCK.generate(**BATCH)[0, 12])}
    sk.generate(accelerated(), **options, **twin, streamer=ours)
    STOCK.generate(**options, streamer=theirs)
    found, expected = (
        [call.args[0].tolist() for call in own.put.mock_calls] for own in (ours, theirs)
    )
    assert found == expected


def test_a_callers_cache_is_refused():
    cache = transformers.DynamicCache()
    with pytest.raises(ValueError, match="past_key_values is not supported"):
        STOCK.generate(PROMPT, past_key_values=cache, custom_generate=sk.custom_generate)


def test_each_prompt_may_have_its_own_start_token():
    model, prompts = make_model("T5"), draw_tokens(2, 4)
    options = {"decoder_start_token_id": [3, 4], "do_sample": True, "top_k": 1}
    options |= {"num_return_sequences": 2, "max_new_tokens": 5}
    assert sk.generate(model, prompts, **options).sequences.equal(
        model.generate(prompts, **options)
    )


def test_transformers_assistant_model_drafts(twin):
    stats, options = sk.Statistics(), {"custom_generate": sk.custom_generate, "depth": 3}
    accelerated().generate(PROMPT, assistant_model=twin["draft"], stats=stats, **options)
    assert stats.accepted == stats.drafted == 15


def test_scores_and_logits_are_those_of_transformers(twin):
    options = {"return_dict_in_generate": True, "output_scores": True, "output_logits": True}
    options |= {"input_ids": draw_tokens(2, 5), "repetition_penalty": 1.5, "max_new_tokens": 9}
    found = accelerated().generate(**options, **twin, custom_generate=sk.custom_generate)
    expected = STOCK.generate(**options)
    for name in "sequences", "scores", "logits":
        torch.testing.assert_close(found[name], expected[name], atol=2e-4, rtol=0)


def test_a_refusal_ends_the_streamer():
    streamer = transformers.TextIteratorStreamer(None, timeout=1)
    with pytest.raises(ValueError, match="num_beams"):
        sk.generate(accelerated(), PROMPT, num_beams=2, streamer=streamer)
    assert list(streamer) == [""]


def test_compiling_counts_as_set_up(monkeypatch):
    clock = iter(range(100))
    monkeypatch.setattr(time, "perf_counter", lambda: next(clock))
    monkeypatch.setattr(cache_module, "_find_or_build", lambda *_: None)
    meter = Meter(sk.Statistics())
    cache_module.load_library("", [], None)
    meter.lap("draft")
    assert (meter.stats.seconds["setup"], meter.stats.seconds["draft"]) == pytest.approx((1, 2))


def test_sampling_gives_several_sequences_for_a_prompt():
    found = sk.generate(
        accelerated(), PROMPT, sampling=sk.Sampling(), num_return_sequences=2, seed=0, draft=None
    )
    assert not torch.equal(*found.sequences)


def test_the_models_own_defaults_apply(twin):
    model, stock = copy.deepcopy(accelerated()), make_model("Llama")
    for own in model, stock:
        own.generation_config.update(no_repeat_ngram_size=1, eos_token_id=TEXT[:9])
        # transformers alone would ban the padding token, as if the text held it.
        own.generation_config.suppress_tokens = [0]
    assert torch.equal(sk.generate(model, **BATCH, **twin).sequences, stock.generate(**BATCH))

    model.generation_config.update(do_sample=True, temperature=0.5, top_k=7)
    by_hand = sk.generate(model, **BATCH, seed=1, sampling=sk.Sampling(0.5, top_k=7), draft=None)
    assert torch.equal(sk.generate(model, **BATCH, seed=1, **twin).sequences, by_hand.sequences)
    assert not torch.equal(sk.generate(model, **BATCH, seed=9, **twin).sequences, by_hand.sequences)


@pytest.mark.parametrize(
    "options",
    [{"num_beams": 2}, {"guidance_scale": 2}, {"output_scores": True}, {"top_q": 1}],
    ids=str,
)
def test_what_cannot_be_honoured_is_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        sk.generate(accelerated(), PROMPT, **options)


def test_streams_and_counts_stop_at_an_accepted_end(twin):
    events, streamed = [], []

    class Streamer:
        def put(self, ids):
            streamed.append(ids.ravel().tolist())

        def end(self):
            streamed.append("end")

    listeners = {"on_tokens": events.append, "streamer": Streamer()}
    found = sk.generate(accelerated(), PROMPT, eos_token_id=TEXT[1], **twin, **listeners)
    assert events == [sk.Emitted(0, TEXT[:2], 2, None, sk.Finish.STOP, sk.Status(0))]
    assert streamed == [PROMPT[0].tolist(), TEXT[:1], TEXT[1:2], "end"]
    assert (found.counts.item(), found.finished.item()) == (2, sk.Finish.STOP)


@pytest.mark.parametrize("options", [{}, {"no_repeat_ngram_size": 1}])
def test_logprobs_are_the_models_own(options, twin):
    found = sk.generate(accelerated(), PROMPT, logprobs=True, **twin, **options)
    every = STOCK(found.sequences).logits[:, 5:-1].log_softmax(-1)
    expected = every.gather(2, found.sequences[:, 6:, None])[..., 0]
    torch.testing.assert_close(found.logprobs, expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("family", ["Llama", "Bart"])
def test_inside_transformers_generate(family):
    options = BATCH | {"no_repeat_ngram_size": 2}
    stats, model = sk.Statistics(), sk.accelerate(make_model(family))
    ours = {"custom_generate": sk.custom_generate, "draft": "self", "depth": 3, "stats": stats}
    assert torch.equal(model.generate(**options, **ours), make_model(family).generate(**options))
    assert stats.accepted


def test_a_sequence_that_fails_leaves_the_others(twin):
    def poison(ids, scores):
        return scores.where(ids[:, :1] > 0, torch.nan) if ids.shape[1] == 13 else scores

    with pytest.warns(RuntimeWarning, match="2 of 3 sequences failed"):
        found = sk.generate(accelerated(), **BATCH, logits_processor=[poison], **twin)
    assert found.counts.tolist() == [4, 4, 20]
    assert torch.equal(found.sequences[2], STOCK.generate(**BATCH)[2])


@pytest.fixture(scope="module")
def gpt2():
    name = "distilbert/distilgpt2"
    return sk.load(name), transformers.AutoTokenizer.from_pretrained(name)


def test_a_stop_string_ends_a_run_of_accepted_drafts(gpt2):
    model, tokenizer = gpt2
    ids = tokenizer("One, two, three, four.\n" * 4 + "One", return_tensors="pt").input_ids
    found = sk.generate(model, ids, depth=6, stop_strings="hre")
    assert tokenizer.decode(found.sequences[0, ids.shape[1] :]) == ", two, three"
    assert found.stats.steps == 1


@pytest.mark.parametrize("draft", ["ngram", "self"])
def test_json_follows_its_schema_and_plain_decoding(gpt2, draft):
    model, tokenizer = gpt2
    fields = {"city": {"enum": ["Paris", "Rome"]}, "capital": {"type": "boolean"}}
    schema = {"type": "object", "properties": fields, "required": [*fields]}
    ids = tokenizer(['{"city": "Oslo", "capital": true}\n'] * 2, return_tensors="pt").input_ids
    options = {"json_schema": schema, "max_new_tokens": 50, "do_sample": True, "seed": 0}
    found = sk.generate(model, ids, draft=draft, depth=3, **options)
    assert torch.equal(found.sequences, sk.generate(model, ids, draft=None, **options).sequences)
    assert found.stats.accepted
    for text in tokenizer.batch_decode(
        found.sequences[:, ids.shape[1] :], skip_special_tokens=True
    ):
        assert json.loads(text)["city"] in fields["city"]["enum"]


def test_tokenizers_of_one_size_are_compared(gpt2, tmp_path):
    model, tokenizer = gpt2
    shifted = {token: (index + 1) % len(tokenizer) for token, index in tokenizer.vocab.items()}
    transformers.GPT2Tokenizer(vocab=shifted, merges=[]).save_pretrained(tmp_path)
    make_model("GPT2", vocab_size=len(tokenizer)).save_pretrained(tmp_path)
    draft = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    with pytest.raises(ValueError, match=r"id 0 is .* must share a tokenizer"):
        sk.generate(model, [[1]], draft=draft)
