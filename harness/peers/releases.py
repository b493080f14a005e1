"""The pinned releases, of which pip fetches the wheels and a few folders are kept."""

import fcntl
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(__file__).resolve().parents[2] / "build" / "peers"

# The sources are the same for every host, so one wheel and one hash serve them all.
_WHEEL = (
    "--only-binary=:all:",
    "--python-version=3.12",
    "--platform=manylinux_2_28_x86_64",
    "--platform=manylinux_2_34_x86_64",
)


def cached(name: str, make: Callable[[Path], None]) -> Path:
    """Returns a file or folder of the cache. One process makes it, in a scratch folder, and it
    takes its place only once whole."""
    path = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                make(Path(scratch, name))
                Path(scratch, name).rename(path)
    return path


def run(task: str, *command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"could not {task}:\n{result.stderr}")


@dataclass(frozen=True)
class Release:
    project: str
    version: str
    sha256: str
    prefixes: tuple[str, ...]
    """The paths to keep begin with one of these."""

    def __str__(self) -> str:
        return f"{self.project}-{self.version}"

    def fetch(self) -> Path:
        return cached(str(self), self._unpack)

    def _unpack(self, folder: Path) -> None:
        scratch = folder.parent
        pin = scratch / "requirements.txt"
        pin.write_text(f"{self.project}=={self.version} --hash=sha256:{self.sha256}\n")
        pip = (sys.executable, "-m", "pip", "download", "--no-deps", *_WHEEL)
        run(f"download {self}", *pip, "--requirement", pin, "--dest", scratch)
        (path,) = scratch.glob("*.whl")
        with zipfile.ZipFile(path) as wheel:
            wheel.extractall(folder, [n for n in wheel.namelist() if n.startswith(self.prefixes)])


FLASHINFER = Release(
    "flashinfer-python",
    "0.7.8",
    "6892a80a909c4a3b6f9b20ca60e7d748477f79432873c78d8383ae3eace8923b",
    ("flashinfer/sampling.py", "flashinfer/data/include/", "flashinfer/data/cccl/"),
)
SGLANG = Release(
    "sglang",
    "1.0.1",
    "5afc54852b2842395dbac8ab3ac5fb8f87442a1ce0d2dac2accb1009c8d6ab15",
    ("sglang/kernels/ops/speculative/", "sglang/kernels/jit/include/"),
)
VLLM = Release(
    "vllm",
    "0.36.0",
    "5c3646be753395bb16f0f393ff9d9c4b2200037fa76ecf3438d0cbc8d08ca675",
    ("vllm/v1/worker/gpu/",),
)
VLLM_V1 = Release(
    "vllm",
    "0.33.0",
    "4b6bdec4ab269990bf70d45a3c1e94c3760a27064513760193b26d6f0da883aa",
    ("vllm/v1/sample/", "vllm/model_executor/warmup/"),
)
"""The last release with the first model runner, whose `rejection_sample` takes probabilities."""
