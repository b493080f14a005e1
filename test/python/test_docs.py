"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from spec_kernels._jit.cache import COMPILER

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
# These need more set-up, which the tests of their subjects have.
TESTED_ELSEWHERE = {f"docs/{name}.md" for name in ("audit", "deployment", "torch")}


def find_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if find_blocks(page, "python") and page not in TESTED_ELSEWHERE]
)
def test_python_examples(page):
    exec("\n".join(find_blocks(page, "python")), {})


@pytest.mark.parametrize("page", ["architecture", "c-api", "tools"])
def test_shell_examples(page, tmp_path):
    for folder in ("build", "examples", "runtime"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    path = [str(COMPILER.parent), str(Path(sys.executable).parent), os.environ["PATH"]]
    blocks = find_blocks(f"docs/{page}.md", "sh")
    assert blocks
    # The other depths and GPU would only take longer.
    script = "".join(blocks).replace("1,2,4,8", "4").replace("sm_80,", "")
    run = subprocess.run(
        ["bash", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": os.pathsep.join(path)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr[-2000:]


def test_the_readmes_source_compiles():
    (source,) = find_blocks("README.md", "mlir")
    command = [COMPILER, "-", "--target=sm_90", "--depths=4", "--emit=ptx"]
    assert ".entry spec_step_d4" in subprocess.check_output(command, input=source, text=True)


def list_anchors(path):
    prose = re.sub(r"```.*?```", "", path.read_text(), flags=re.S)
    titles = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    path = ROOT / page
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        assert not anchor or anchor in list_anchors(target), f"{file}#{anchor}"
