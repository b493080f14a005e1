"""Learns what steps cost from those that really run."""

import math
import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from spec_kernels._arrays import HostArray

# A size of step that has not run within so many steps is unknown again, and so is tried anew.
_REMEMBERED_STEPS = 128
# A size's time is the least of its latest few, since noise only ever adds time. The first run of
# a size also sets up its buffers, so one run alone counts for nothing.
_LEAST_RUNS, _LATEST_RUNS = 2, 4
# If a size's time moves by this factor, the machine or the context is not what it was.
_CHANGE = 1.5
# What doubling a step's rows is hoped to add to its time, until that has been seen.
_HOPED_GROWTH = 0.1
# What it is taken to add, where no time may be measured.
_USUAL_GROWTH = 0.15

WeightBytes: TypeAlias = Callable[[Any], Any]


class _Run(NamedTuple):
    size: int
    rows: int
    seconds: float


def _find_size(rows: int) -> int:
    """Steps count as one size if their rows are within about a fifth of each other."""
    return round(4 * math.log2(rows))


class StepCosts:
    """The times of recent steps, for batches of about one size.

    A step's rows are its roots and its drafts. Each level of a tree counts as one draft.

    Args:
        draft_share: What one pass of the drafter is taken to cost until it has been timed, as a
            share of a plain step.
        weight_bytes: What a step of so many rows reads. In a mixture of experts, each draft adds
            the experts that it newly wakes.
    """

    def __init__(self, draft_share: float, weight_bytes: WeightBytes = np.ones_like) -> None:
        self._draft_share, self._weight_bytes = draft_share, weight_bytes
        self._runs: deque[_Run] = deque(maxlen=_REMEMBERED_STEPS)
        self._levels: deque[tuple[int, float]] = deque(maxlen=_LATEST_RUNS)
        """When the drafter last ran, and its seconds for a level."""
        self._steps = 0
        self._lock = threading.Lock()
        self._known: dict[int, _Run] = {}

    def _find_known(self) -> dict[int, _Run]:
        latest: dict[int, list[_Run]] = {}
        for run in reversed(self._runs):
            if len(own := latest.setdefault(run.size, [])) < _LATEST_RUNS:
                own.append(run)
        enough = (own for own in latest.values() if len(own) >= _LEAST_RUNS)
        return {own[0].size: min(own, key=lambda run: run.seconds) for own in enough}

    def record(self, rows: int, levels: int, seconds: float, drafting_seconds: float) -> None:
        """`seconds` leaves out the drafter's time, in which it made `levels` levels."""
        with self._lock:
            self._add(_Run(_find_size(rows), rows, seconds), levels, drafting_seconds)

    def _add(self, run: _Run, levels: int, drafting_seconds: float) -> None:
        self._steps += 1
        if levels:
            self._levels.append((self._steps, drafting_seconds / levels))
        self._runs.append(run)
        before, self._known = self._known.get(run.size), self._find_known()
        now = self._known.get(run.size)
        if before and now and not 1 / _CHANGE < now.seconds / before.seconds < _CHANGE:
            kept = [own for own in self._runs if own.size == run.size]
            self._runs = deque(kept, maxlen=_REMEMBERED_STEPS)
            self._known = {run.size: now}
            self._levels.clear()

    def _find_waking(self, rows: HostArray, known: float) -> HostArray:
        """Returns what steps of these rows read beyond one of `known`, as a share of that."""
        growth: HostArray = self._weight_bytes(rows) / max(1, self._weight_bytes(known)) - 1
        return growth.clip(0)

    def estimate(self, batch: int, drafts: int) -> tuple[HostArray, float] | None:
        """Returns the scheduler's costs of 0 to `drafts` drafts, and of a level.

        There are none until a plain step has been timed. A step may have twice the rows of the
        largest that has been, so a wrong hope costs little.
        """
        with self._lock:
            runs, now = sorted(self._known.values()), self._steps
            levels = [own for step, own in self._levels if now - step < _REMEMBERED_STEPS]
        if not runs or runs[0].size > _find_size(batch) + 1:
            return None
        rows = np.array([run.rows for run in runs], np.float64)
        # More rows take no less time, and no more than in proportion.
        seconds = np.minimum.accumulate([run.seconds for run in reversed(runs)])[::-1]
        seconds = np.minimum.accumulate(seconds / rows) * rows
        slope = _HOPED_GROWTH * seconds[0] / rows[-1]
        if len(runs) > 1:
            middle = (len(runs) - 1) // 2
            slope = max(slope, (seconds[-1] - seconds[middle]) / (rows[-1] - rows[middle]))
        wanted = np.arange(batch, batch + drafts + 1)
        beyond = slope * (wanted - rows[-1]), seconds[-1] * self._find_waking(wanted, rows[-1])
        costs = np.interp(wanted, rows, seconds) + np.maximum(*beyond)
        costs[wanted > 2 * max(rows[-1], batch)] = np.inf

        level = min(levels) if len(levels) >= _LEAST_RUNS else self._draft_share * costs[0]
        return costs.astype(np.float32), float(level)


class AssumedCosts(StepCosts):
    """Learns nothing, so that the same steps are chosen in every run."""

    def record(self, rows: int, levels: int, seconds: float, drafting_seconds: float) -> None:
        pass

    def estimate(self, batch: int, drafts: int) -> tuple[HostArray, float]:
        more = np.arange(drafts + 1)
        costs = 1 + _USUAL_GROWTH * more / math.sqrt(batch) + self._find_waking(batch + more, batch)
        return costs.astype(np.float32), self._draft_share


_learnt: weakref.WeakKeyDictionary[Any, dict[object, StepCosts]] = weakref.WeakKeyDictionary()


def find_costs(
    model: Any, setting: object, draft_share: float, weight_bytes: WeightBytes
) -> StepCosts:
    """Returns what earlier calls have learnt of this model, where all else was as `setting`."""
    known = _learnt.setdefault(model, {})
    if setting not in known:
        known[setting] = StepCosts(draft_share, weight_bytes)
    return known[setting]
