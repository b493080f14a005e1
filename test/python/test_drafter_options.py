"""Each kind of drafter under each kind of option."""

import functools

import pytest
import torch
import transformers
import xgrammar

import spec_kernels as sk
from random_models import VOCABULARY, draw_tokens, make_model

PROMPTS = draw_tokens(3, 12)
MASK = (torch.arange(12) >= torch.tensor([[10], [4], [0]])).long()
BATCH = {"input_ids": PROMPTS * MASK, "attention_mask": MASK, "max_new_tokens": 8, "seed": 0}
TREE = sk.Tree([0, 0, 1, 1, 2, 3])


@functools.cache
def llama(noise=0.0):
    model = make_model("Llama")
    for weight in model.parameters():
        weight.data += noise * torch.randn(weight.shape)
    return sk.accelerate(model)


class Repeater:
    """A caller's drafter, whose drafts depend on all that it is told."""

    def start(self, prompts):
        self.guesses = [0] * len(prompts)

    def observe(self, tokens, hidden, counts):
        for row, own in enumerate((tokens + hidden.argmax(-1)).split(counts)):
            self.guesses[row] += int(own.sum())
        assert (tokens >= 0).all()

    def propose(self, depths):
        return torch.tensor(self.guesses)[:, None].repeat(1, 3) % VOCABULARY


class EveryThird(transformers.LogitsProcessor):
    calls = 0

    def __call__(self, ids, scores):
        self.calls += 1
        return scores.roll(int(ids.sum()), 1) if self.calls % 3 == 0 else scores


@functools.cache
def letters():
    info = xgrammar.TokenizerInfo([chr(i) for i in range(VOCABULARY)], stop_token_ids=[1])
    return xgrammar.GrammarCompiler(info).compile_regex("([a-m][n-z])+")


DRAFTERS = {
    "none": lambda: {"draft": None},
    "ngram": lambda: {"draft": "ngram"},
    "self": lambda: {"draft": "self"},
    "model": lambda: {"draft": llama(0.015)},
    "model tree": lambda: {"draft": llama(0.015), "tree": TREE},
    "sampled tree": lambda: {"draft": llama(0.015), "tree": TREE, "drafting": "sampled"},
    "stock model": lambda: {"draft": make_model("Llama")},
    "caller's": lambda: {"draft": Repeater()},
}
OPTIONS = {
    "greedy": dict,
    "penalty": lambda: {"sampling": sk.Sampling(0.7, top_p=0.9, repetition_penalty=1.1)},
    "grammar": lambda: {"grammar": letters()},
    "processors": lambda: {"no_repeat_ngram_size": 1, "logits_processor": [EveryThird()]},
}


def generate(model, options):
    return sk.generate(model, **BATCH | {"depth": 3, "logprobs": True} | options)


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("drafter", DRAFTERS)
def test_each_drafter_under_each_kind_of_option(drafter, option):
    """The second call finds its prompts in the cache."""
    first, second = (generate(llama(), DRAFTERS[drafter]() | OPTIONS[option]()) for _ in range(2))
    is_sampled = "drafting" in DRAFTERS[drafter]()
    expected = first if is_sampled else generate(llama(), {"draft": None} | OPTIONS[option]())
    for found in first, second:
        assert found.sequences.equal(expected.sequences)
        assert found.logprobs.equal(expected.logprobs)
