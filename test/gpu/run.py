"""Runs the bundle that this file lies in, and writes a report.

Each round has processes of its own, with a time limit. Tests run side by side, while a timing has
the machine to itself. After a crash, the remaining tests go on in a new process.

To add a round, edit `plan_rounds` in rounds.py. A form of an op is a line of a table in cases.py,
cache_cases.py, delta_cases.py or linear_cases.py, and a new op also needs a generator in
inputs.py. A timing is a line of `CONTESTS` in contenders.py.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from jobs import INTERRUPTED, Job, run_job
from report import Report
from rounds import HERE, SUITE, Round, choose_rounds, plan_rounds

BUNDLE = HERE.parents[1]
# Each holds a CUDA context, and a few hundred megabytes of compiler.
MAX_PROCESSES = 16

DESCRIBE_MACHINE = """
import platform, subprocess, sys, torch
from spec_kernels._jit.cache import COMPILER
subprocess.run([COMPILER, "--version"], check=True, stdout=subprocess.DEVNULL)
if "--simulator" in sys.argv:
    gpu = "the PTX simulator, and no GPU"
elif torch.cuda.is_available():
    gpu = "{} (sm_{}{})".format(torch.cuda.get_device_name(), *torch.cuda.get_device_capability())
else:
    sys.exit("torch sees no GPU; --simulator runs without one")
print(f"Run on {gpu}, with Python {platform.python_version()} and torch {torch.__version__}.")
"""


def unpack(archive: Path, folder: Path) -> None:
    """Needs no pip. Unlike `extractall`, it leaves the compiler executable."""
    with zipfile.ZipFile(archive) as members:
        for member in members.infolist():
            path = members.extract(member, folder)
            if member.external_attr >> 16 & 0o100:
                os.chmod(path, 0o755)


def install(scratch: Path, on_simulator: bool) -> dict[str, str]:
    """Returns the environment in which the rounds find what the bundle carries."""
    for archive in (*BUNDLE.glob("*.whl"), *BUNDLE.glob("*.zip")):
        unpack(archive, scratch)
    kernels = os.environ.get("SPEC_KERNELS_CACHE") or str(scratch / "kernels")
    paths = [HERE, SUITE, scratch, os.environ.get("PYTHONPATH")]
    simulator = scratch / "spec_kernels/lib/libspec_simulator.so"
    # Not even a driver that the caller has named may stand in for the GPU.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SPEC_")}
    return inherited | {
        "PYTHONPATH": os.pathsep.join(str(path) for path in paths if path),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "OMP_NUM_THREADS": "2",
        "OMP_WAIT_POLICY": "passive",
        "SPEC_CUDA_DRIVER": str(simulator) if on_simulator else "",
        "SPEC_KERNELS_CACHE": kernels,
        "SPEC_TEST_CACHE": kernels,
    }


def describe_machine(environment: dict[str, str], on_simulator: bool) -> str:
    """Ends the run at once if the wheel or the GPU cannot be used."""
    command = [sys.executable, "-c", DESCRIBE_MACHINE, *["--simulator"] * on_simulator]
    result = subprocess.run(command, env=environment, cwd=HERE, capture_output=True, text=True)
    if result.returncode:
        (wheel,) = BUNDLE.glob("*.whl")
        sys.exit(f"{sys.executable} cannot check {wheel.name}:\n{result.stderr.strip()}")
    return result.stdout.strip()


def run_rounds(
    rounds: list[Round],
    report: Report,
    environment: dict[str, str],
    processes: int,
    deadline: float = math.inf,
) -> None:
    """Jobs start in their order, and those that time nothing run side by side."""

    def run(round: Round, job: Job) -> None:
        if (seconds := min(round.seconds, deadline - time.monotonic())) > 0:
            with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
                report.add(round, run_job(job, environment, seconds, Path(folder)))

    possible = [own for own in rounds if not report.obstacles[own.name]]
    for is_timing, group in groupby(possible, lambda own: own.is_timing):
        pool = ThreadPoolExecutor(1 if is_timing else processes)
        try:
            for future in [pool.submit(run, own, job) for own in group for job in own.jobs]:
                future.result()
        except KeyboardInterrupt:
            INTERRUPTED.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rounds", nargs="*", help="names, or ranges such as attention..generate; default: all")
    add("--list", action="store_true", help="name the rounds, and say why any cannot run here")
    add("--minutes", type=float, default=math.inf, help="stop whatever still runs by then")
    add("--report", type=Path, default=BUNDLE / "report.md")
    add("--simulator", action="store_true", help="run without a GPU")
    return parser.parse_args()


def check_machine(report: Path) -> None:
    if missing := [name for name in ("numpy", "pytest", "torch") if not find_spec(name)]:
        sys.exit(f"{sys.executable} lacks {', '.join(missing)}")
    if report.is_dir() or not os.access(report if report.exists() else report.parent, os.W_OK):
        sys.exit(f"cannot write {report}; name another file with --report")
    if len(list(BUNDLE.glob("*.whl"))) != 1:
        sys.exit(f"{BUNDLE} is no bundle; build one with scripts/gpu-check.sh --prepare")


def main() -> None:
    options = parse_options()
    deadline = time.monotonic() + 60 * options.minutes
    processes = min(len(os.sched_getaffinity(0)), MAX_PROCESSES)
    try:
        rounds = choose_rounds(plan_rounds(options.simulator, processes), options.rounds)
    except ValueError as error:
        sys.exit(str(error))
    if options.list:
        for own in rounds:
            print(f"{own.name:20} {own.find_obstacle() or ''}".rstrip())
        return

    check_machine(options.report)
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as scratch:
        environment = install(Path(scratch), options.simulator)
        report = Report(options.report, describe_machine(environment, options.simulator), rounds)
        run_rounds(rounds, report, environment, processes, deadline)
    print(f"\n{report.format_summary()}\n\nThe details are in {options.report}.")
    sys.exit(not report.is_success())


if __name__ == "__main__":
    main()
