"""Generation gives the same tokens when the host's and the device's buffers are apart.

On a CPU they are one tensor, which hides a forgotten `send` and a `recycle` that comes too soon.
"""

import functools
import sys

import pytest
import torch
import transformers
import xgrammar

import spec_kernels as sk
from mtp_heads import Head, save_with_head
from random_models import VOCABULARY, draw_tokens, make_model
from spec_kernels._generation import buffers
from spec_kernels._generation.buffers import Buffers

# No token, length or index.
POISON = -0x5A5A5A5A
PROMPTS = draw_tokens(3, 12)
MASK = (torch.arange(12) >= torch.tensor([[10], [4], [0]])).long()
BATCH = {"input_ids": PROMPTS * MASK, "attention_mask": MASK, "max_new_tokens": 8, "seed": 0}
TREE = sk.Tree([0, 0, 1, 1, 2, 3])


class LateCopyError(AssertionError):
    """The host changed numbers that the device may not have read yet."""


def keep_buffers_apart(monkeypatch):
    """Returns a list that gets the size of each copy.

    A GPU may read a copy's source at any time until the host next waits for it. Here the device
    cannot lag, so the copy is made at once, and its source must be the same at the next wait.
    """
    make_chunk, recycle = buffers._Chunk.__init__, Buffers.recycle
    copy_, cpu = torch.Tensor.copy_, torch.Tensor.cpu
    in_flight, sizes = [], []

    def make_apart(chunk, *arguments):
        make_chunk(chunk, *arguments)
        chunk.on_device = chunk.staged.fill_(POISON).clone()

    def recycle_and_poison(self):
        recycle(self)
        for chunk in self._chunks:
            chunk.staged.fill_(POISON)
            chunk.on_device.fill_(POISON)

    def start_copy(target, source, non_blocking=False):
        if non_blocking:
            in_flight.append((source, source.clone()))
            sizes.append(source.numel())
        return copy_(target, source)

    def wait(tensor):
        if not all(source.equal(sent) for source, sent in in_flight):
            raise LateCopyError
        in_flight.clear()
        return cpu(tensor)

    # So small a first chunk makes a step spill into others.
    monkeypatch.setattr(buffers, "_FIRST_WORDS", 32)
    monkeypatch.setattr(buffers._Chunk, "__init__", make_apart)
    monkeypatch.setattr(Buffers, "recycle", recycle_and_poison)
    monkeypatch.setattr(torch.Tensor, "copy_", start_copy)
    monkeypatch.setattr(torch.Tensor, "cpu", wait)
    return sizes


@functools.cache
def llama(noise=0.0):
    model = make_model("Llama")
    for weight in model.parameters():
        weight.data += noise * torch.randn(weight.shape)
    return sk.accelerate(model)


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    model = make_model("Qwen3_5Text")
    return sk.load(save_with_head(model, Head(model), tmp_path_factory.mktemp("hybrid")))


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


def assert_same_apart(monkeypatch, model, make_options):
    expected = generate(model, make_options())
    sizes = keep_buffers_apart(monkeypatch)
    found = generate(model, make_options())
    assert sizes
    assert found.sequences.equal(expected.sequences)
    assert found.logprobs.equal(expected.logprobs)
    # Drafts that come from stale numbers cost only speed.
    if make_options().get("depth") != "auto":
        assert found.stats.accepted_by_position == expected.stats.accepted_by_position


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("drafter", DRAFTERS)
def test_each_drafter_under_each_kind_of_option(drafter, option, monkeypatch):
    assert_same_apart(monkeypatch, llama(), lambda: DRAFTERS[drafter]() | OPTIONS[option]())


@pytest.mark.parametrize("options", [{}, {"tree": TREE}], ids=["chain", "tree"])
def test_an_mtp_head_beside_recurrent_layers(hybrid, options, monkeypatch):
    assert_same_apart(monkeypatch, hybrid, lambda: {"draft": "mtp", **options})


def test_a_target_with_its_own_cache(monkeypatch):
    assert_same_apart(monkeypatch, make_model("Llama"), DRAFTERS["model"])


def test_depths_that_are_chosen_as_it_goes(monkeypatch):
    assert_same_apart(monkeypatch, llama(), lambda: DRAFTERS["model"]() | {"depth": "auto"})


@pytest.mark.filterwarnings("ignore:.*sequences failed")
def test_each_forgotten_send_is_caught(monkeypatch):
    """Each place that sends in these runs is silenced in turn."""
    send, places, silenced = Buffers.send, {}, None

    def send_unless_silenced(self):
        caller = sys._getframe(1)
        place = caller.f_code.co_name, caller.f_lineno
        places.setdefault(place, drafter)
        if place != silenced:
            send(self)

    def check():
        with monkeypatch.context() as patches:
            assert_same_apart(patches, llama(), lambda: DRAFTERS[drafter]() | OPTIONS["grammar"]())

    monkeypatch.setattr(Buffers, "send", send_unless_silenced)
    for drafter in "model", "caller's":  # noqa: B007
        check()
    assert len(places) >= 4
    for silenced, drafter in list(places.items()):  # noqa: B007
        with pytest.raises((AssertionError, IndexError, RuntimeError, ValueError)):
            check()


def test_recycling_before_the_host_has_waited_is_caught(monkeypatch):
    keep_buffers_apart(monkeypatch)
    staging = Buffers(torch.device("cpu"))
    first = staging.put(PROMPTS[0].numpy())
    staging.send()
    total = first.sum(dtype=torch.int32)
    staging.recycle()
    with pytest.raises(LateCopyError):
        buffers.read_back([total])
