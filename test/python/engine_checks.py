"""What the comparisons with FlashInfer, SGLang and vLLM share: laws, and tests of them."""

import inspect
import itertools
from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
from scipy import stats

from harness.peers.cuda import NVCC

needs_nvcc = pytest.mark.skipif(NVCC is None, reason="the peer's kernel needs nvcc")

SIGNIFICANCE = 1e-4
WIDE = 8200
"""A vocabulary that ends just past a tile of every peer's kernels."""

# A chain of two drafts. At each position, the residual max(p - q, 0) is far from p.
P = torch.tensor([[0.40, 0.30, 0.20, 0.10], [0.10, 0.15, 0.25, 0.50], [0.60, 0.25, 0.15, 0.00]])
Q = torch.tensor([[0.10, 0.20, 0.30, 0.40], [0.35, 0.05, 0.40, 0.20]])
DEPTH, NARROW = Q.shape


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def one_hot(tokens, vocabulary=WIDE):
    return torch.nn.functional.one_hot(torch.as_tensor(tokens), vocabulary).float()


def draw(laws, size, seed=1):
    """Returns [size, rows] tokens."""
    return torch.multinomial(laws, size, replacement=True, generator=seeded(seed)).T.contiguous()


def with_wrong_temperature(laws):
    """The planted bug: a temperature of 0.5, where 1 was asked for."""
    return (laws.log() / 0.5).softmax(-1)


def chains(q):
    """Yields each chain of drafts that `q` can give, with its probability."""
    for drafts in itertools.product(range(q.shape[1]), repeat=len(q)):
        if weight := np.prod([q[i, token] for i, token in enumerate(drafts)]):
            yield drafts, weight


def rejection_outcomes(p, q):
    """Yields the drafts, the emitted tokens and their joint probability under the standard rule."""
    p, q = p.double().numpy(), q.double().numpy()
    for drafts, weight in chains(q):
        for i, draft in enumerate(drafts):
            passes = min(1, p[i, draft] / q[i, draft])
            residual = np.maximum(p[i] - q[i], 0)
            for token in np.flatnonzero(residual):
                share = residual[token] / residual.sum()
                yield drafts, (*drafts[:i], token), weight * (1 - passes) * share
            weight *= passes
        for token, share in enumerate(p[len(drafts)]):
            yield drafts, (*drafts, token), weight * share


def add_up(weighted_outcomes):
    law = defaultdict(float)
    for outcome, weight in weighted_outcomes:
        law[outcome] += weight
    return {outcome: weight for outcome, weight in law.items() if weight > 0}


def rejection_law(p, q):
    return add_up((tokens, weight) for _, tokens, weight in rejection_outcomes(p, q))


def unpadded(tokens):
    """Returns the rows as tuples, and checks that nothing follows the padding."""
    rows = tokens.tolist()
    kept = [tuple(itertools.takewhile(lambda token: token != -1, row)) for row in rows]
    assert all(set(row[len(own) :]) <= {-1} for row, own in zip(rows, kept, strict=True))
    return kept


def chi_square(outcomes, law):
    """Returns the p-value, with the rare outcomes pooled until each cell expects 10."""
    assert sum(law.values()) == pytest.approx(1)
    counts = Counter(outcomes)
    assert counts.keys() <= law.keys(), f"impossible outcomes: {counts.keys() - law.keys()}"
    cells = [np.zeros(2)]
    for outcome in sorted(law, key=law.get):
        if cells[-1][1] >= 10:
            cells.append(np.zeros(2))
        cells[-1] += counts[outcome], law[outcome] * len(outcomes)
    return stats.chisquare(*np.transpose(cells), sum_check=False).pvalue


def assert_follows(outcomes, law):
    p_value = chi_square(outcomes, law)
    assert p_value > SIGNIFICANCE, f"the law is rejected, with p = {p_value:.2g}"


def assert_caught(outcomes, law):
    p_value = chi_square(outcomes, law)
    assert p_value < SIGNIFICANCE, f"the bug went unnoticed, with p = {p_value:.2g}"


def assert_accepts_the_same_calls(ours, theirs, optional=()):
    """Ours has the peer's parameters, in order, then keyword-only ones with defaults. Only those in
    `optional` have a default that the peer's lack."""

    def describe(parameter):
        default = parameter.empty if parameter.name in optional else parameter.default
        return parameter.name, parameter.kind, default

    own, expected = (list(inspect.signature(f).parameters.values()) for f in (ours, theirs))
    assert [describe(p) for p in own[: len(expected)]] == [describe(p) for p in expected]
    for extra in own[len(expected) :]:
        assert extra.kind is extra.KEYWORD_ONLY
        assert extra.default is not extra.empty
