"""Times single kernels on this machine's CPU. The planner adds them up to any model's pass."""

import copy
import itertools
import math
import os
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch

from spec_kernels import _native
from spec_kernels._arrays import DeviceKind
from spec_kernels._arrays.pages import allocate_words
from spec_kernels._ops.attention import tree_attention
from spec_kernels._ops.linear import linear
from spec_kernels._ops.pack import pack
from spec_kernels._support.limits import MAX_HEAD_SIZE, check_integer

PROFILE_VERSION = 1

_WIDTH = 4096
_LINEAR_ROWS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32, 48, 64, 128)
_ATTENTION_ROWS = (1, 2, 3, 5, 9)
_BATCH, _CONTEXT, _PAGE_SIZE, _KV_HEADS, _GROUP = 4, 1024, 16, 8, 4
# Timings come in runs, since a pass keeps memory and the threads busy from kernel to kernel.
_CALLS = 2

_Probe = Callable[[], object]


def _time(probe: _Probe) -> tuple[float, float]:
    """Returns a call's seconds inside its kernel, which is all that a pass pays, and outside."""
    # The first call wakes the threads.
    probe()
    start, before = time.perf_counter(), _native.kernel_seconds()
    for _ in range(_CALLS):
        probe()
    inside = _native.kernel_seconds() - before
    return inside / _CALLS, (time.perf_counter() - start - inside) / _CALLS


def _make_linear_probes(format: str, size: int) -> tuple[list[_Probe], int]:
    """Returns a probe for each number of rows, and the bytes that a call reads."""
    packed = pack(torch.randn(_WIDTH, _WIDTH, dtype=torch.bfloat16), format)
    weights = itertools.cycle([copy.deepcopy(packed) for _ in range(-(-size // packed.nbytes))])

    def probe(x: torch.Tensor) -> None:
        linear(x, next(weights))

    dtype = {"f32": torch.float32, "f16": torch.float16}.get(format, torch.bfloat16)
    inputs = [torch.randn(rows, _WIDTH, dtype=dtype) for rows in _LINEAR_ROWS]
    return [partial(probe, x) for x in inputs], packed.nbytes


def _make_attention_probes(head_size: int, size: int) -> list[_Probe]:
    page = torch.randn(_PAGE_SIZE, _KV_HEADS, head_size, dtype=torch.bfloat16)
    pages = _BATCH * math.ceil((_CONTEXT + max(_ATTENTION_ROWS)) / _PAGE_SIZE)

    def make_cache() -> torch.Tensor:
        words = torch.from_numpy(allocate_words((pages * page.nbytes // 4,)))
        return words.view(torch.bfloat16).view(pages, *page.shape).copy_(page)

    layers = math.ceil(size / (2 * pages * page.nbytes))
    caches = itertools.cycle([(make_cache(), make_cache()) for _ in range(layers)])
    table = torch.randperm(pages, dtype=torch.int32).view(_BATCH, -1)
    lens = torch.full((_BATCH,), _CONTEXT, dtype=torch.int32)

    def probe(q: torch.Tensor) -> None:
        keys, values = next(caches)
        tree_attention(q, keys, values, table, lens)

    shapes = [(_BATCH, rows, _KV_HEADS * _GROUP, head_size) for rows in _ATTENTION_ROWS]
    return [partial(probe, torch.randn(shape, dtype=torch.bfloat16)) for shape in shapes]


class Profiler:
    """Gathers timings a round at a time, so that drift in the machine reaches all points alike.

    Args:
        weights: The formats of `pack` to time.
        head_sizes: Those of attention. The planner takes the nearest to a model's.
        megabytes: What the probes cycle through, so that each call reads from memory.
    """

    def __init__(
        self,
        weights: Sequence[str] = ("bf16", "int8", "int4"),
        head_sizes: Sequence[int] = (64, 128),
        megabytes: int = 1024,
    ) -> None:
        size = (check_integer("megabytes", megabytes, 1) << 20) // (len(weights) + len(head_sizes))
        for head_size in head_sizes:
            check_integer("a head size", head_size, 1, MAX_HEAD_SIZE)
        self._linear = {format: _make_linear_probes(format, size) for format in weights}
        self._attention = {head: _make_attention_probes(head, size) for head in head_sizes}

        probes = [probe for own, _ in self._linear.values() for probe in own]
        probes += [probe for own in self._attention.values() for probe in own]
        self._calls: list[float] = []
        self._samples: dict[_Probe, list[float]] = {probe: [] for probe in probes}
        # First calls compile.
        for probe in self._samples:
            probe()

    def run_round(self) -> None:
        for probe, samples in self._samples.items():
            inside, outside = _time(probe)
            samples.append(inside)
            self._calls.append(outside)

    def get_profile(self) -> dict[str, Any]:
        def get_seconds(probes: Iterable[_Probe], numbers: int) -> list[float]:
            times = [statistics.median(self._samples[probe]) for probe in probes]
            return [float(f"{each / numbers:.4g}") for each in times]

        linears, bandwidth = [], 0.0
        for format, (probes, size) in self._linear.items():
            seconds = get_seconds(probes, _WIDTH**2)
            linears.append({"format": format, "rows": _LINEAR_ROWS, "seconds": seconds})
            bandwidth = max(bandwidth, size / (min(seconds) * _WIDTH**2))
        attentions = [
            {
                "head_size": head_size,
                "rows": [rows * _GROUP for rows in _ATTENTION_ROWS],
                "seconds": get_seconds(probes, 2 * _BATCH * _CONTEXT * _KV_HEADS * head_size),
            }
            for head_size, probes in self._attention.items()
        ]
        target = _native.device_target(DeviceKind.CPU, 0)
        return {
            "profile_version": PROFILE_VERSION,
            "name": f"{target}, {torch.get_num_threads()} threads",
            "bytes_per_second": round(bandwidth),
            "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
            "call_seconds": statistics.median(self._calls),
            "linear": linears,
            "attention": attentions,
        }


def measure(rounds: int = 15, **options: Any) -> dict[str, Any]:
    check_integer("rounds", rounds, 1)
    profiler = Profiler(**options)
    for _ in range(rounds):
        profiler.run_round()
    return profiler.get_profile()
