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
# These need more set-up, which their own tests have.
TESTED_ELSEWHERE = {f"docs/{name}.md" for name in ("audit", "deployment", "programs")}


def find_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if find_blocks(page, "python") and page not in TESTED_ELSEWHERE]
)
def test_python_examples(page):
    exec("\n".join(find_blocks(page, "python")), {})


def run_shell(script, folder):
    path = [str(COMPILER.parent), str(Path(sys.executable).parent), os.environ["PATH"]]
    run = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=os.environ | {"PATH": os.pathsep.join(path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-2000:]
    return run.stdout


@pytest.mark.parametrize("page", ["c-api", "commands"])
def test_shell_examples(page, tmp_path):
    for folder in ("build", "examples", "runtime"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    blocks = find_blocks(f"docs/{page}.md", "sh")
    assert blocks
    # The other depths and GPU would only take longer.
    run_shell("".join(blocks).replace("1,2,4,8", "4").replace("sm_80,", ""), tmp_path)


def test_the_c_example_compiles(tmp_path):
    (source,) = find_blocks("docs/c-api.md", "c")
    (tmp_path / "example.c").write_text(source)
    run_shell(f"cc -c -Wall -Werror -I'{ROOT}/runtime/include' example.c", tmp_path)


def is_excerpt(shown, output):
    """Three dots stand for any text. Spaces and the names of SSA values may differ."""

    def normalize(text):
        return " ".join(re.sub(r"%[\w#-]+", "%", text).split())

    rest = normalize(output)
    for part in shown.split("..."):
        _, found, rest = rest.partition(normalize(part)) if part.strip() else ("", True, rest)
        if not found:
            return False
    return True


def test_an_excerpt_must_be_whole_and_in_order():
    output = "%0 = first %a\n  %1 = second %0\n  third"
    assert is_excerpt("%x = first %y\n...\nthird\n", output)
    assert not is_excerpt("%x = first %y\nthird", output)
    assert not is_excerpt("third ... first", output)


@pytest.mark.parametrize(("page", "name"), [("architecture", "head"), ("programs", "guide")])
def test_the_compiler_prints_what_the_page_shows(page, name, tmp_path):
    (tmp_path / f"{name}.mlir").write_text("\n".join(find_blocks(f"docs/{page}.md", "mlir")))
    sessions = find_blocks(f"docs/{page}.md", "console")
    assert sessions
    for session in sessions:
        command, shown = re.fullmatch(r"\$ (.*?[^\\])\n(.+)", session, re.S).groups()
        assert is_excerpt(shown, run_shell(command, tmp_path)), command


def test_the_guide_to_programs(tmp_path, monkeypatch):
    page = "docs/programs.md"
    (tmp_path / "guide.mlir").write_text("\n".join(find_blocks(page, "mlir")))
    run_shell("".join(find_blocks(page, "sh")), tmp_path)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(find_blocks(page, "python")), {})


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
