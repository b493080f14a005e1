"""A precompiled folder of an earlier release serves the same calls once it is upgraded."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import spec_kernels as sk
from spec_kernels._jit.cache import COMPILER

# The package of commit f664270 made it with the compiler of 0dc3f23. It ran `make_calls` in
# `sk.precompile(folder, "x86-64", general=False)`, which gave these results.
STORED = Path(__file__).parent.parent / "Inputs" / "precompiled-1"
STORED_RESULTS = [
    [[4, 3], [1, 7]],
    [[1, -1, -1], [1, 0, -1]],
    [[17.5, 13.5, 14.75], [17.5, 25.0, 16.75], [12.25, 22.5, 20.5]],
]


def make_calls():
    logits = (np.arange(2 * 3 * 8, dtype=np.float32).reshape(2, 3, 8) * 5 % 7) / 2
    noise = {"seeds": np.arange(2, dtype=np.int64), "positions": np.full(2, 9, np.int64)}
    sampling = sk.Sampling(temperature=0.75, top_k=3)
    drafts = np.stack(
        [sk.draft(logits[:, i], slot=i, sampling=sampling, **noise) for i in range(2)], 1
    )
    result = sk.accept(logits, drafts, sampling=sampling, **noise)
    weight = sk.pack(logits[0], "bf16")
    results = [drafts, result.tokens, sk.linear(logits[1], weight)]
    return [array.tolist() for array in results]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the stored kernels are for x86-64")
def test_an_upgraded_folder_serves_with_no_compiler(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "kernels")
    subprocess.run([COMPILER, "--upgrade", folder], check=True)
    environment = os.environ | {
        "SPEC_KERNELS_PRECOMPILED": str(folder),
        "SPEC_KERNELS_FORBID_COMPILING": "1",
        "SPEC_KERNELS_CACHE": str(tmp_path / "empty"),
    }
    command = [sys.executable, "-W", "error", __file__]
    served = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert served.returncode == 0, served.stderr
    assert json.loads(served.stdout) == STORED_RESULTS


if __name__ == "__main__":
    print(json.dumps(make_calls()))
