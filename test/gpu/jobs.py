"""Runs one command of a round, in a process of its own and under a time limit."""

import json
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

INTERRUPTED = threading.Event()
"""Ends every job. Each has a process group of its own, which Ctrl-C does not reach."""

# Time enough to say where it was interrupted.
_GRACE_SECONDS = 5
# pytest's statuses. With either, it has come to the end.
_TESTS_FAILED, _NO_TESTS = 1, 5


@dataclass(frozen=True)
class Job:
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    runs_pytest: bool = True


@dataclass
class Result:
    start: float
    end: float = 0
    output: str = ""
    fault: str | None = None
    """How its process ended, if badly."""
    tests: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each test's outcome, and the reason for a skip."""

    @property
    def is_refused(self) -> bool:
        """By compute-sanitizer, as under some virtual machines."""
        return "Device not supported" in self.output


def _read_journal(path: Path) -> dict[str, tuple[str, str]]:
    lines = path.read_text().splitlines() if path.exists() else []
    return {test: (outcome, reason) for test, outcome, reason in map(json.loads, lines)}


def _run_until(deadline: float, command: list[str], environment: dict[str, str], log: Path) -> int:
    # `timeout` ends the command's children too, and does so even if this process is killed.
    seconds = f"{max(deadline - time.monotonic(), 0.01):.2f}"
    limited = ["timeout", "--signal=INT", f"--kill-after={_GRACE_SECONDS}", seconds, *command]
    with log.open("a") as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        process = subprocess.Popen(limited, env=environment, cwd=log.parent, **streams)
    while process.poll() is None:
        if INTERRUPTED.wait(0.02):
            process.terminate()
            process.wait()
    return process.returncode


def run_job(job: Job, environment: dict[str, str], seconds: float, folder: Path) -> Result:
    """Tests that a crash or a sticky CUDA error has kept from running get another process."""
    journal, log = folder / "journal", folder / "log"
    command = [*job.command, *([f"--journal={journal}"] if job.runs_pytest else [])]
    result = Result(time.monotonic())
    deadline = result.start + seconds
    while True:
        status = _run_until(deadline, command, environment | job.environment, log)
        before, result.tests = result.tests, _read_journal(journal)
        result.output = log.read_text(errors="replace").strip()
        if status == 0 or (job.runs_pytest and status == _NO_TESTS):
            break
        if time.monotonic() >= deadline:
            result.fault = f"stopped after {seconds:.0f} s"
            break
        result.fault = result.fault or f"status {status}"
        has_more = status != _TESTS_FAILED and len(result.tests) > len(before)
        if not has_more or result.is_refused or INTERRUPTED.is_set():
            break
    result.end = time.monotonic()
    return result
