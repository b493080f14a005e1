"""With its default settings, the audit catches each known way of biasing the output."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

import spec_kernels as sk
from numpy_samplers import (
    DRAFT,
    FINAL,
    TEST,
    block_rule,
    draft_chain,
    emit,
    inverse_cdf,
    plain_sampling,
)
from spec_kernels._audit.decoding import decode
from spec_kernels._audit.drafters import Drafts, Shape, choose_top_k, sample_tree
from spec_kernels._audit.exact import joint_law
from spec_kernels._audit.fit import count_sequences
from spec_kernels._audit.kernels import KernelSampler, verify
from spec_kernels._audit.languages import STANDARD
from spec_kernels._audit.scheduling import Scheduler

CHAIN, TREE = Shape(depth=3), Shape(depth=2, branching=2)


def draft_chances(step, drafts):
    """Returns q of each draft token, given its parent."""
    rows = np.column_stack([step.last, drafts.tokens])
    parent_tokens = rows[:, :-1] if drafts.parents is None else rows[:, drafts.parents]
    return np.where(drafts.tokens < 0, 0, step.language.drafter[parent_tokens, drafts.tokens])


def top_two_called_distinct_draws(step):
    drafts = choose_top_k(step, TREE, None)
    return verify(step, replace(drafts, drawn="without_replacement"), "rejection")


def distinct_siblings_called_independent(step):
    drafts = sample_tree(step, TREE, None, replacement=False)
    return verify(step, replace(drafts, drawn="sampled"), "rejection", lossy=True)


def siblings_sorted(step):
    drafts = sample_tree(step, TREE, None, replacement=False)
    chances = draft_chances(step, drafts)
    swapped = chances[:, 0::2] < chances[:, 1::2]
    pairs = drafts.tokens.reshape(-1, 3, 2)
    pairs[swapped] = pairs[swapped][:, ::-1]
    # The root's children take their own children with them.
    pairs[swapped[:, 0], 1:] = pairs[swapped[:, 0], :0:-1]
    return verify(step, drafts, "rejection", lossy=True)


def cut_before_an_unlikely_token(step):
    drafts = sample_tree(step, CHAIN, None, replacement=True)
    drafts.tokens[draft_chances(step, drafts) < 0.29] = -1
    return verify(step, drafts, "rejection")


def sampled_tree_reranked(step):
    drafts = sample_tree(step, TREE, None, replacement=False)
    chances = draft_chances(step, drafts)
    chances[:, 2:] *= chances[:, drafts.parents[2:] - 1]
    # Rounded so that equal products tie, and the shallower node wins.
    with np.errstate(divide="ignore"):
        scores = np.log(chances.round(9)).astype(np.float32)
    parents = np.tile(drafts.parents, (len(scores), 1))
    tree = sk.rerank(drafts.tokens, parents, scores, 3, root_positions=step.positions - 1)
    return verify(step, Drafts(tree.tokens, tree.parents, drafts.drawn), "rejection", lossy=True)


def token_rule(step, *, shared=(DRAFT, DRAFT), final_from_p=False):
    """Our acceptance test, between a drafter and a final draw that can share or misuse noise."""
    noise = step.rng.random((3, len(step.seeds), CHAIN.depth + 1), np.float32)
    noise[shared[1]] = noise[shared[0]]
    tokens, p, q = draft_chain(step, noise[DRAFT, :, :-1])
    drafts = Drafts(tokens, None, "sampled")
    emitted = verify(step, drafts, "rejection", uniforms=noise[TEST, :, :-1])
    accepted = (emitted >= 0).sum(axis=1) - 1
    last = np.arange(len(tokens)), accepted
    weights = p[last] if final_from_p else np.maximum(p[last] - q[last], 0)
    return emit(tokens, accepted, inverse_cdf(weights, noise[FINAL][last]))


def scheduled(peeks):
    scheduler = Scheduler(1, [20, 24, 29, 32], None, peeks=peeks)

    def sample(step):
        drafts = sample_tree(step, CHAIN, None, replacement=True)
        return verify(step, scheduler.cut(step, drafts), "rejection")

    return sample


RIGHT = STANDARD.target[0]


class Mistake(NamedTuple):
    """A biased sampler, and its exact laws in the standard language."""

    sampler: Callable
    first_token: Sequence[float]
    distance: float
    """The total variation over four tokens, if plain sampling follows the first `steps`."""
    steps: int = 1


MISTAKES = {
    "argmax chain tested against the soft q": Mistake(
        KernelSampler("rejection", drafts="top_k", lossy=True),
        [0.6, 0.2, 0.2],
        0.21,
    ),
    "top-2 children tested as if drawn": Mistake(
        top_two_called_distinct_draws,
        [0.4667, 0.3333, 0.2],
        0.155714,
    ),
    "distinct siblings tested as independent": Mistake(
        distinct_siblings_called_independent,
        [0.4, 0.5, 0.1],
        0.1,
    ),
    "sampled siblings sorted": Mistake(siblings_sorted, [0.5, 0.3321, 0.1679], 0.12675),
    "chain cut before an unlikely token": Mistake(
        cut_before_an_unlikely_token, [0.4, 0.48, 0.12], 0.1323
    ),
    "sampled tree reranked": Mistake(sampled_tree_reranked, RIGHT, 0.044617),
    "budget from this step's confidences": Mistake(scheduled(peeks=True), RIGHT, 0.009),
    "draft and test share a uniform": Mistake(
        partial(token_rule, shared=(DRAFT, TEST)),
        [0.575, 0.425, 0],
        0.17623,
    ),
    "draft and final token share a uniform": Mistake(
        partial(token_rule, shared=(DRAFT, FINAL)),
        [0.4, 0.5, 0.1],
        0.103,
    ),
    "test and final token share a uniform": Mistake(
        partial(token_rule, shared=(TEST, FINAL)),
        [0.475, 0.425, 0.1],
        0.02575,
    ),
    "final token from p": Mistake(
        partial(token_rule, final_from_p=True), [0.4, 0.46, 0.14], 0.1292
    ),
    "block rule stops at the first failure": Mistake(
        partial(block_rule, stops_early=True),
        [0.575, 0.425, 0],
        0.189545,
    ),
    "block residual lacks its weight": Mistake(
        partial(block_rule, unweighted=True), RIGHT, 0.00075
    ),
    "block noise keyed by position": Mistake(
        partial(block_rule, depth=2, keyed_by_position=True),
        RIGHT,
        0.0105,
        steps=2,
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_the_default_audit_catches(name):
    report = sk.audit(MISTAKES[name].sampler)
    assert not report.passed
    assert report.p_value < 1e-100, "it is caught, but another seed might miss it"


@pytest.mark.parametrize("name", MISTAKES)
def test_the_planted_mistake_has_its_known_law(name):
    mistaken, first_token, distance, steps = MISTAKES[name]
    size, law = 300_000, joint_law(STANDARD, sk.Sampling(), 4)
    steps_taken = np.zeros(size, int)

    def sampler(step):
        requests = step.seeds % size
        steps_taken[requests] += 1
        return mistaken(step) if steps_taken[requests[0]] <= steps else plain_sampling(step)

    rng = np.random.default_rng(0)
    sequences = decode(sampler, STANDARD, sk.Sampling(), size=size, length=4, rng=rng).sequences
    seen = count_sequences(sequences, law) / size
    assert seen.sum(axis=(1, 2, 3)) == pytest.approx(first_token, abs=0.004)
    # Noise alone puts a sample of this size about 0.005 from its law.
    assert distance - 0.003 < abs(seen - law).sum() / 2 < distance + 0.007


@pytest.mark.parametrize(
    "sampler",
    [token_rule, block_rule, partial(block_rule, depth=2), scheduled(peeks=False)],
    ids=["token rule", "block rule", "short block rule", "budget from an earlier step"],
)
def test_the_same_samplers_pass_without_their_mistakes(sampler):
    report = sk.audit(sampler)
    assert report.passed, str(report)


@pytest.mark.parametrize("rule", ["rejection", "match"])
def test_the_audit_passes_with_the_scheduler_on(rule):
    report, uncut = (sk.audit(rule, scheduled=on, size=50_000) for on in (True, False))
    assert report.passed, str(report)
    assert 0 < report.findings["standard"].accepted < uncut.findings["standard"].accepted - 0.1
