"""What a call costs beyond its kernels, and how long one variant takes to compile."""

import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import spec_kernels as sk
from spec_kernels import _native
from spec_kernels._arrays import Array, DeviceKind
from spec_kernels._jit import cache, calls
from timing import interleave, print_table

CALLS = 2000


def make_inputs(vocabulary: int) -> dict[str, Array]:
    return {
        "target_logits": np.zeros((1, 5, vocabulary), np.float32),
        "draft_tokens": np.zeros((1, 4), np.int32),
        "draft_logits": np.zeros((1, 4, vocabulary), np.float32),
        "seeds": np.zeros(1, np.int64),
        "positions": np.zeros(1, np.int64),
    }


def repeat(call: Callable[[], object]) -> None:
    for _ in range(CALLS):
        call()


def time_calls() -> None:
    runs: dict[str, Callable[[], object]] = {}
    sampling = sk.Sampling()
    for kind, convert in [("NumPy", np.asarray), ("torch", torch.from_numpy)]:
        inputs: dict[str, Array] = {
            name: convert(array) for name, array in make_inputs(vocabulary=8).items()
        }
        accept = partial(sk.accept, **inputs, sampling=sampling)
        noise: dict[str, Array] = {"seeds": inputs["seeds"], "positions": inputs["positions"]}
        draft = partial(sk.draft, inputs["draft_logits"][:, 0], slot=0, **noise, sampling=sampling)
        runs[f"`sk.accept`, {kind}"] = partial(repeat, accept)
        runs[f"`sk.draft`, {kind}"] = partial(repeat, draft)
    print_table(
        "A whole warm call at V=8, kernels included",
        ["call", "time (µs)"],
        [[name, f"{time / CALLS * 1e6:.1f}"] for name, time in interleave(runs, 15).items()],
    )


def find_source(sampling: sk.Sampling, **options: Array) -> bytes:
    """Returns the IR that `sk.accept` compiles."""
    with mock.patch.object(calls, "load_library", wraps=cache.load_library) as load:
        sk.accept(**make_inputs(vocabulary=151936), sampling=sampling, **options)
    return str(load.call_args.args[0]).encode()


def time_compiles() -> None:
    serving = sk.Sampling(0.8, 50, 0.9, 0.05, 1.1, 0.1, 0.1)
    sources = {
        "temperature": find_source(sk.Sampling(0.8)),
        "top-p": find_source(sk.Sampling(0.8, top_p=0.9)),
        "tree, mask, 3 filters, 3 penalties": find_source(
            serving,
            parents=[0, 0, 1, 1],
            history=np.zeros((1, 8), np.int32),
            allowed=np.full((1, 5, 151936 // 32), -1, np.int32),
        ),
    }
    host = _native.device_target(DeviceKind.CPU, 0)
    choices = [f"--target={host}", "--target=cpu", "--target=sm_90 --ptxas=none", "--target=sm_90"]
    with tempfile.TemporaryDirectory() as folder:
        command = [str(cache.COMPILER), "-", "--depths=4", "-o", str(Path(folder, "library.so"))]
        rows = []
        for flags in choices:
            compile_ = partial(subprocess.run, command + flags.split(), check=True)
            runs = {name: partial(compile_, input=source) for name, source in sources.items()}
            rows.append([f"`{flags}`", *(f"{time:.2f}" for time in interleave(runs, 3).values())])
    print_table(
        "Seconds to compile one variant: the rejection rule, f32, V=151936, depth 4",
        ["flags", *sources],
        rows,
    )


if __name__ == "__main__":
    time_calls()
    time_compiles()
