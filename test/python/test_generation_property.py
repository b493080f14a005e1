"""Random options, padding, hooks and edits together still give transformers' tokens."""

import random

import pytest

import spec_kernels as sk
from changes import CHANGES
from oracles import MostlyRight, generate_alone, new_tokens, pad_left
from random_models import VOCABULARY, make_model

# With these a row depends on the others of its batch, or on earlier calls.
_UNLIKE_ALONE = ("first sequence", "first layer deleted", "repeated layer", "counts its calls")
_NAMES = [name for name in CHANGES if not name.endswith(_UNLIKE_ALONE)]


def draw_options(choose, text):
    """`text` has tokens that the model would give, so that the options bite."""
    every = {
        "eos_token_id": choose.sample(text, 2),
        "min_new_tokens": choose.randint(1, 6),
        "repetition_penalty": choose.choice([0.7, 1.6]),
        "encoder_repetition_penalty": choose.choice([0.5, 2.0]),
        "no_repeat_ngram_size": choose.randint(1, 2),
        "encoder_no_repeat_ngram_size": 1,
        "bad_words_ids": [text[1:3]],
        "sequence_bias": [[[choose.choice(text) or 1], -3.0]],
        "suppress_tokens": choose.sample(text, 2),
        "begin_suppress_tokens": text[:1],
        "forced_eos_token_id": 3,
        "renormalize_logits": True,
        "use_cache": False,
        "prefix_allowed_tokens_fn": lambda _, ids: range(ids[-1] % 2, VOCABULARY, 2),
        "logits_processor": [lambda ids, scores: scores - (ids[:, -1:] % 3) * (scores > 1)],
    }
    return dict(choose.sample(sorted(every.items()), choose.randint(0, 4)))


@pytest.mark.parametrize("seed", range(60))
def test_any_mixture_gives_transformers_tokens(seed, monkeypatch):
    choose = random.Random(seed)
    lengths = choose.choices(range(2, 12), k=choose.randint(1, 4))
    prompts = [choose.choices(range(1, VOCABULARY), k=length) for length in lengths]
    stock, model = (make_model("Llama", attention_bias=True) for _ in range(2))
    sk.accelerate(model)
    options = draw_options(choose, generate_alone(stock, prompts[:1], max_new_tokens=6)[0])
    options["max_new_tokens"] = choose.randint(6, 14)
    name = choose.choice([None, choose.choice(_NAMES)])
    with monkeypatch.context() as patches:
        if name:
            CHANGES[name](stock, patches)
        expected = generate_alone(stock, prompts, **options)
    if name:
        CHANGES[name](model, monkeypatch)

    batch = pad_left(prompts)
    if choose.random() < 0.5 and 0 not in options.get("eos_token_id", ()):
        del batch["attention_mask"]
    options |= batch | {"depth": choose.choice([1, 3, 7, "auto"])}
    options["draft"] = choose.choice([None, "ngram", "self", MostlyRight(expected)])
    assert new_tokens(sk.generate(model, **options), max(lengths)) == expected
    inside = model.generate(**options, custom_generate=sk.custom_generate)[:, max(lengths) :]
    assert [row[: len(own)] for row, own in zip(inside.tolist(), expected, strict=True)] == expected
