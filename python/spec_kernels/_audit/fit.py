"""Pearson's test of sequences against their exact law, and the least bias that it sees."""

import math

import numpy as np

from spec_kernels._audit import chi_square
from spec_kernels._audit.arrays import Floats, Ints

# With smaller counts the far tail of the statistic is heavier than chi-square's.
MIN_EXPECTED = 25

_MAX_RARE_MASS = 0.05


def shorten_to_suit(law: Floats, size: int) -> Floats:
    """Drops last tokens from `law` until `size` sequences leave little of it to be pooled."""
    while law.ndim > 2 and law[size * law < MIN_EXPECTED].sum() > _MAX_RARE_MASS:
        law = law.sum(axis=-1)
    return law


def count_sequences(sequences: Ints, law: Floats) -> Ints:
    """Returns how often each sequence occurs, in the shape of `law`."""
    flat = np.ravel_multi_index(tuple(sequences.T), law.shape, mode="wrap")
    return np.bincount(flat, minlength=law.size).reshape(law.shape)


class FitTest:
    """A test of `size` sequences. Its cells are fixed by the law, before any is seen."""

    def __init__(self, law: Floats, size: int) -> None:
        self._size = size
        self._possible = law > 0
        expected = size * law[self._possible]
        self._cells = _pool_rare(expected)
        self._expected = np.bincount(self._cells, expected)
        self._freedom = len(self._expected) - 1

    def p_value(self, counts: Ints) -> float:
        """Returns the chance that a lossless sampler fits this badly."""
        if counts[~self._possible].any():
            return 0.0
        if self._freedom == 0:
            return 1.0
        seen = np.bincount(self._cells, counts[self._possible])
        # The last pool may be short of MIN_EXPECTED. The floor keeps it from raising false alarms.
        terms = (seen - self._expected) ** 2 / np.maximum(self._expected, MIN_EXPECTED)
        return chi_square.tail(float(terms.sum()), self._freedom)

    def detectable_bias(self, false_alarm: float, power: float) -> float:
        """Returns a total-variation distance at which every wrong law fails with `power`.

        By Cauchy-Schwarz, a distance d between the laws of the cells gives the statistic a
        noncentrality of at least (2 d size)^2 over the sum of its denominators. Mass that moves
        inside a pool goes unseen, so the mass of the pools is added.
        """
        pools = np.bincount(self._cells) > 1
        unseen = float(self._expected[pools].sum()) / self._size
        if self._freedom == 0:
            # All that can show is an impossible sequence, and one is enough.
            visible = -math.expm1(math.log1p(-power) / self._size)
        else:
            needed = chi_square.noncentrality_needed(self._freedom, false_alarm, power)
            denominators = np.maximum(self._expected, MIN_EXPECTED).sum()
            visible = math.sqrt(needed * denominators) / (2 * self._size)
        return min(1.0, visible + unseen)


def _pool_rare(expected: Floats) -> Ints:
    """Returns each sequence's cell. Rare ones pool with their neighbours, which share a prefix."""
    common = expected >= MIN_EXPECTED
    cells: Ints = common.cumsum() - 1
    pool, filled = np.count_nonzero(common), 0.0
    for sequence in np.flatnonzero(~common):
        if filled >= MIN_EXPECTED:
            pool, filled = pool + 1, 0.0
        cells[sequence] = pool
        filled += expected[sequence]
    return cells
