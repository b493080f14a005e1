"""What a call from Python costs beyond its kernels."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import spec_kernels as sk
from bench.tables import Row, Table, micros
from bench.timing import Run, interleave, repeat

CALLS = 2000


def make_inputs(vocabulary: int) -> dict[str, Any]:
    return {
        "target_logits": np.zeros((1, 5, vocabulary), np.float32),
        "draft_tokens": np.zeros((1, 4), np.int32),
        "draft_logits": np.zeros((1, 4, vocabulary), np.float32),
        "seeds": np.zeros(1, np.int64),
        "positions": np.zeros(1, np.int64),
    }


def measure(options: Namespace) -> Iterator[Table]:
    runs: dict[tuple[str, str], Run] = {}
    sampling = sk.Sampling()
    for kind, convert in [("NumPy", np.asarray), ("torch", torch.from_numpy)]:
        inputs: dict[str, Any] = {
            name: convert(array) for name, array in make_inputs(vocabulary=8).items()
        }
        accept = partial(sk.accept, **inputs, sampling=sampling)
        noise: dict[str, Any] = {"seeds": inputs["seeds"], "positions": inputs["positions"]}
        draft = partial(sk.draft, inputs["draft_logits"][:, 0], slot=0, **noise, sampling=sampling)
        runs["`sk.accept`", kind] = repeat(accept, CALLS)
        runs["`sk.draft`", kind] = repeat(draft, CALLS)
    rows: list[Row] = [
        {"Call": call, "Arrays": kind, "Time (µs)": micros(seconds / CALLS, 1)}
        for (call, kind), seconds in interleave(runs, options.rounds or 15).items()
    ]
    caption = "A whole warm call on a vocabulary of 8 tokens, which bounds what Python adds."
    yield Table("overheads-calls", caption, rows)
