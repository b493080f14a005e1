"""A pytest plugin that shares tests between processes, and logs each as it starts and ends.

A process that is given the log of one that crashed goes on from the next test.
"""

import json
import re
from pathlib import Path

import pytest

# Neighbours mostly use the same kernels, which take longer to load than to run.
_RUN_LENGTH = 6
_FAILURE_LINES = 30
# After one of these, every CUDA call of the process fails.
_STICKY_ERROR = re.compile(r"CUDA error|CUDA_ERROR_(ILLEGAL|MISALIGNED|LAUNCH|HARDWARE|INVALID_PC)")


class Journal:
    def __init__(self, path: Path, share: int, num_shares: int) -> None:
        self._path, self._share, self._num_shares = path, share, num_shares
        self._session: pytest.Session | None = None

    def _log(self, test: str, outcome: str, reason: str = "") -> None:
        with self._path.open("a") as file:
            print(json.dumps([test, outcome, reason]), file=file)

    def _log_skip(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        reason = getattr(report, "wasxfail", None) or report.longrepr[-1].removeprefix("Skipped: ")
        self._log(report.nodeid, "skipped", reason)

    def _log_failure(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        """pytest would print it at the end, which a crash never reaches."""
        self._log(report.nodeid, "failed")
        lines = [line[:200] for line in report.longreprtext.splitlines()[-_FAILURE_LINES:]]
        print("", f"{report.nodeid} failed:", *lines, sep="\n", flush=True)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self._log_skip(report)
        elif report.failed:
            self._log_failure(report)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        tried = {json.loads(line)[0] for line in lines}
        items[:] = [
            item
            for index, item in enumerate(items)
            if index // _RUN_LENGTH % self._num_shares == self._share and item.nodeid not in tried
        ]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._log(nodeid, "unfinished")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.skipped:
            self._log_skip(report)
        elif report.passed and report.when == "call":
            self._log(report.nodeid, "passed")
        elif report.failed:
            self._log_failure(report)
            if _STICKY_ERROR.search(report.longreprtext):
                self._session.shouldstop = "CUDA is broken in this process"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--journal", type=Path, required=True)
    parser.addoption("--share", default="0/1", help="I/N: run the Ith of N shares of the tests")


def pytest_configure(config: pytest.Config) -> None:
    share, num_shares = map(int, config.getoption("--share").split("/"))
    config.pluginmanager.register(Journal(config.getoption("--journal"), share, num_shares))
