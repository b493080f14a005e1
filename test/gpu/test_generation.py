"""`sk.generate` on small random models, beside transformers on the same device."""

import pytest
import torch
from pass_timings import make_ours, make_theirs

import spec_kernels as sk
from random_models import draw_tokens, make_model

NEW_TOKENS = 12
TREE = sk.Tree([0, 0, 1, 1, 2, 3])


@pytest.fixture
def batch(machine):
    mask = (torch.arange(5) >= torch.tensor([[2], [0]])).long()
    tensors = {"input_ids": draw_tokens(2, 5) * mask, "attention_mask": mask}
    return {name: own.to(machine.memory) for name, own in tensors.items()} | {
        "max_new_tokens": NEW_TOKENS
    }


@pytest.fixture
def make(machine):
    return lambda family="Llama", **options: make_model(family, **options).to(machine.memory)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("Llama", {"draft": None}),
        ("Llama", {"draft": "ngram"}),
        ("Llama", {"draft": "self"}),
        ("Llama", {"draft": "self", "tree": TREE}),
        ("Qwen3_5Text", {"draft": "self"}),
        ("GptOss", {"draft": "self", "tree": TREE}),
        ("Gemma4Text-mixture", {"draft": "self"}),
        ("Olmo", {"draft": "self"}),
    ],
    ids=["plain", "ngram", "chain", "tree", "recurrent", "experts", "gated experts", "uncompiled"],
)
def test_greedy_generation_equals_transformers(family, options, make, batch):
    model = sk.accelerate(make(family))
    ours = sk.generate(model, **batch, depth=3, **options)
    assert model.acceleration.is_bit_identical == (family != "Olmo")
    assert ours.sequences.equal(make(family).generate(**batch))
    assert ours.stats.accepted or options["draft"] != "self"


def test_a_draft_model_and_a_processor(make, batch):
    options = batch | {"no_repeat_ngram_size": 2}
    ours = sk.generate(sk.accelerate(make()), draft=sk.accelerate(make()), depth=3, **options)
    assert ours.sequences.equal(make().generate(**options))
    assert ours.stats.accepted


@pytest.mark.parametrize("depth", [3, "auto"])
def test_a_drafter_changes_no_bit_of_a_sample(depth, make, batch):
    model = sk.accelerate(make(dtype=torch.bfloat16))
    options = batch | {"sampling": sk.Sampling(0.7, top_p=0.9), "seed": 0, "logprobs": True}
    plain = sk.generate(model, draft=None, **options)
    found = sk.generate(model, draft="self", depth=depth, **options)
    assert found.sequences.equal(plain.sequences)
    assert found.logprobs.equal(plain.logprobs)


def test_the_timed_passes_agree_each_time_that_they_are_replayed(make, machine):
    text = draw_tokens(12).to(machine.memory)
    with torch.no_grad():
        ours = machine.capture(make_ours(sk.accelerate(make()), text, 4))
        theirs = make_theirs(make(), text, 4, compile=lambda forward: forward)
        for _ in range(2):
            torch.testing.assert_close(ours(), theirs(), atol=1e-3, rtol=1e-3)
