"""Sampled output has exactly the target's law, under every rule, drafter and sampling option."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import spec_kernels as sk
from spec_kernels._audit.decoding import decode
from spec_kernels._audit.drafters import Shape, choose_top_k, sample_tree
from spec_kernels._audit.inputs import logits_after
from spec_kernels._audit.kernels import KernelSampler, verify
from spec_kernels._audit.languages import LANGUAGES, STANDARD

SIZE = 300_000
SIGNIFICANCE = 1e-4

CHAIN, TREE = Shape(depth=3), Shape(depth=2, branching=2)


def logits_of(law):
    return np.log(law).astype(np.float32)


def assert_lossless(sampler, **options):
    report = sk.audit(sampler, **options)
    assert report.passed, str(report)
    assert not report.skipped
    return report


def assert_same_on_the_simulator(make_sampler, language, sampling, size=200):
    def sequences(device):
        options = {"size": size, "length": 4, "rng": np.random.default_rng(0)}
        return decode(make_sampler(device=device), language, sampling, **options).sequences

    np.testing.assert_array_equal(sequences("sim"), sequences("cpu"))


# Each function below takes `device`, and returns a sampler.


def chain(rule, drafts="sampled", **options):
    return partial(KernelSampler, rule, drafts=drafts, **options)


def tree(rule, drafts, depth=2, branching=2, **options):
    return partial(KernelSampler, rule, drafts=drafts, depth=depth, branching=branching, **options)


def custom(step_function, rule):
    return lambda device=None: partial(step_function, rule=rule, device=device)


def given_as_probs(step, rule, device):
    drafts = sample_tree(step, CHAIN, device, replacement=True)
    rows = np.column_stack([step.last, drafts.tokens[:, :-1]])
    q = special.softmax(logits_after(step.language.draft_logits, rows), axis=-1)
    return verify(step, drafts, rule, draft_logits=None, draft_probs=q, device=device)


def argmax_as_one_hot(step, rule, device):
    drafts = replace(choose_top_k(step, CHAIN, device), drawn="sampled")
    one_hot = np.exp(logits_after(np.where(np.eye(3), 0, -np.inf), drafts.tokens), dtype=np.float32)
    return verify(step, drafts, rule, draft_logits=None, draft_probs=one_hot, device=device)


def greedy_drafter(step, rule, device):
    drafts = sample_tree(replace(step, sampling=sk.Sampling(0)), CHAIN, device, replacement=True)
    return verify(step, replace(drafts, drawn="chosen"), rule, device=device)


def ragged(step, rule, device):
    drafts = sample_tree(step, CHAIN, device, replacement=True)
    depths = (step.seeds + step.positions) % (CHAIN.depth + 1)
    drafts.tokens[np.arange(CHAIN.depth) >= depths[:, None]] = -1
    return verify(step, drafts, rule, device=device)


def stopped_after_an_unlikely_token(step, rule, device):
    drafts = sample_tree(step, CHAIN, device, replacement=True)
    rows = np.column_stack([step.last, drafts.tokens])
    unlikely = step.language.drafter[rows[:, :-2], rows[:, 1:-1]] < 0.29
    drafts.tokens[:, 1:][unlikely.cumsum(axis=1) > 0] = -1
    return verify(step, drafts, rule, device=device)


def likelier_child_expanded(step, rule, device):
    drafts = sample_tree(step, TREE, device, replacement=False)
    likelier_row = 1 + step.language.drafter[step.last[:, None], drafts.tokens[:, :2]].argmax(1)
    drafts.tokens[(drafts.parents > 0) & (drafts.parents != likelier_row[:, None])] = -1
    return verify(step, drafts, rule, device=device)


DISTINCT = "without_replacement"

# The mean numbers of accepted drafts are exact, from enumeration in rationals.
KNOWN_LENGTHS = {
    "rejection, sampled chain": (chain("rejection"), 1.346),
    "rejection, q as probabilities": (custom(given_as_probs, "rejection"), 1.346),
    "block, sampled chain": (chain("block"), 1.447),
    "rejection, argmax chain": (custom(argmax_as_one_hot, "rejection"), 0.133),
    "block, argmax chain": (custom(argmax_as_one_hot, "block"), 0.133),
    "match, argmax chain": (custom(greedy_drafter, "match"), 0.133),
    "target_only, top-2 tree": (tree("target_only", "top_k"), 0.87),
    "target_only, reranked tree": (tree("target_only", "reranked", nodes=3), 0.53),
    "match, top-2 tree": (tree("match", "top_k"), 0.87),
    "rejection, with replacement": (tree("rejection", "sampled"), 1.4054),
    "rejection, without replacement": (tree("rejection", DISTINCT), 1.600433),
    "traversal, with replacement": (tree("traversal", "sampled"), 1.4302),
    "traversal, without replacement": (tree("traversal", DISTINCT), 1.62335),
    "rejection, likelier child expanded": (custom(likelier_child_expanded, "rejection"), 1.025),
    "traversal, likelier child expanded": (custom(likelier_child_expanded, "traversal"), 1.0325),
    "rejection, stopped early": (custom(stopped_after_an_unlikely_token, "rejection"), 1.093),
    "block, stopped early": (custom(stopped_after_an_unlikely_token, "block"), 1.177),
}


@pytest.mark.parametrize("name", KNOWN_LENGTHS)
def test_joint_law_and_accepted_length(name):
    make_sampler, accepted = KNOWN_LENGTHS[name]
    report = assert_lossless(make_sampler(), languages=[STANDARD], size=SIZE)
    assert report.accepted == pytest.approx(accepted, abs=0.007)


@pytest.mark.parametrize("name", KNOWN_LENGTHS)
def test_ptx_draws_the_same_sequences(name):
    assert_same_on_the_simulator(KNOWN_LENGTHS[name][0], STANDARD, sk.Sampling())


LOSSLESS = {
    "match, sampled chain": chain("match"),
    "match, n-grams": chain("match", "ngram"),
    "target_only, repeated siblings": tree("target_only", "sampled"),
    "target_only, reranked tree": tree("target_only", "reranked", nodes=3),
    "rejection, chain": chain("rejection"),
    "rejection, ragged chains": custom(ragged, "rejection"),
    "rejection, with replacement": tree("rejection", "sampled"),
    "rejection, four distinct siblings": tree("rejection", DISTINCT, depth=1, branching=4),
    "block, chain": chain("block"),
    "block, ragged chains": custom(ragged, "block"),
    "traversal, with replacement": tree("traversal", "sampled"),
    "traversal, without replacement": tree("traversal", DISTINCT),
    "traversal, four distinct siblings": tree("traversal", DISTINCT, depth=1, branching=4),
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_rules_pass_the_default_audit(name):
    assert_lossless(LOSSLESS[name]())


def test_temperature_applies_to_both_models():
    flatter = special.softmax(0.6 * np.log([STANDARD.target, STANDARD.drafter]), axis=-1)
    options = {"languages": [sk.Language("flatter", *flatter)], "sampling": sk.Sampling(0.6)}
    report = assert_lossless("rejection", size=SIZE, **options)
    assert report.accepted == pytest.approx(1.346, abs=0.007)


PENALTIES = {"repetition_penalty": 1.7, "presence_penalty": 0.4, "frequency_penalty": 0.3}

# Under the filters some rows of the drafter keep one token, so its support runs out.
SAMPLINGS = {
    "top-p": sk.Sampling(0.9, top_p=0.7),
    "top-k": sk.Sampling(1.3, top_k=2),
    "min-p": sk.Sampling(min_p=0.45),
    "penalties": sk.Sampling(**PENALTIES),
    "everything": sk.Sampling(0.8, top_k=4, top_p=0.85, min_p=0.1, **PENALTIES),
    "greedy": sk.Sampling(0, **PENALTIES),
}
TREES = {
    "target_only": tree("target_only", "top_k"),
    "rejection": tree("rejection", DISTINCT),
    "traversal": tree("traversal", DISTINCT),
}


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("rule", TREES)
def test_trees_keep_the_law_of_every_sampling_option(rule, sampling):
    options = {"sampling": SAMPLINGS[sampling], "size": 50_000}
    assert_lossless(TREES[rule](), languages=["skewed", "wide"], **options)


@pytest.mark.parametrize("language", ["grammar", "stopping"])
@pytest.mark.parametrize("rule", TREES)
def test_trees_keep_the_law_under_masks_and_stop_tokens(rule, language):
    assert_lossless(TREES[rule](), languages=[language])


# The simulator takes a fifth of a second for each sequence under all the filters.
@pytest.mark.parametrize(("sampling", "size"), [("penalties", 100), ("everything", 25)])
def test_ptx_draws_the_same_sequences_with_options_a_mask_and_a_stop_token(sampling, size):
    wide = LANGUAGES["wide"]
    options = {"allowed": np.add.outer(range(6), range(6)) % 4 > 0, "stop_tokens": [2]}
    language = sk.Language("everything", wide.target, wide.drafter, **options)
    assert_lossless(TREES["traversal"](), languages=[language], sampling=SAMPLINGS[sampling])
    assert_same_on_the_simulator(TREES["traversal"], language, SAMPLINGS[sampling], size)


def one_step(p_logits, q_logits, size, **options):
    """Drafts one token for each of `size` seeds and verifies it."""
    noise = {"sampling": sk.Sampling(), "seeds": np.arange(size), "positions": np.zeros(size, int)}
    q = np.broadcast_to(q_logits, (size, 1, len(q_logits)))
    drafts = sk.draft(q[:, 0], slot=0, **noise)[:, None]
    p = np.broadcast_to(p_logits, (size, 2, len(p_logits)))
    return sk.accept(p, drafts, draft_logits=q, **noise, **options)


@pytest.mark.parametrize(("rule", "acceptance"), [("rejection", 0.6), ("match", 0.29)])
def test_a_million_single_steps(rule, acceptance):
    p, q = np.array([0.1, 0.6, 0.3]), np.array([0.5, 0.3, 0.2])
    result = one_step(logits_of(p), logits_of(q), 10**6, rule=rule)
    assert np.bincount(result.tokens[:, 0]) / 10**6 == pytest.approx(p, abs=0.0025)
    assert result.counts.mean() - 1 == pytest.approx(acceptance, abs=0.0025)


def test_law_across_blocks_and_chunks():
    vocabulary = 4500
    rng = np.random.default_rng(0)
    slope = np.linspace(0, 1.5, vocabulary)
    p = (rng.normal(0, 0.5, vocabulary) + slope).astype(np.float32)
    q = (rng.normal(0, 0.5, vocabulary) - slope).astype(np.float32)
    tokens = one_step(p, q, SIZE).tokens
    law = special.softmax(p.astype(np.float64))
    for drawn in tokens[:, 0], tokens[tokens[:, 1] >= 0, 1]:
        seen, expected = np.bincount(drawn, minlength=vocabulary), law * len(drawn)
        for group in 10, 125:
            fit = stats.chisquare(*(x.reshape(-1, group).sum(1) for x in (seen, expected)))
            assert fit.pvalue > SIGNIFICANCE


def test_a_tail_twenty_nats_down_keeps_its_mass():
    size, vocabulary = 100_000, 151936
    row = np.zeros(vocabulary, np.float32)
    row[0] = 20
    tokens = sk.draft(
        np.broadcast_to(row, (size, vocabulary)),
        slot=0,
        sampling=sk.Sampling(),
        seeds=np.arange(size),
        positions=np.zeros(size, int),
    )
    assert stats.binomtest(np.count_nonzero(tokens), size, 3.13e-4).pvalue > 0.01
