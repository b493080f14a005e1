"""How long one variant takes to compile."""

import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import spec_kernels as sk
from bench.machine import get_target
from bench.overheads.calls import make_inputs
from bench.tables import Row, Table, number
from bench.timing import interleave
from spec_kernels._jit import cache, calls


def find_source(sampling: sk.Sampling, **options: Any) -> bytes:
    """Returns the IR that `sk.accept` compiles."""
    with mock.patch.object(calls, "load_library", wraps=cache.load_library) as load:
        sk.accept(**make_inputs(vocabulary=151936), sampling=sampling, **options)
    return str(load.call_args.args[0]).encode()


def measure(options: Namespace) -> Iterator[Table]:
    serving = sk.Sampling(0.8, 50, 0.9, 0.05, 1.1, 0.1, 0.1)
    sources = {
        "Temperature (s)": find_source(sk.Sampling(0.8)),
        "Top-p (s)": find_source(sk.Sampling(0.8, top_p=0.9)),
        "A tree, a mask, 3 filters and 3 penalties (s)": find_source(
            serving,
            parents=[0, 0, 1, 1],
            history=np.zeros((1, 8), np.int32),
            allowed=np.full((1, 5, 151936 // 32), -1, np.int32),
        ),
    }
    host = get_target()
    choices = [f"--target={host}", "--target=cpu", "--target=sm_90 --ptxas=none", "--target=sm_90"]
    with tempfile.TemporaryDirectory() as folder:
        command = [str(cache.COMPILER), "-", "--depths=4", "-o", str(Path(folder, "library.so"))]
        rows: list[Row] = []
        for flags in choices:
            compile_ = partial(subprocess.run, command + flags.split(), check=True)
            runs = {name: partial(compile_, input=source) for name, source in sources.items()}
            seconds = interleave(runs, options.rounds or 3)
            rows.append({"Flags": f"`{flags}`", **{n: number(s, 2) for n, s in seconds.items()}})
    caption = "Compiling one variant of the rejection rule, for 4 drafts over 151,936 f32 logits."
    yield Table("overheads-compile", caption, rows)
