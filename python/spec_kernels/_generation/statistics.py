"""What a generation did, and what that cost."""

import functools
import time
from dataclasses import dataclass, field

from spec_kernels._jit.cache import LOADING_SECONDS
from spec_kernels._models import PassCost

PHASES = ("setup", "prompt", "schedule", "draft", "verify", "accept", "wait", "host", "stream")
_PROBE_BYTES = 1 << 29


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
        return self.tokens / self.decoding_seconds if self.tokens else 0.0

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
            f"drafts:     {self.accepted} accepted, {self.wasted_tokens} wasted\n"
            f"acceptance: {rates}\n"
            f"FLOPs:      {self.relative_flops:.2f} times plain decoding's\n"
            f"seconds:    {times}"
        )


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

    def count_pass(self, cost: PassCost, rows: int, seen: int, cached: int) -> None:
        """The rows see `seen` tokens in all, and their sequences hold `cached`."""
        self.stats.flops += cost.flops_per_row * rows + cost.attention_flops_per_token * seen
        self.stats.bytes_read += round(cost.weight_bytes(rows)) + cost.kv_bytes_per_token * cached

    def count_step(
        self, cost: PassCost, length: int, depth: int, drafted: int, accepted: int, emitted: int
    ) -> None:
        """Counts a sequence that had `length` tokens."""
        stats = self.stats
        stats.steps += 1
        stats.tokens += emitted
        stats.drafted += drafted
        stats.accepted += accepted
        seen = emitted * length + emitted * (emitted - 1) // 2
        stats.plain_flops += cost.flops_per_row * emitted + cost.attention_flops_per_token * seen
        for position in range(depth):
            if position == len(stats.drafted_by_position):
                stats.drafted_by_position.append(0)
                stats.accepted_by_position.append(0)
            stats.drafted_by_position[position] += 1
            stats.accepted_by_position[position] += position < accepted
