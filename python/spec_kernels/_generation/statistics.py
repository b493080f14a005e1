"""What a generation did, and what that cost."""

import functools
import time
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from spec_kernels._jit.cache import LOADING_SECONDS

PHASES = ("setup", "prompt", "schedule", "draft", "verify", "accept", "wait", "host", "stream")
ENGINES_PHASES = PHASES[1:]
_PROBE_BYTES = 1 << 29

_TOTALS = ("steps", "tokens", "drafted", "accepted", "passes", "flops", "plain_flops", "bytes_read")
_PROMPT_TOTALS = ("prompt_tokens", "cached_tokens", "prompt_pass_tokens")


@functools.cache
def _measure_bandwidth(device: str) -> float:
    import torch

    memory, best = torch.ones(_PROBE_BYTES // 4, device=device), float("inf")
    for _ in range(5):
        start = time.perf_counter()
        memory.sum().item()
        best = min(best, time.perf_counter() - start)
    return _PROBE_BYTES / best


@dataclass
class Statistics:
    """Totals over all sequences. A step is one pass of the target model over one sequence."""

    steps: int = 0
    tokens: int = 0
    drafted: int = 0
    accepted: int = 0
    passes: int = 0
    """Of the target model over the batch, after the prompts."""
    drafted_by_position: list[int] = field(default_factory=list)
    """Entry i counts the steps that had a draft at depth i + 1."""
    accepted_by_position: list[int] = field(default_factory=list)
    flops: int = 0
    """Counted from the models' shapes: the target after the prompts, and all of a draft model."""
    plain_flops: int = 0
    """What plain decoding takes for the same tokens."""
    bytes_read: int = 0
    """The weights, keys and values that those passes have to read. Experts are estimated."""
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(PHASES, 0.0))
    """Where the host's time went."""
    device: str = "cpu"
    prompt_tokens: int = 0
    cached_tokens: int = 0
    """So many of the prompts' tokens were found in the cache, and not computed."""
    prompt_pass_tokens: int = 0
    """So many of `tokens` came from a pass that also read a prompt, whose time is the prompt's."""

    @property
    def tokens_per_step(self) -> float:
        return self.tokens / self.steps if self.steps else 0.0

    @property
    def wasted_tokens(self) -> int:
        """Drafts that the target computed and that were not emitted."""
        return self.drafted - self.accepted

    @property
    def acceptance_by_position(self) -> list[float]:
        """Entry i is the share of the steps that drafted to depth i + 1 and got that far."""
        pairs = zip(self.accepted_by_position, self.drafted_by_position, strict=True)
        return [accepted / drafted for accepted, drafted in pairs]

    @property
    def relative_flops(self) -> float:
        """1 is plain decoding's."""
        return self.flops / self.plain_flops if self.plain_flops else 1.0

    @property
    def decoding_seconds(self) -> float:
        """Without the set-up, the target's prompts and the caller's streaming."""
        apart = ("setup", "prompt", "stream")
        return sum(seconds for phase, seconds in self.seconds.items() if phase not in apart)

    @property
    def tokens_per_second(self) -> float:
        if decoded := self.tokens - self.prompt_pass_tokens:
            return decoded / self.decoding_seconds
        return self.tokens / self.seconds["prompt"] if self.tokens else 0.0

    def bandwidth_utilisation(self, peak: float | None = None) -> float:
        """Returns the bytes read in a second of decoding, as a share of `peak`.

        By default that is the speed at which torch sums 512 MB on the device, measured once.
        """
        if not self.bytes_read:
            return 0.0
        return self.bytes_read / self.decoding_seconds / (peak or _measure_bandwidth(self.device))

    def __str__(self) -> str:
        rates = " ".join(f"{rate:.0%}" for rate in self.acceptance_by_position) or "no drafts"
        times = ", ".join(f"{phase} {s:.3f}" for phase, s in self.seconds.items() if s >= 0.0005)
        return (
            f"tokens:     {self.tokens}, at {self.tokens_per_step:.2f} a step "
            f"and {self.tokens_per_second:.1f} a second\n"
            f"prompt:     {self.prompt_tokens} tokens, {self.cached_tokens} of them cached\n"
            f"drafts:     {self.accepted} accepted, {self.wasted_tokens} wasted\n"
            f"acceptance: {rates}\n"
            f"FLOPs:      {self.relative_flops:.2f} times plain decoding's\n"
            f"seconds:    {times}"
        )


def add_totals(stats: Statistics, counted: dict[str, Any]) -> None:
    """`counted` is from `_native.Engine.statistics`."""
    for name in (*_TOTALS, *_PROMPT_TOTALS):
        setattr(stats, name, getattr(stats, name) + round(counted[name]))
    for name in "drafted_by_position", "accepted_by_position":
        setattr(
            stats,
            name,
            list(map(sum, zip_longest(getattr(stats, name), counted[name], fillvalue=0))),
        )
    for phase, seconds in zip(ENGINES_PHASES, counted["seconds"], strict=True):
        stats.seconds[phase] += seconds


class Meter:
    """Adds to a `Statistics`."""

    def __init__(self, stats: Statistics) -> None:
        self.stats = stats
        self._last, self._loading = time.perf_counter(), LOADING_SECONDS.get()

    def lap(self, phase: str) -> float:
        """Gives the time since the last lap to `phase`, and returns it. Compiling is set-up."""
        now, loading = time.perf_counter(), LOADING_SECONDS.get()
        setup = loading - self._loading
        elapsed, self._last, self._loading = now - self._last - setup, now, loading
        self.stats.seconds["setup"] += setup
        self.stats.seconds[phase] += elapsed
        return elapsed

    def add(self, counted: dict[str, Any]) -> None:
        """Takes an engine's totals. The laps have given all of its time to the host."""
        add_totals(self.stats, counted)
        self.stats.seconds["host"] -= min(sum(counted["seconds"]), self.stats.seconds["host"])
