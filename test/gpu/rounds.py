"""The rounds of the GPU check, from what has never run on a GPU to what has."""

import os
import re
import shutil
import sys
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

from jobs import Job

HERE = Path(__file__).resolve().parent
SUITE = HERE.with_name("python")
PYTEST = [sys.executable, "-m", "pytest", "-c", str(HERE / "pytest.ini"), "-p", "journal"]
PYTEST += [f"--rootdir={HERE.parent}"]

_SUITE_NEEDS = ("ml_dtypes", "scipy", "hypothesis")
# Their kernels are those of other tests, and what they test is on the host.
_NOT_NUMERIC = ("test_deployment.py", "test_gpu_check.py", "test_on_cuda.py")
_MAY_USE_A_DEVICE = re.compile(r'def test\w*\([^)]*\b(device|side)\b|"sim"|over_many_seeds')

# A host backtrace keeps Python's frames alive, which nanobind reports as leaks.
_SANITIZER_OPTIONS = ["--error-exitcode", "99", "--show-backtrace", "device"]
_SANITIZERS = {
    # torch makes calls that it expects to fail.
    "memcheck": ["--report-api-errors", "no"],
    "racecheck": [],
    "synccheck": [],
    "initcheck": [],
}


@dataclass(frozen=True)
class Round:
    name: str
    jobs: list[Job] = field(default_factory=list)
    seconds: float = 240
    """The limit for each job."""
    needs: tuple[str, ...] = ()
    """Python packages, besides NumPy, pytest and torch."""
    obstacle: str | None = None
    """Why it cannot run here."""
    is_timing: bool = False
    """It then has the machine to itself, and prints Markdown."""

    def find_obstacle(self) -> str | None:
        missing = [name for name in self.needs if not find_spec(name)]
        return self.obstacle or (f"this Python lacks {', '.join(missing)}" if missing else None)


def _find_tool(name: str) -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which(name) or shutil.which(name, path=toolkit)


class _Planner:
    def __init__(self, on_simulator: bool, processes: int) -> None:
        self._on_simulator, self._processes = on_simulator, processes
        self._suite_files = {path.name for path in SUITE.glob("test_*.py")} - {*_NOT_NUMERIC}

    def _share_out(self, arguments: list[str], shares: int) -> list[Job]:
        count = min(shares, self._processes)
        return [Job([*PYTEST, *arguments, f"--share={i}/{count}"]) for i in range(count)]

    def cases(self, *tests: str, matching: str = "", shares: int = 1) -> list[Job]:
        """Tests of this folder, which give the package torch's CUDA tensors."""
        options = ["-k", matching, *(["--simulator"] if self._on_simulator else [])]
        return self._share_out([*(str(HERE / test) for test in tests), *options], shares)

    def suite(self, *patterns: str, shares: int = 1) -> list[Job]:
        """The numeric tests of the Python suite's files, of those that no earlier round has."""
        paths = [path for own in patterns for path in sorted(SUITE.glob(f"test_{own}.py"))]
        paths = [path for path in paths if path.name in self._suite_files]
        self._suite_files -= {path.name for path in paths}
        files = [str(path) for path in paths if _MAY_USE_A_DEVICE.search(path.read_text())]
        return self._share_out([*files, "--device=cuda"], shares)

    def timings(self, name: str, script: str, seconds: int, *needs: str) -> Round:
        jobs = [Job([sys.executable, str(HERE / script)], runs_pytest=False)]
        obstacle = "the simulator has no timings" if self._on_simulator else None
        return Round(name, jobs, seconds, needs, obstacle, is_timing=True)

    def sanitizers(self, name: str, *files: str) -> Round:
        if self._on_simulator or not (sanitizer := _find_tool("compute-sanitizer")):
            return Round(name, obstacle="it needs compute-sanitizer and a GPU")
        # In torch's pool, an overrun lands in memory that is valid and was written before.
        environment = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
        jobs = [
            Job([sanitizer, "--tool", tool, *_SANITIZER_OPTIONS, *own, *job.command], environment)
            for tool, own in _SANITIZERS.items()
            for job in self.cases(*files, matching="test_direct_call", shares=3)
        ]
        return Round(name, jobs)

    def cubins(self, *files: str) -> Round:
        if not _find_tool("ptxas"):
            return Round("cubins", obstacle="ptxas is not installed")
        # With the driver's compiler on, a refused cubin would give way to PTX unseen.
        environment = {"CUDA_DISABLE_PTX_JIT": "1", "CUDA_CACHE_DISABLE": "1"}
        # The simulator refuses every cubin, so there a few calls show that the PTX takes over.
        matching = "test_direct_call" + (" and draft- and B1]" if self._on_simulator else "")
        jobs = self.cases(*files, matching=matching, shares=6)
        return Round("cubins", [Job([*job.command, "--cubins"], environment) for job in jobs])


def plan_rounds(on_simulator: bool, processes: int) -> list[Round]:
    plan = _Planner(on_simulator, processes)
    cases, suite = plan.cases, plan.suite
    new_kernels = "test_caches.py", "test_delta.py", "test_linear.py", "test_norms.py"
    # It compiles its kernels on first use.
    flashinfer_seconds = 360 if find_spec("flashinfer") else 0
    rounds = [
        Round("attention", cases("test_caches.py", matching="attention or bits", shares=2)),
        Round("attention-suite", suite("attention*", shares=6), needs=_SUITE_NEEDS),
        Round("caches", cases("test_caches.py", matching="not (attention or bits)")),
        Round("caches-suite", suite("kv_updates"), needs=_SUITE_NEEDS),
        Round("recurrence", cases("test_delta.py")),
        Round("recurrence-suite", suite("recurrence"), needs=_SUITE_NEEDS),
        Round("linear", cases("test_linear.py", shares=2)),
        Round(
            "linear-suite", suite("linear", "pack", "embed", "head", shares=4), needs=_SUITE_NEEDS
        ),
        Round("norms", cases("test_norms.py")),
        Round("norms-suite", suite("norms"), needs=(*_SUITE_NEEDS, "transformers")),
        Round("programs", cases("test_step.py")),
        Round("programs-suite", suite("library", "programs", "formulas"), needs=_SUITE_NEEDS),
        Round("scheduler-suite", suite("schedule", "confidence"), needs=_SUITE_NEEDS),
        Round("engines", cases("test_engines.py")),
        Round("engines-suite", suite("engines_*", shares=3), needs=_SUITE_NEEDS),
        Round("sharding", cases("test_shards.py")),
        Round("sharding-suite", suite("sharding"), needs=_SUITE_NEEDS),
        Round("torch-ops", cases("test_ops.py", shares=3)),
        Round("torch-compile", cases("test_hosts.py", matching="compiled")),
        Round("generate", cases("test_generation.py", shares=3), needs=("transformers",)),
        Round("contenders", cases("test_contenders.py")),
        plan.timings("attention-timings", "attention_timings.py", 120 + flashinfer_seconds),
        plan.timings("linear-timings", "linear_timings.py", 150),
        plan.timings("recurrence-timings", "delta_timings.py", 60),
        plan.timings("pass-timings", "pass_timings.py", 360, "transformers"),
        plan.sanitizers("sanitizers", *new_kernels),
        plan.cubins(*new_kernels, "test_kernels.py"),
        Round("sampling-suite", suite("*", shares=10), needs=_SUITE_NEEDS),
        Round(
            "sampling", cases("test_kernels.py", "test_hosts.py", matching="not compiled", shares=6)
        ),
        plan.sanitizers("sampling-sanitizers", "test_kernels.py"),
        plan.timings("sampling-timings", "timings.py", 180 + flashinfer_seconds),
    ]
    return [replace(own, seconds=1800) for own in rounds] if on_simulator else rounds


def choose_rounds(rounds: list[Round], choices: list[str]) -> list[Round]:
    """A choice is a name, or `first..last`. The rounds keep their order."""
    names, chosen = [own.name for own in rounds], set()
    for choice in choices:
        ends = choice.split("..", 1)
        if unknown := [end for end in ends if end not in names]:
            raise ValueError(f"there is no round {unknown[0]!r}, only {', '.join(names)}")
        first, last = sorted(names.index(end) for end in (ends[0], ends[-1]))
        chosen.update(names[first : last + 1])
    return [own for own in rounds if own.name in chosen or not choices]
