# RUN: %python %s
"""The verifier takes each size at its limit, and names the limit just past it."""

import subprocess

import cache_sources
import linear_sources
from delta_nets import DeltaNet
from numbers_harness import read_source


def chain(drafts):
    return f"func.func private @tree() attributes {{a = #spec.tree<chain {drafts}>}}"


CASES = {
    "vocabulary": (2**22, lambda n: read_source("draft.mlir", V=n)),
    "drafts": (1024, chain),
    "expand": (4096, lambda n: read_source("expand.mlir", NODES=1, K=n, M=1)),
    "rerank": (4096, lambda n: read_source("rerank.mlir", C=n, M=1, ROWS=2, W=1)),
    "head size": (512, lambda n: cache_sources.attention(size=n)),
    "recurrent head size": (256, lambda n: DeltaNet(key_size=n).verify()),
    "convolution": (8, lambda n: DeltaNet(width=n).verify()),
    "outputs": (2**22, lambda n: linear_sources.pack(n, 1, "f32")),
    "inputs": (2**20, lambda n: linear_sources.pack(1, n, "f32")),
    "caches": (384, lambda n: cache_sources.commit(caches=n)),
    "recurrent layers": (128, lambda n: DeltaNet().commit(layers=n)),
}

for name, (limit, write) in CASES.items():
    at, past = (
        subprocess.run("spec-opt", input=write(size), capture_output=True, text=True, timeout=30)
        for size in (limit, limit + 1)
    )
    assert at.returncode == 0, (name, at.stderr)
    assert past.returncode == 1, (name, past.stderr)
    assert str(limit) in past.stderr.splitlines()[0], (name, past.stderr)
