"""The GPU check's report, which is whole and true whenever the check is stopped."""

import threading
from collections import Counter
from pathlib import Path

from jobs import Result
from rounds import Round

_OUTPUT_LINES = 150


def _count_tests(results: list[Result]) -> Counter[str]:
    return Counter(outcome for result in results for outcome, _ in result.tests.values())


def _list_skips(results: list[Result]) -> list[str]:
    outcomes = (own for result in results for own in result.tests.values())
    return sorted({reason for outcome, reason in outcomes if outcome == "skipped"})


def _has_failed(result: Result) -> bool:
    counts = _count_tests([result])
    return bool(result.fault or counts["failed"] or counts["unfinished"])


def _shorten(output: str) -> list[str]:
    """The first failure is most likely the cause, and the end says how the process ended."""
    lines, half = output.splitlines(), _OUTPUT_LINES // 2
    return lines if len(lines) <= _OUTPUT_LINES else [*lines[:half], "...", *lines[-half:]]


class Report:
    def __init__(self, path: Path, machine: str, rounds: list[Round]) -> None:
        self._path, self._machine, self._rounds = path, machine, rounds
        self._results: dict[str, list[Result]] = {own.name: [] for own in rounds}
        self.obstacles = {own.name: own.find_obstacle() for own in rounds}
        self._lock = threading.Lock()
        self._write()

    def add(self, round: Round, result: Result) -> None:
        with self._lock:
            self._results[round.name].append(result)
            self._write()
            if len(self._results[round.name]) == len(round.jobs):
                print(f"{round.name}: {self.judge(round)}", flush=True)

    def judge(self, round: Round) -> str:
        results = self._results[round.name]
        if obstacle := self.obstacles[round.name]:
            return f"not run: {obstacle}"
        if any(result.is_refused for result in results):
            return "not run: compute-sanitizer does not support this device"
        if failed := list(filter(_has_failed, results)):
            return f"FAILED: {', '.join(sorted({own.fault or 'a test' for own in failed}))}"
        if len(results) < len(round.jobs):
            return "UNFINISHED"
        if round.jobs[0].runs_pytest and not _count_tests(results)["passed"]:
            skips = _list_skips(results)
            return f"not run: {'; '.join(skips)}" if skips else "FAILED: it has no tests"
        return "passed"

    def is_success(self) -> bool:
        verdicts = [self.judge(own) for own in self._rounds]
        return "passed" in verdicts and all(own.startswith(("passed", "not")) for own in verdicts)

    def _format_row(self, round: Round) -> str:
        results = self._results[round.name]
        counts = _count_tests(results)
        seconds = results and max(own.end for own in results) - min(own.start for own in results)
        numbers = [counts["passed"], counts["failed"] + counts["unfinished"], counts["skipped"]]
        cells = [round.name, self.judge(round), *numbers, f"{seconds or 0:.0f}"]
        return f"| {' | '.join(map(str, cells))} |"

    def _format_details(self, round: Round) -> list[str]:
        results = self._results[round.name]
        tests = (own for result in results for own in result.tests.items())
        lines = [
            f"- {how}: `{test}`" for test, (how, _) in tests if how in ("failed", "unfinished")
        ]
        lines += [f"- skipped: {reason}" for reason in _list_skips(results)]
        for result in results:
            if _has_failed(result):
                lines += ["", "```", *_shorten(result.output), "```"]
            elif round.is_timing:
                lines.append(result.output)
        return ["", f"## {round.name}", "", *lines] if lines else []

    def format_summary(self) -> str:
        header = ["| Round | Result | Passed | Failed | Skipped | Seconds |", "|---" * 6 + "|"]
        return "\n".join([self._machine, "", *header, *map(self._format_row, self._rounds)])

    def _write(self) -> None:
        details = [line for own in self._rounds for line in self._format_details(own)]
        self._path.write_text("\n".join(["# GPU check", "", self.format_summary(), *details, ""]))
