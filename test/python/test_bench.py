"""The benchmarks' command, run as a user runs it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SUBJECTS = sorted(path.parent.name for path in ROOT.glob("bench/*/__init__.py"))
QUICK = ["overheads", "--only", "calls", "--rounds", "1"]

BEFORE = """# Speed

<!-- bench: overheads-compile -->
| Another part of the subject |
<!-- end -->

Prose that names `<!-- bench: overheads-calls -->`.

<!-- bench: overheads-calls -->
"""
AFTER = """<!-- end -->

<!-- bench: scaling -->
| Another subject |
<!-- end -->
"""


def bench(*arguments, options=()):
    command = [sys.executable, *options, "-m", "bench", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_the_subjects_are_listed_without_importing_anything_slow():
    run = bench(options=["-X", "importtime"])
    assert run.returncode == 0
    assert "linear" in SUBJECTS
    assert re.findall(r"^    (\w+)", run.stdout, re.M) == [*SUBJECTS, "all"]
    imported = set(re.findall(r"\| +(\w+)", run.stderr))
    assert "argparse" in imported
    assert not imported & {"numpy", "spec_kernels", "torch"}


def test_writing_replaces_only_the_blocks_of_the_tables_that_ran(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"{BEFORE}| stale |\n{AFTER}")
    run = bench(*QUICK, "--write", "--page", page)
    assert run.returncode == 0, run.stderr

    (block,) = re.fullmatch(
        f"{re.escape(BEFORE)}(.*){re.escape(AFTER)}", page.read_text(), re.S
    ).groups()
    caption, table, origin = block.split("\n\n")
    assert f"{caption}\n\n{table}" in run.stdout
    assert re.search(r"^\| `sk.accept` +\| NumPy +\| +[\d.,]+ \|$", table, re.M)
    assert origin.startswith(f"Measured by `.venv/bin/python -m bench {' '.join(QUICK)}` on ")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot read"),
        (BEFORE, "page.md:9: the block of overheads-calls needs a line `<!-- end -->`"),
        (BEFORE + BEFORE + AFTER, "page.md:9: the block of overheads-calls needs a line"),
        (2 * (BEFORE + AFTER), "page.md:17: there is already a block for overheads-compile"),
    ],
    ids=["missing", "open at the end", "open at the next block", "twice"],
)
def test_a_bad_page_is_refused_before_anything_is_measured(text, message, tmp_path):
    page = tmp_path / "page.md"
    if text:
        page.write_text(text)
    run = bench(*QUICK, "--write", "--page", page)
    assert (run.returncode, run.stdout) == (1, "")
    assert message in run.stderr
