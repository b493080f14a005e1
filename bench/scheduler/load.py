"""The scheduler under load, beside plain decoding and every fixed depth.

The passes are real: a target and a 4-bit drafter of a Llama's shape, with random weights. Whether a
draft is accepted is drawn, at a rate that is high for half the sequences and low for the others.
The policies take turns step by step, and each is charged all of its own time. A policy that is far
behind gets fewer turns, which leaves the time to the close races.
"""

import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np

import spec_kernels as sk
from bench.model_pass import ModelPass, Sizes
from bench.tables import Row, Table, number, ratio
from bench.timing import time_once

# SmolLM2-360M's shape, and a drafter of two such layers on a small vocabulary.
TARGET = Sizes(32, 960, 2560, 15, 5, 64, 49152)
DRAFTER = Sizes(2, 960, 2560, 15, 5, 64, 16384)
CONTEXT, MAX_BATCH, MAX_DEPTH = 256, 64, 7
BATCHES, DEPTHS = (1, 2, 4, 8, 16, 32, 64), (0, 1, 2, 3, 4, 7)
EASY, HARD = 0.9, 0.3
# Sequences leave after so many tokens, and new ones with no record take their places.
LENGTH = 128
_SKIPPED_STEPS, _FAR_BEHIND = 10, 0.8

Array: TypeAlias = Any


class Models:
    def __init__(self, format: str) -> None:
        limits = {"max_batch": MAX_BATCH, "max_context": CONTEXT}
        self._target = ModelPass(TARGET, format, **limits)
        self._drafter = ModelPass(DRAFTER, "int4", **limits)

    def step(self, depths: Array) -> None:
        for level in range(depths.max()):
            self._drafter([0] * int((depths > level).sum()), CONTEXT)
        self._target(depths.tolist(), CONTEXT)

    def measure(self) -> sk.CostProfile:
        def clock(model: ModelPass, batch: int, depth: int) -> float:
            return time_once(partial(model, [depth] * batch, CONTEXT))

        return sk.CostProfile.measure(
            lambda batch, depth, _: clock(self._target, batch, depth),
            lambda batch, _: clock(self._drafter, batch, 0),
            batch=MAX_BATCH,
            depth=MAX_DEPTH,
            contexts=[CONTEXT],
            rounds=3,
        )


class Policy(Protocol):
    def choose(self, batch: int) -> Array: ...
    def observe(self, depths: Array, counts: Array, is_new: Array) -> None: ...


@dataclass
class Fixed:
    depth: int

    def choose(self, batch: int) -> Array:
        return np.full(batch, self.depth)

    def observe(self, depths: Array, counts: Array, is_new: Array) -> None:
        pass


class Scheduled:
    """Knows of each sequence only its record."""

    def __init__(self, profile: sk.CostProfile) -> None:
        self._profile, self._record = profile, np.zeros((MAX_BATCH, 2), np.float32)
        self._confidences = np.zeros((MAX_BATCH, MAX_DEPTH), np.float32)
        nothing = np.zeros(MAX_BATCH, int)
        self.observe(nothing, nothing, nothing == 0)

    def choose(self, batch: int) -> Array:
        costs = self._profile.step_cost(batch, MAX_DEPTH, CONTEXT)
        drafting = self._profile.draft_cost(batch, CONTEXT)
        return sk.schedule(self._confidences[:batch], costs, draft_cost=drafting).depths

    def observe(self, depths: Array, counts: Array, is_new: Array) -> None:
        record = self._record[: len(depths)]
        record[is_new] = 0
        self._confidences[: len(depths)] = sk.record_confidence(
            record, depths, np.where(is_new, 0, counts), depth=MAX_DEPTH, prior=0.75
        )


@dataclass
class Tally:
    """Counts the tokens that steps are expected to emit, which leaves luck out of the ratios."""

    tokens: float = 0
    seconds: float = 0
    steps: int = 0
    drafts: int = 0

    @property
    def rate(self) -> float:
        return self.tokens / self.seconds if self.steps else 0


class Server:
    def __init__(self, models: Models, policy: Policy) -> None:
        self._models, self._policy = models, policy
        self._random = np.random.default_rng(0)
        self._is_easy = np.arange(MAX_BATCH) % 2 == 0
        self._lengths = self._random.integers(LENGTH, size=MAX_BATCH)

    def _accept(self, depths: Array) -> float:
        """Returns the expected tokens."""
        lengths, is_easy = self._lengths[: len(depths)], self._is_easy[: len(depths)]
        rates = np.where(is_easy, EASY, HARD)
        counts = np.minimum(self._random.geometric(1 - rates), depths + 1)
        lengths += counts
        is_new = lengths >= LENGTH
        lengths[is_new] = 0
        is_easy ^= is_new
        self._policy.observe(depths, counts, is_new)
        return float(((1 - rates ** (depths + 1)) / (1 - rates)).sum())

    def step(self, batch: int, tally: Tally) -> None:
        """Times one step in several, so that a short run still sees sequences come and go."""
        for _ in range(_SKIPPED_STEPS):
            self._accept(self._policy.choose(batch))
        start = time.perf_counter()
        self._models.step(depths := self._policy.choose(batch))
        tally.tokens += self._accept(depths)
        tally.seconds += time.perf_counter() - start
        tally.steps += 1
        tally.drafts += int(depths.sum())


def race(servers: Sequence[Server], batch: int, seconds: float) -> list[Tally]:
    """The first server is plain decoding and the last the scheduler, which always stay in."""
    tallies = [Tally() for _ in servers]

    def find_progress(index: int) -> float:
        is_behind = tallies[index].rate < _FAR_BEHIND * max(tally.rate for tally in tallies)
        share = 0.25 if is_behind and 0 < index < len(servers) - 1 else 1
        return tallies[index].seconds / share

    while find_progress(index := min(range(len(servers)), key=find_progress)) < seconds:
        servers[index].step(batch, tallies[index])
    return tallies


def _describe(name: str, races: Sequence[list[Tally]], batches: Sequence[int]) -> Row:
    """Each of the batch sizes lasts equally long."""
    *fixed, scheduled = np.mean([[tally.rate for tally in own] for own in races], axis=0)
    depth = np.mean([own[-1].drafts / own[-1].steps for own in races] / np.array(batches))
    return {
        "Batch": name,
        "Plain (tokens/s)": number(fixed[0]),
        **{
            f"Depth {n}": ratio(rate / fixed[0]) for n, rate in zip(DEPTHS, fixed, strict=True) if n
        },
        "Scheduler": ratio(scheduled / fixed[0]),
        "Scheduler over the best depth": ratio(scheduled / max(fixed)),
        "Its mean depth": number(depth, 2),
    }


def measure(options: Namespace) -> Iterator[Table]:
    models = Models(options.weights)
    for depth in range(MAX_DEPTH + 1):
        models.step(np.array([depth]))
    profile = models.measure()

    def run(name: str, batches: Sequence[int], seconds: float) -> Row:
        policies: list[Policy] = [*map(Fixed, DEPTHS), Scheduled(profile)]
        servers = [Server(models, policy) for policy in policies]
        return _describe(name, [race(servers, batch, seconds) for batch in batches], batches)

    rows = [run(str(batch), [batch], options.seconds) for batch in BATCHES]
    rows.append(run("1 to 64 to 1", [*BATCHES, *BATCHES[-2::-1]], options.seconds / 6))
    caption = (
        "Throughput over plain decoding's, for a target of SmolLM2-360M's shape in "
        f"{options.weights}. Half of the sequences accept {EASY:.0%} of their drafts, and the "
        f"others {HARD:.0%}."
    )
    yield Table("scheduler", caption, rows)
