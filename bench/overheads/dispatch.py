"""What it costs to share a stage between a CPU's threads, beside an OpenMP barrier."""

import ctypes
import sys
from argparse import Namespace
from collections.abc import Iterator

import torch

from bench.machine import load_probes
from bench.tables import Row, Table, micros, number
from bench.timing import Run, interleave

STAGES = 20_000
BARRIER = "An OpenMP barrier"


def measure(options: Namespace) -> Iterator[Table]:
    # The kernels use torch's OpenMP, so the barrier must be its own.
    barrier = getattr(ctypes.CDLL(None), "GOMP_barrier", None)
    if barrier is None or torch.get_num_threads() == 1:
        sys.exit("this needs a torch that runs on two or more threads of OpenMP")
    probes, count = load_probes(), ctypes.c_int64(STAGES)
    probes.team_probe.restype = ctypes.c_int64
    taken_over: list[int] = []
    runs: dict[str, Run] = {
        BARRIER: lambda: probes.barrier_probe(count, barrier),
        "A stage of a program": lambda: taken_over.append(probes.team_probe(count)),
        "A parallel region for each stage": lambda: probes.region_probe(count),
    }
    seconds = interleave(runs, options.rounds or 15)
    rows: list[Row] = [
        {
            "What": name,
            "Time (µs)": micros(own / STAGES, 2),
            "Barriers": number(own / seconds[BARRIER], 2),
        }
        for name, own in seconds.items()
    ]
    posted = len(taken_over) * STAGES * (torch.get_num_threads() - 1)
    percent = number(100 * sum(taken_over) / posted, 1, "%")
    caption = "Starting a stage that does nothing on every thread, and waiting for its end."
    note = f"The leader ran {percent} of the other threads' shares itself."
    yield Table("overheads-dispatch", caption, rows, note)
