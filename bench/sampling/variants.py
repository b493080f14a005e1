"""What fusion and specialising for the depth gain on one acceptance step."""

import functools
from argparse import Namespace
from collections.abc import Callable, Iterator
from unittest import mock

from bench.sampling.steps import Step, make_step, over
from bench.tables import Row, Table, micros, ratio
from bench.timing import interleave
from spec_kernels._arrays import Framework
from spec_kernels._jit import cache, calls

VARIANTS = ["--depths=4", "--depths=4 --fuse=false", "--depths=64", "--depths=1024"]


def on_variant(steps: list[Step], flags: list[str]) -> Callable[[], None]:
    """Returns a run of `steps` whose kernel is compiled with `flags`."""
    variant = mock.patch.multiple(
        calls,
        _libraries={},
        load_library=lambda source, _, device: cache.load_library(source, flags, device),
    )
    # A kept workspace spares the unfused variant its page faults.
    workspace = mock.patch.object(
        Framework, "workspace", staticmethod(functools.cache(Framework().empty))
    )

    def run() -> None:
        with variant, workspace:
            over(steps, Step.ours)()

    return run


def measure(options: Namespace) -> Iterator[Table]:
    steps = [make_step(seed, "good") for seed in range(options.steps or 64)]
    runs = {flags: on_variant(steps, flags.split()) for flags in VARIANTS}
    seconds = interleave(runs, options.rounds or 27)
    rows: list[Row] = [
        {
            "Compiled with": f"`{flags}`",
            "Time (µs)": micros(time / len(steps)),
            "Relative time": ratio(time / seconds[VARIANTS[0]]),
        }
        for flags, time in seconds.items()
    ]
    caption = "One acceptance step on f32 logits with a good drafter, compiled in several ways."
    yield Table("sampling-variants", caption, rows)
