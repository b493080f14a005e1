"""What a step costs, measured once and kept."""

import functools
import json
import math
import os
import platform
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from spec_kernels._arrays import HostArray
from spec_kernels._jit.cache import cache_folder, compiler_digest, digest
from spec_kernels._support.files import parse_json, store_file
from spec_kernels._support.limits import MAX_DRAFTS, MAX_INT32, check_float, check_integer

_FORMAT, _VERSION = "spec-kernels cost profile", 1
# A step that takes this many times a plain one is bound by compute, so its curve is now a line.
_LINEAR_FROM = 2.0
_Cost = TypeVar("_Cost", float, HostArray)
_FLOAT32 = np.finfo(np.float32)

_in_this_process: dict[str, "CostProfile"] = {}
"""The profiles that the cache could not take."""


@dataclass(frozen=True)
class CostCurve:
    """The seconds that one batch size takes at one context length."""

    batch: int
    context: int
    steps: Sequence[float]
    """A step with 0, 1, 2, ... drafts for every sequence, without the drafter's passes."""
    draft_pass: float = 0.0
    """One pass of the drafter."""

    def __post_init__(self) -> None:
        steps = tuple(check_float("a time in 'steps'", t, positive=True) for t in self.steps)
        if len(steps) < 2:
            raise ValueError(f"'steps' needs the times of depths 0 and 1, but it is {list(steps)}")
        if (draft_pass := check_float("'draft_pass'", self.draft_pass, positive=False)) < 0:
            raise ValueError(f"'draft_pass' must be 0 or more, not {draft_pass}")
        batch = check_integer("'batch'", self.batch, 1, MAX_INT32)
        context = check_integer("'context'", self.context, 0, MAX_INT32)
        vars(self).update(batch=batch, context=context, steps=steps, draft_pass=draft_pass)

    def at(self, depths: HostArray) -> HostArray:
        """Depths may be fractions, and pass the last that was measured."""
        # A dip is noise, which the scheduler would take for a bargain.
        steps = np.maximum.accumulate(self.steps)
        last, middle = len(steps) - 1, (len(steps) - 1) // 2
        slope = (steps[last] - steps[middle]) / (last - middle)
        costs: HostArray = np.interp(depths, range(last + 1), steps) + slope * np.maximum(
            depths - last, 0
        )
        return costs


def _interpolate(x: float, known: Sequence[int], value: Callable[[int], _Cost]) -> _Cost:
    """Is constant below the first of `known`, and goes on rising past the last."""
    if x <= known[0] or len(known) == 1:
        return value(known[0])
    index = min(int(np.searchsorted(known, x)), len(known) - 1)
    low, high = known[index - 1 : index + 1]
    start, end = value(low), value(high)
    line = start + (end - start) * ((x - low) / (high - low))
    cost: _Cost = line if x <= high else np.maximum(line, end)
    return cost


def _read_sizes(name: str, sizes: Iterable[int], least: int) -> list[int]:
    if not isinstance(sizes, Iterable):
        raise TypeError(f"{name} must be a list of integers, not {sizes!r}")
    return sorted({check_integer(f"each of {name}", size, least) for size in sizes})


def _describe_machine() -> str:
    with suppress(OSError):
        if found := re.search(
            r"cpu family.*\nmodel.*\nmodel name.*", Path("/proc/cpuinfo").read_text()
        ):
            return found[0]
    return platform.machine()


class CostProfile:
    """A `CostCurve` for each of some batch sizes and context lengths, which it interpolates."""

    def __init__(self, curves: Iterable[CostCurve]) -> None:
        self.curves = tuple(curves)
        self._grid = {(curve.batch, curve.context): curve for curve in self.curves}
        self._batches = sorted({curve.batch for curve in self.curves})
        self._contexts = sorted({curve.context for curve in self.curves})
        if not 0 < len(self.curves) == len(self._grid) == len(self._batches) * len(self._contexts):
            raise ValueError(
                f"a profile needs one curve for each of its batch sizes {self._batches} at each "
                f"of its contexts {self._contexts}, but it has {len(self.curves)}"
            )

    def _look_up(self, batch: int, context: float, read: Callable[[CostCurve], _Cost]) -> _Cost:
        if check_float("context", context, positive=False) < 0:
            raise ValueError(f"context must be 0 or more, not {context}")

        def at_context(size: int) -> _Cost:
            return _interpolate(context, self._contexts, lambda n: read(self._grid[size, n]))

        return _interpolate(batch, self._batches, at_context)

    def _split_draft_pass(self, batch: int, context: float) -> tuple[float, float]:
        """Returns what a drafter's pass costs in itself, and for each sequence that takes part."""
        least = min(batch, self._batches[0])
        whole, small = (self._look_up(n, context, lambda c: c.draft_pass) for n in (batch, least))
        each = min(max(whole - small, 0) / max(batch - least, 1), whole / max(batch, 1))
        return float(max(whole - each * batch, 0)), float(each)

    def step_cost(
        self, batch: int, depth: int, context: float, *, padded_to: Iterable[int] = ()
    ) -> HostArray:
        """Returns `schedule`'s argument, [batch * depth + 1] float32, for a mean `context`.

        `padded_to` lists the row counts that a host has captured graphs for. A step then costs
        what the next of them does, and one with more rows than any is ruled out.
        """
        batch = check_integer("batch", batch, 0)
        drafts = np.arange(batch * check_integer("depth", depth, 0, MAX_DRAFTS) + 1)
        paid, fits = drafts, True
        if len(sizes := np.array(_read_sizes("padded_to", padded_to, 1))):
            paid = sizes[np.searchsorted(sizes[:-1], batch + drafts)] - batch
            fits = paid >= drafts
        # Past the last batch that was measured, more sequences cost what as many drafts do.
        known = max(1, min(batch, self._batches[-1]))
        depths = np.maximum((batch + paid) / known - 1, 0)
        passes = self._look_up(known, context, lambda curve: curve.at(depths))
        costs = passes + drafts * self._split_draft_pass(batch, context)[1]
        # An infinity would rule a step out, and a 0 is no time.
        costs = np.clip(costs, _FLOAT32.tiny, _FLOAT32.max)
        return np.where(fits, costs, np.inf).astype(np.float32)

    def draft_cost(self, batch: int, context: float) -> float:
        """Returns `schedule`'s argument: the part of drafting that `step_cost` leaves out."""
        cost, _ = self._split_draft_pass(check_integer("batch", batch, 0), context)
        return min(cost, float(_FLOAT32.max))

    @classmethod
    def measure(
        cls,
        time_step: Callable[[int, int, int], float],
        time_draft: Callable[[int, int], float] | None = None,
        *,
        batch: int,
        depth: int,
        contexts: Iterable[int],
        rounds: int = 2,
    ) -> "CostProfile":
        """Times the powers of two below `batch`, and `batch`. Each point keeps its least time.

        It stops at the depth where a step costs twice a plain one, and goes on in a straight line.
        For stairs beyond that depth, build the `CostCurve`s yourself.

        Args:
            time_step: Gets a batch size, a depth and a context length, and returns the seconds of
                one such step, without the drafter's passes. The first call at a point may compile.
            time_draft: Gets a batch size and a context length, and times one pass of the drafter.
        """
        batch, rounds = check_integer("batch", batch, 1), check_integer("rounds", rounds, 2)
        depth = check_integer("depth", depth, 1, MAX_DRAFTS)
        sizes = [*(1 << power for power in range((batch - 1).bit_length())), batch]
        grid = [
            (size, context) for context in _read_sizes("contexts", contexts, 0) for size in sizes
        ]
        steps: dict[tuple[int, int], list[float]] = {point: [] for point in grid}
        drafts = dict.fromkeys(grid, math.inf if time_draft else 0.0)

        def clock(size: int, level: int, context: int) -> float:
            return check_float("time_step's result", time_step(size, level, context), positive=True)

        # Rounds take turns, so that a slow moment spoils no point for good.
        for _ in range(rounds):
            for (size, context), times in steps.items():
                for level in range(depth + 1):
                    if level == len(times):
                        if level > 1 and times[-1] >= _LINEAR_FROM * times[0]:
                            break
                        times.append(clock(size, level, context))
                    times[level] = min(times[level], clock(size, level, context))
                if time_draft:
                    drafts[size, context] = min(drafts[size, context], time_draft(size, context))
        return cls(CostCurve(*point, steps[point], drafts[point]) for point in grid)

    def save(self, path: str | os.PathLike[str]) -> None:
        curves = [asdict(curve) for curve in self.curves]
        text = json.dumps({"format": _FORMAT, "version": _VERSION, "curves": curves}, indent=1)
        store_file(text.encode() + b"\n", Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "CostProfile":
        """Raises a ValueError that names the fault, if the file is no profile that it can read."""
        try:
            return cls(_read_curves(parse_json(Path(path).read_bytes())))
        except (TypeError, ValueError) as error:
            raise ValueError(f"cannot read the cost profile {os.fspath(path)}: {error}") from None

    @classmethod
    def cached(cls, description: object, measure: Callable[[], "CostProfile"]) -> "CostProfile":
        """Returns what `measure` gave the first time, for this description on this machine.

        `description` is JSON data that names all else that the times depend on: the models, the
        device, the threads, and the range that was measured.
        """
        name = digest(json.dumps(description, sort_keys=True), *_identify_machine())
        file = Path("profiles", f"{name}.json")
        with suppress(OSError, ValueError):
            return cls.load(cache_folder() / file)
        if name in _in_this_process:
            return _in_this_process[name]
        profile = measure()
        try:
            profile.save(cache_folder() / file)
        except OSError as error:
            warnings.warn(f"cannot cache the cost profile ({error})", stacklevel=2)
            _in_this_process[name] = profile
        return profile


@functools.cache
def _identify_machine() -> tuple[str, ...]:
    cores = str(len(os.sched_getaffinity(0)))
    return _describe_machine(), cores, os.environ.get("SPEC_CPU_TARGET", ""), compiler_digest()


def _read_curves(data: Any) -> list[CostCurve]:
    if not isinstance(data, dict) or data.get("format") != _FORMAT:
        raise ValueError(f"its 'format' is not {_FORMAT!r}")
    if check_integer("'version'", data.get("version"), 1) > _VERSION:
        raise ValueError(f"it has version {data['version']}, and this release reads {_VERSION}")
    if not isinstance(curves := data.get("curves"), list):
        raise ValueError("it has no list of 'curves'")
    return [CostCurve(**curve) for curve in curves]
