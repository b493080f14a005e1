"""One acceptance step on the CPU, beside transformers and the machine's read bandwidth."""

import argparse
import functools
from collections.abc import Callable
from unittest import mock

import torch

from machine import print_machine
from spec_kernels._arrays import Framework
from spec_kernels._jit import cache, calls
from steps import (
    DEPTH,
    DRAFTERS,
    PEER_COLUMNS,
    VOCABULARY,
    Step,
    compare_with_peer,
    make_step,
    over,
)
from timing import interleave, print_table


def on_variant(steps: list[Step], flags: list[str]) -> Callable[[], None]:
    """Returns a run of `steps` whose kernel is compiled with `flags`."""
    variant = mock.patch.multiple(
        calls,
        _libraries={},
        load_library=lambda source, _, device: cache.load_library(source, flags, device),
    )
    # A kept workspace spares the unfused variant its page faults.
    workspace = mock.patch.object(
        calls.Call, "_allocate", staticmethod(functools.cache(Framework().empty))
    )

    def run() -> None:
        with variant, workspace:
            over(steps, Step.ours)()

    return run


def compare_variants(steps: list[Step], rounds: int) -> list[list[str]]:
    variants = ["--depths=4", "--depths=4 --fuse=false", "--depths=64", "--depths=1024"]
    seconds = interleave({flags: on_variant(steps, flags.split()) for flags in variants}, rounds)
    return [
        [f"`{flags}`", f"{time / len(steps) * 1e6:.0f}", f"{time / seconds[variants[0]]:.2f}x"]
        for flags, time in seconds.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=64, help="distinct steps, 5.5 MB each in f32")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    print_machine()

    rows = []
    for name, dtype in [("f32", torch.float32), ("bf16", torch.bfloat16)]:
        for drafter in DRAFTERS:
            steps = [make_step(seed, drafter, dtype) for seed in range(args.steps)]
            rows.append([name, drafter, "memory", *compare_with_peer(steps, args.rounds)])
            if drafter == "perfect":
                cached = steps[:1] * args.steps
                rows.append([name, drafter, "cache", *compare_with_peer(cached, args.rounds)])
    print_table(
        f"V={VOCABULARY}, depth {DEPTH}, batch 1, from Python on torch tensors",
        ["logits", "drafter", "read from", *PEER_COLUMNS],
        rows,
    )

    steps = [make_step(seed, "good") for seed in range(args.steps)]
    print_table(
        "The same step (f32, good drafter) on other variants",
        ["compiled with", "time (µs)", "relative"],
        compare_variants(steps, 3 * args.rounds),
    )


if __name__ == "__main__":
    main()
