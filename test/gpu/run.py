"""Runs the bundle that this file lies in, and writes a report."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
PYTEST = [sys.executable, "-m", "pytest"]

# The rounds follow one another, so a GPU is done within 10 minutes.
CHECK_SECONDS, SANITIZER_SECONDS = 120, 190
TIMING_SECONDS, ATTENTION_SECONDS, LINEAR_SECONDS, DELTA_SECONDS = 130, 80, 40, 20
SIMULATOR_SECONDS = 900
# Each process holds a CUDA context.
MAX_SHARES = 6

# A host backtrace keeps Python's frames alive, which nanobind reports as leaks.
SANITIZER_OPTIONS = ["--error-exitcode", "99", "--show-backtrace", "device"]
SANITIZERS = {
    # torch makes calls that it expects to fail.
    "memcheck": ["--report-api-errors", "no"],
    "racecheck": [],
    "synccheck": [],
    "initcheck": [],
}


@dataclass
class Check:
    name: str
    command: list[str]
    form: str
    """The archive of libraries to use: "cubin" or "ptx"."""
    limit: int
    environment: dict[str, str] = field(default_factory=dict)
    obstacle: str | None = None
    """Why it cannot run here."""


@dataclass
class Outcome:
    name: str
    verdict: str
    seconds: float = 0
    output: str = ""

    @property
    def failed(self) -> bool:
        return self.verdict.startswith("FAILED")


def run(check: Check, libraries: Path) -> Outcome:
    if check.obstacle:
        return Outcome(check.name, f"not run: {check.obstacle}")
    environment = os.environ | check.environment
    environment["SPEC_KERNELS_PRECOMPILED"] = str(libraries / check.form)
    environment["SPEC_KERNELS_FORBID_COMPILING"] = "1"
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    start = time.monotonic()
    result = subprocess.run(
        ["timeout", "--kill-after=5", str(check.limit), *check.command],
        cwd=BUNDLE,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    verdict = "passed" if result.returncode == 0 else f"FAILED with status {result.returncode}"
    if result.returncode == 124:
        verdict = f"FAILED to end in {check.limit} s"
    elif "Device not supported" in result.stdout:
        verdict = "not run: compute-sanitizer does not support this device"
    return Outcome(check.name, verdict, time.monotonic() - start, result.stdout.strip())


def share_out(checks: list[Check]) -> list[Check]:
    """Splits a round over the cores: loading a kernel takes far longer than running it."""
    count = min(max(len(os.sched_getaffinity(0)) // len(checks), 1), MAX_SHARES)
    if count == 1:
        return checks
    return [
        replace(check, command=[*check.command, f"--share={share}/{count}"])
        for check in checks
        for share in range(count)
    ]


def join_shares(outcomes: list[Outcome]) -> list[Outcome]:
    joined = []
    for name, group in groupby(outcomes, lambda outcome: outcome.name):
        shares = list(group)
        worst = max(shares, key=lambda share: (share.failed, share.verdict != "passed"))
        # A report shows the end of the output, so failures go last.
        output = "\n".join(share.output for share in sorted(shares, key=lambda s: s.failed))
        seconds = max(share.seconds for share in shares)
        joined.append(Outcome(name, worst.verdict, seconds, output.strip()))
    return joined


def plan_for_simulator(cubins: list[str]) -> list[list[Check]]:
    def check(name: str, form: str, device: str, *options: str) -> Check:
        environment = {"SPEC_SIM_DEVICE": device, "OMP_NUM_THREADS": "1"}
        command = [*PYTEST, "--simulator", *options]
        return Check(f"{name}, as {device}", command, form, SIMULATOR_SECONDS, environment)

    # This one is about loading, for which a batch of 1 is enough.
    single_requests = ("-k", "test_direct_call and B1]")
    fallback = check("PTX in place of a refused cubin", "cubin", "sm_86", *single_requests)
    fallback.obstacle = None if cubins else "the bundle has no cubins"
    return [share_out([check("PTX", "ptx", "sm_90")]), [fallback]]


def plan_for_gpu(cubins: list[str], major: int, minor: int) -> list[list[Check]]:
    levels = [divmod(int(name.removeprefix("sm_")), 10) for name in cubins]
    has_cubin = any((major, 0) <= level <= (major, minor) for level in levels)
    form = "cubin" if has_cubin else "ptx"
    checks = [
        Check("PTX", PYTEST, "ptx", CHECK_SECONDS),
        # With the driver's compiler on, a refused cubin would give way to PTX unseen.
        Check(
            "cubin",
            PYTEST,
            "cubin",
            CHECK_SECONDS,
            {"CUDA_DISABLE_PTX_JIT": "1", "CUDA_CACHE_DISABLE": "1"},
            None if has_cubin else f"the bundle has no cubin for sm_{major}{minor}",
        ),
    ]

    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    sanitizer = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
    tests = (f"test_{ops}.py::test_direct_call" for ops in ("kernels", "caches", "linear", "delta"))
    direct_calls = [*PYTEST, *tests]
    sanitizers = [
        Check(
            f"compute-sanitizer {tool}",
            [str(sanitizer), "--tool", tool, *SANITIZER_OPTIONS, *options, *direct_calls],
            form,
            SANITIZER_SECONDS,
            # In torch's pool, an overrun lands in memory that is valid and was written before.
            {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
            None if sanitizer else "compute-sanitizer is not installed",
        )
        for tool, options in SANITIZERS.items()
    ]
    timings = Check("Timings", [sys.executable, "timings.py"], form, TIMING_SECONDS)
    command = [sys.executable, "attention_timings.py"]
    attention = Check("Timings of attention", command, form, ATTENTION_SECONDS)
    linear = Check("Timings of linear", [sys.executable, "linear_timings.py"], form, LINEAR_SECONDS)
    delta = Check(
        "Timings of recurrence", [sys.executable, "delta_timings.py"], form, DELTA_SECONDS
    )
    return [share_out(checks), [timings], [attention], [linear], [delta], share_out(sanitizers)]


def format_report(machine: str, outcomes: list[Outcome]) -> str:
    lines = ["# GPU check", "", machine, "", "| Check | Result | Seconds |", "|---|---|---|"]
    lines += [f"| {o.name} | {o.verdict} | {o.seconds:.0f} |" for o in outcomes]
    for outcome in (o for o in outcomes if o.output):
        tail = outcome.output.splitlines()[-200:]
        is_table = outcome.name.startswith("Timings") and not outcome.failed
        lines += ["", f"## {outcome.name}", "", *(tail if is_table else ["```", *tail, "```"])]
    return "\n".join(lines) + "\n"


def check_machine(packages: list[str], report: Path) -> None:
    """Ends the run at once if it could only fail, or would lose its report."""
    built = [path.name for path in BUNDLE.glob("spec_kernels/_native.*.so")]
    if built and not any(f"_native{suffix}" in built for suffix in EXTENSION_SUFFIXES):
        sys.exit(f"the bundle holds {built[0]}, but this Python needs {EXTENSION_SUFFIXES[0]}")
    if missing := [name for name in packages if not find_spec(name)]:
        sys.exit(f"{sys.executable} lacks {', '.join(missing)}")
    if report.is_dir() or not os.access(report if report.exists() else report.parent, os.W_OK):
        sys.exit(f"cannot write {report}; name another file with --report")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulator", action="store_true", help="run without a GPU or timings")
    parser.add_argument("--report", type=Path, default=BUNDLE / "report.md")
    options = parser.parse_args()
    cubins = json.loads((BUNDLE / "manifest.json").read_text())["cubins"]
    check_machine(["numpy", "pytest", *([] if options.simulator else ["torch"])], options.report)

    if options.simulator:
        machine = "Run on the PTX simulator, without torch's graphs, sanitizers or timings."
        rounds = plan_for_simulator(cubins)
    else:
        import torch

        if not torch.cuda.is_available():
            sys.exit("torch sees no GPU; --simulator runs without one")
        major, minor = torch.cuda.get_device_capability()
        gpu = f"{torch.cuda.get_device_name()} (sm_{major}{minor})"
        machine = f"Run on {gpu}, with torch {torch.__version__}."
        rounds = plan_for_gpu(cubins, major, minor)

    outcomes: list[Outcome] = []
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
        libraries = Path(folder)
        for archive in BUNDLE.glob("*.zip"):
            shutil.unpack_archive(archive, libraries / archive.stem)
        for checks in rounds:
            with ThreadPoolExecutor(len(checks)) as pool:
                outcomes += join_shares(list(pool.map(partial(run, libraries=libraries), checks)))
            print(f"{len(outcomes)} checks are done", file=sys.stderr, flush=True)
            options.report.write_text(format_report(machine, outcomes))
    print(options.report.read_text(), end="")
    sys.exit(any(outcome.failed for outcome in outcomes))


if __name__ == "__main__":
    main()
