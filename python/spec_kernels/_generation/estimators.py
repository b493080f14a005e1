"""Estimates the chance that each draft is accepted, from earlier steps alone."""

import numpy as np

from spec_kernels._arrays import HostArray
from spec_kernels._generation.job import Texts
from spec_kernels._generation.sources import NgramSource
from spec_kernels._ops.confidence import calibrate, record_confidence, top_confidence
from spec_kernels._support.limits import CONFIDENCE_BINS

# Drafts accepted and tried. A model's int4 copy agrees with it on about five tokens in six.
# Without this start, two early misses would stop the drafts for most of an answer.
_OWN_COPY_RECORD = (5, 6)


class RecordEstimator:
    """Goes by each sequence's own record."""

    def __init__(self, batch: int, depth: int, drafts_itself: bool) -> None:
        start = _OWN_COPY_RECORD if drafts_itself else (0, 0)
        self._record, self._depth = np.full((batch, 2), start, np.float32), depth
        self.observe(*np.zeros((2, batch), np.int32))

    def observe(self, depths: HostArray, counts: HostArray) -> None:
        outcome = np.maximum(depths, 0), counts
        self.confidences = record_confidence(self._record, *outcome, depth=self._depth, prior=0.8)


class StreakEstimator:
    """Goes by how many tokens in a row the lookup has foreseen, and learns what that is worth.

    A lookup can be compared with the output whether or not it was verified, so this learns at
    depth 0 too.
    """

    def __init__(self, source: NgramSource, texts: Texts, depth: int) -> None:
        self._source, self._texts, self._slots = source, texts, np.arange(depth)
        self._table = np.zeros((CONFIDENCE_BINS, 2), np.float32)
        self._streaks = np.zeros(len(texts.lengths), np.int32)
        self._estimate()

    def _estimate(self) -> None:
        streaks = (self._streaks[:, None] + self._slots).astype(np.float32)
        # The rule of succession, after one miss, stands in for a drafter's top probability.
        self._logprobs = np.log((streaks + 1) / (streaks + 3))
        self.confidences = top_confidence(self._logprobs, self._table)

    def observe(self, depths: HostArray, counts: HostArray) -> None:
        found, texts = self._source.found, self._texts
        if found is None:
            return
        places = (texts.lengths - counts)[:, None] + self._slots
        emitted = np.take_along_axis(texts.tokens, places.clip(max=texts.tokens.shape[1] - 1), 1)
        is_known = (self._slots < counts[:, None]) & (found >= 0)
        known, right = is_known.sum(1), (is_known & (found == emitted)).cumprod(1).sum(1)
        calibrate(self._table, self._logprobs, known, right + 1)
        self._streaks = np.where((right == known) & (known > 0), self._streaks + counts, 0)
        self._estimate()
