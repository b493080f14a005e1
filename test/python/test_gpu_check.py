"""The GPU check refuses early what could only fail, and lets no round's failure stop another."""

import importlib
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

SOURCES = Path(__file__).parents[1] / "gpu"

SAMPLE_TESTS = """
import os, pytest
def test_first(): pass
def test_crash(): os.abort()
def test_sticky_error():
    os.environ["IS_BROKEN"] = "1"
    raise RuntimeError("CUDA error: an illegal memory access was encountered")
def test_after_them(): assert "IS_BROKEN" not in os.environ
def test_wrong(): assert 1 + 1 == 3
def test_skipped(): pytest.importorskip("absent_package", reason="it needs a package")
"""


@pytest.fixture
def check(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(SOURCES)])
    names = "jobs", "prepare", "report", "rounds", "run"
    yield SimpleNamespace(**{name: importlib.import_module(name) for name in names})
    for name in names:
        del sys.modules[name]


@pytest.fixture
def run(check, tmp_path):
    """Returns a function that runs rounds, and gives the report and each round's row in it."""

    def run(*rounds, **options):
        report = check.report.Report(path := tmp_path / "report.md", "A machine.", [*rounds])
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        check.run.run_rounds([*rounds], report, environment, processes=1, **options)
        rows = [line.strip("| ").split(" | ") for line in path.read_text().splitlines()]
        return report, {row[0]: row[1:-1] for row in rows if len(row) == 6}

    return run


@pytest.fixture
def script(check):
    def script(name, code, **options):
        job = check.jobs.Job([sys.executable, "-S", "-c", code], runs_pytest=False)
        return check.rounds.Round(name, [job], **options)

    return script


@pytest.fixture
def sample(check, tmp_path):
    (path := tmp_path / "test_sample.py").write_text(SAMPLE_TESTS)

    def sample(name, *options):
        return check.rounds.Round(name, [check.jobs.Job([*check.rounds.PYTEST, path, *options])])

    return sample


def test_a_failure_a_crash_and_a_hang_stop_no_other_round(run, script, tmp_path):
    reader = f"assert '| crash | FAILED' in open({str(tmp_path / 'report.md')!r}).read()"
    report, rows = run(
        script("failure", "raise SystemExit('the cause')"),
        script("crash", "import os; os.abort()"),
        script("hang", "import time; time.sleep(600)", seconds=0.3),
        script("lacking", "", needs=("absent_package",)),
        script("reads the report so far", reader),
    )
    assert rows["failure"][0] == "FAILED: status 1"
    assert rows["crash"][0].startswith("FAILED: status")
    assert rows["hang"][0].startswith("FAILED: stopped after")
    assert rows["lacking"][0] == "not run: this Python lacks absent_package"
    assert rows["reads the report so far"][0] == "passed"
    assert "the cause" in (tmp_path / "report.md").read_text()
    assert not report.is_success()


def test_tests_after_a_crash_or_a_sticky_error_get_a_new_process(run, sample, tmp_path):
    _, rows = run(sample("sample"))
    assert rows["sample"][0].startswith("FAILED")
    assert rows["sample"][1:] == ["2", "3", "1"]
    text = (tmp_path / "report.md").read_text()
    assert all(own in text for own in ("test_crash`", "illegal memory access", "(1 + 1) == 3"))


def test_a_round_in_which_no_test_passes_has_not_passed(run, sample):
    report, rows = run(sample("skips", "-k", "skipped"))
    assert rows["skips"][0] == "not run: it needs a package"
    assert not report.is_success()
    assert run(sample("empty", "-k", "nothing"))[1]["empty"][0] == "FAILED: it has no tests"


def test_rounds_past_the_deadline_are_unfinished(run, script):
    assert run(script("in time", ""))[0].is_success()
    report, rows = run(script("late", ""), deadline=time.monotonic())
    assert rows["late"][0] == "UNFINISHED"
    assert not report.is_success()


def test_shares_hold_each_test_once(check, tmp_path):
    journal = importlib.import_module("journal")
    shares = [[SimpleNamespace(nodeid=i) for i in range(50)] for _ in range(3)]
    for index, items in enumerate(shares):
        journal.Journal(tmp_path / "absent", index, 3).pytest_collection_modifyitems(items)
    assert all(shares)
    assert sorted(item.nodeid for items in shares for item in items) == [*range(50)]


def test_rounds_are_chosen_by_name_and_keep_their_order(check):
    rounds = check.rounds.plan_rounds(on_simulator=False, processes=16)

    def choose(*choices):
        return [own.name for own in check.rounds.choose_rounds(rounds, choices)]

    assert choose("sampling", "attention..caches") == [
        *("attention", "attention-suite", "caches", "sampling")
    ]
    assert len(choose()) == len({own.name for own in rounds})
    with pytest.raises(ValueError, match="no round 'draft', only attention, "):
        choose("attention..draft")


def test_every_file_of_the_check_is_in_a_round_and_no_file_of_the_suite_in_two(check):
    jobs = [job for own in check.rounds.plan_rounds(True, processes=1) for job in own.jobs]
    files = [Path(word) for job in jobs for word in job.command if "/test_" in word]
    assert {own for own in files if own.parent == SOURCES} == {*SOURCES.glob("test_*.py")}
    suite = [own.name for own in files if own.parent != SOURCES]
    assert len(suite) == len({*suite})
    assert {"test_attention.py", "test_acceptance.py", "test_law.py"} <= {*suite}


def refusal(*arguments):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert result.returncode == 1
    return result.stderr.strip()


def test_a_bundle_over_its_limit(check, tmp_path):
    with (wheel := tmp_path / "large.whl").open("wb") as file:
        file.truncate(61 << 20)
    message = refusal(SOURCES / "prepare.py", tmp_path / "bundle", wheel)
    assert message == "the bundle takes 61.0 MiB, of 60 at most"


def test_a_missing_package():
    assert refusal("-E", "-S", SOURCES / "run.py").endswith("lacks numpy, pytest, torch")


def test_a_report_that_cannot_be_written(tmp_path):
    assert "cannot write" in refusal(SOURCES / "run.py", f"--report={tmp_path}/absent/report.md")


def test_a_wheel_that_this_python_cannot_load(tmp_path):
    shutil.copytree(SOURCES, tmp_path / "test/gpu")
    with zipfile.ZipFile(tmp_path / "spec_kernels-cp399.whl", "w") as wheel:
        wheel.writestr("platform.py", "raise ImportError('another version')")
    message = refusal(tmp_path / "test/gpu/run.py")
    assert "cannot check spec_kernels-cp399.whl" in message
    assert message.endswith("ImportError: another version")
