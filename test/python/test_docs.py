"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import spec_kernels as sk
from spec_kernels._jit.cache import COMPILER

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
TUTORIALS = sorted(f"docs/tutorials/{path.name}" for path in ROOT.glob("docs/tutorials/*.md"))
# These need more set-up, which the tests of their subjects have.
TESTED_ELSEWHERE = {f"docs/{name}.md" for name in ("audit", "deployment")}


def find_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if find_blocks(page, "python") and page not in TESTED_ELSEWHERE]
)
def test_python_examples(page):
    exec("\n".join(find_blocks(page, "python")), {})


@pytest.mark.parametrize("page", ["architecture", "c-api", "commands"])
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


def read_prose(path):
    return re.sub(r"```.*?```", "", path.read_text(), flags=re.S)


def list_anchors(path):
    titles = re.findall(r"^#+ (.*)", read_prose(path), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def list_links(page):
    path = ROOT / page
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(path)):
        yield (path.parent / file if file else path).resolve(), anchor


@pytest.mark.parametrize("page", [*PAGES, *TUTORIALS, "CHANGELOG.md"])
def test_links(page):
    for target, anchor in list_links(page):
        assert target.exists(), target
        assert not anchor or anchor in list_anchors(target), f"{target}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = {
        target for page in ("README.md", "docs/extending.md") for target, _ in list_links(page)
    }
    assert not {(ROOT / page).resolve() for page in PAGES[1:] + TUTORIALS} - linked


def test_the_pages_that_sources_name_exist():
    folders = [
        "bench",
        "cmake",
        "examples",
        "harness",
        "include",
        "lib",
        "python",
        "runtime",
        "scripts",
        "test",
        "tools",
    ]
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]
    kinds = {".c", ".cpp", ".h", ".mlir", ".py", ".sh", ".td", ".txt"}
    texts = [path.read_text(errors="replace") for path in files if path.suffix in kinds]
    named = {page for text in texts for page in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert named
    assert not {page for page in named if not (ROOT / page).exists()}


def test_every_public_function_is_in_the_python_api():
    words = set(re.findall(r"\w+", (ROOT / "docs/python.md").read_text()))
    assert not {name for name in sk.__all__ if name.islower()} - words
