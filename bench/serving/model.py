"""The model that is served, in each contender's files."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

from spec_kernels import _native

TARGET, DRAFT = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("1.7B", "135M"))
TARGET_GGUF, DRAFT_GGUF = "SmolLM2-1.7B-Instruct-BF16.gguf", "SmolLM2-135M-Instruct-Q8_0.gguf"
COMMAND = (sys.executable, "-m", "spec_kernels")


@functools.cache
def _export() -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory()
    options = "--draft", DRAFT, "--target", _native.device_target(0, 0), "-o", folder.name
    subprocess.run([*COMMAND, "export", TARGET, *options], check=True)
    return folder


def find_export() -> Path:
    return Path(_export().name)
