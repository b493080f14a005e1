"""On our kernels, no drafter, depth or batch changes a token."""

import copy
import functools

import pytest
import torch

import spec_kernels as sk
from random_models import DENSE, MIXTURES, VOCABULARY, draw_tokens, make_model

PROMPTS = draw_tokens(3, 9)
MASK = (torch.arange(9) >= torch.tensor([[7], [4], [0]])).long()
BATCH = {"input_ids": PROMPTS * MASK, "attention_mask": MASK, "max_new_tokens": 20}
TREE = sk.Tree([0, 0, 1, 1, 2, 3])


@functools.cache
def accelerated(family="Llama", noise=0.0):
    model = make_model(family)
    for weight in model.parameters():
        weight.data += noise * torch.randn(weight.shape)
    return sk.accelerate(model)


def sibling():
    return accelerated(noise=0.015)


@pytest.mark.parametrize("family", DENSE | MIXTURES)
def test_each_family_equals_transformers_in_a_padded_batch(family):
    expected = make_model(family).generate(**BATCH)
    right, wrong = (
        sk.generate(accelerated(family), **BATCH, draft=draft, depth=5)
        for draft in ("self", accelerated(noise=1.0))
    )
    assert torch.equal(right.sequences, expected)
    assert torch.equal(wrong.sequences, expected)
    assert right.stats.accepted > right.stats.steps
    assert wrong.stats.wasted_tokens > wrong.stats.steps


@pytest.mark.parametrize(
    "sampling",
    [sk.Sampling(0), sk.Sampling(0.7, top_p=0.9, repetition_penalty=1.1)],
    ids=["greedy", "seeded"],
)
@pytest.mark.parametrize(
    "options",
    [
        {"draft": "ngram", "depth": 3},
        {"draft": "ngram"},
        {"draft": "self"},
        {"draft": "self", "tree": TREE, "depth": 3},
        {"depth": 1},
        {"depth": 7, "drafting": "greedy"},
        {"depth": sk.DepthTable([(1, 2, 3), (3, 3, 1)])},
        {"tree": TREE, "depth": 2},
        {"tree": TREE},
    ],
    ids=str,
)
def test_output_is_that_of_plain_decoding_alone(options, sampling):
    model, same = accelerated(), {"sampling": sampling, "logprobs": True}
    found = sk.generate(model, **BATCH, **{"draft": sibling()} | options, seed=[5, 6, 7], **same)
    for row, (prompt, mask) in enumerate(zip(PROMPTS, MASK, strict=True)):
        alone = prompt[None, mask.bool()]
        plain = sk.generate(model, alone, draft=None, max_new_tokens=20, seed=5 + row, **same)
        assert torch.equal(found.sequences[row, -20:], plain.sequences[0, -20:])
        assert torch.equal(found.logprobs[row], plain.logprobs[0])
    assert found.stats.drafted or "depth" not in options


@pytest.mark.parametrize("tree", [None, TREE])
def test_sampled_drafts_keep_the_law_of_a_later_token(tree):
    from scipy import stats

    size, model = 1500, accelerated()
    options = {"max_new_tokens": 3, "sampling": sk.Sampling(top_k=3), "seed": 0}
    prompts, far = PROMPTS[:1, :1].expand(size, 1), accelerated(noise=0.04)
    found = sk.generate(
        model, prompts, draft=far, drafting="sampled", tree=tree, depth=2, **options
    )
    outcomes, counts = found.sequences.unique(dim=0, return_counts=True)
    logits = model(outcomes[:, :-1]).logits
    steps = logits.where(logits >= logits.topk(3).values[..., -1:], -torch.inf).softmax(-1)
    law = steps.gather(2, outcomes[:, 1:, None]).prod(1).ravel().double()
    assert law.sum() > 0.99
    assert stats.chisquare(counts, law / law.sum() * size).pvalue > 1e-3
    assert 0 < found.stats.accepted < found.stats.drafted


class Oracle:
    """Knows the output, and gets every fourth token of it wrong."""

    def __init__(self, texts, as_tensor):
        self.texts, self.as_tensor = texts, as_tensor

    def start(self, prompts):
        self.seen = [prompt[:1] for prompt in prompts]
        self.states = [[] for _ in prompts]

    def observe(self, tokens, hidden, counts):
        for row, parts in enumerate(zip(tokens.split(counts), hidden.split(counts), strict=True)):
            self.seen[row] += parts[0].tolist()
            self.states[row].append(parts[1])

    def propose(self, depths):
        drafts = [
            [
                VOCABULARY if i % 4 == 0 else (text + 9 * [0])[i]
                for i in range(len(own), len(own) + 3)
            ]
            for text, own in zip(self.texts, self.seen, strict=True)
        ]
        return torch.tensor(drafts) if self.as_tensor else drafts


@pytest.mark.parametrize("as_tensor", [False, True])
@pytest.mark.parametrize("make", [accelerated, make_model])
def test_a_callers_drafter_gets_the_hidden_states_along_the_accepted_path(make, as_tensor):
    plain = sk.generate(make("Llama"), **BATCH, draft=None).sequences
    texts = [row[9 - mask.sum() :].tolist() for row, mask in zip(plain, MASK, strict=True)]
    oracle = Oracle(texts, as_tensor)
    found = sk.generate(make("Llama"), **BATCH, draft=oracle, depth=3)
    assert torch.equal(found.sequences, plain)
    assert found.stats.tokens_per_step > 3
    assert oracle.seen == texts
    for text, states in zip(texts, oracle.states, strict=True):
        expected = make_model("Llama").model(torch.tensor([text[:-1]])).last_hidden_state[0]
        torch.testing.assert_close(torch.cat(states), expected, atol=2e-4, rtol=1e-4)


def test_statistics_of_a_perfect_drafter():
    model, twin = accelerated(), copy.deepcopy(accelerated())
    stats = sk.generate(model, PROMPTS[:1], draft=twin, depth=3, max_new_tokens=14).stats
    assert (stats.steps, stats.tokens, stats.wasted_tokens) == (4, 14, 0)
    assert stats.drafted_by_position == stats.accepted_by_position == [4, 3, 3]
    # The twin reads the prompt's 9 tokens, and all the new ones but the last two.
    assert stats.relative_flops == pytest.approx((14 + 9 + 12) / 14, rel=0.03)
    assert sk.generate(model, PROMPTS, draft=None).stats.relative_flops == 1
    assert stats.bandwidth_utilisation(stats.bytes_read / stats.decoding_seconds) == 1
