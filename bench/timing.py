"""Times several things against each other on a noisy machine."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias, TypeVar

Run: TypeAlias = Callable[[], object]
Key = TypeVar("Key")
Value = TypeVar("Value")

MIN_ROUNDS = 3
# Quick calls are timed several at once, and slow ones in fewer rounds.
_TURN_SECONDS, _CONTEST_SECONDS = 0.004, 1.5


def time_once(run: Run) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def interleave(runs: Mapping[Key, Run], rounds: int, is_warm: bool = False) -> dict[Key, float]:
    """Returns the median seconds of each run. They take turns, so drift affects all alike."""
    samples: dict[Key, list[float]] = {name: [] for name in runs}
    for _ in range(rounds + (not is_warm)):
        for name, run in runs.items():
            samples[name].append(time_once(run))
    return {name: statistics.median(times[-rounds:]) for name, times in samples.items()}


def repeat(call: Run, count: int) -> Run:
    def run() -> None:
        for _ in range(count):
            call()

    return run


def take_turns(calls: Sequence[Callable[[], Value]]) -> Callable[[], Value]:
    """Goes round the calls, so that each one's data has left the cache when its turn comes."""
    turns = itertools.cycle(calls)
    return lambda: next(turns)()


def _time_warm(call: Run) -> float:
    """A quick call's first time is mostly that of waking threads and filling caches."""
    first = time_once(call)
    return min(time_once(call) for _ in range(MIN_ROUNDS)) if first < _TURN_SECONDS else first


def time_calls(calls: Mapping[Key, Run], max_rounds: int) -> dict[Key, float]:
    """Returns the median seconds of one call of each. They must have been called before."""
    trial = {name: _time_warm(call) for name, call in calls.items()}
    counts = {name: math.ceil(_TURN_SECONDS / seconds) for name, seconds in trial.items()}
    affordable = _CONTEST_SECONDS / sum(trial[name] * counts[name] for name in calls)
    turns = {name: repeat(call, counts[name]) for name, call in calls.items()}
    seconds = interleave(turns, min(max_rounds, max(MIN_ROUNDS, int(affordable))), is_warm=True)
    return {name: seconds[name] / counts[name] for name in calls}
