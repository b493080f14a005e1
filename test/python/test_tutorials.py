"""The tutorials quote the project's real code, and their commands print what they say."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from spec_kernels._jit.cache import COMPILER

ROOT = Path(__file__).parents[2]


def read(name):
    return (ROOT / "docs" / "tutorials" / f"{name}.md").read_text()


def find_quotations(page):
    quotations = re.findall(r"^`(\S+)`\n\n```(cpp|tablegen|python)\n(.*?)```", page, re.S | re.M)
    compiled = [language for _, language, _ in quotations if language != "python"]
    assert len(compiled) == len(re.findall(r"```(?:cpp|tablegen)", page)) > 0
    return [(path, code) for path, _, code in quotations]


@pytest.fixture(params=["op", "processor", "rule"])
def page(request):
    return read(request.param)


def test_quoted_code_is_in_its_file(page):
    for path, code in find_quotations(page):
        # A line of three dots stands for code that is left out.
        parts = [" ".join(part.split()) for part in re.split(r"^ *\.\.\.$", code, flags=re.M)]
        source = " ".join((ROOT / path).read_text().split())
        assert re.search(".*".join(map(re.escape, parts)), source), path


def names_embed(path):
    """Tells whether a file's code defines the op or depends on its name. A call does neither."""
    text = path.read_text()
    if path.suffix != ".py":
        return re.search(r'Embed(?!ding)|"(spec\.)?embed"', re.sub(r"//.*", "", text))
    nodes = ast.walk(ast.parse(text))
    return any(isinstance(n, ast.Constant) and n.value in ("embed", "spec.embed") for n in nodes)


def test_the_op_takes_six_files_and_the_tutorial_quotes_each():
    kinds = {".c", ".cmake", ".cpp", ".h", ".py", ".td", ".txt"}
    folders = "cmake", "include", "lib", "python", "runtime", "tools"
    files = [path for folder in folders for path in (ROOT / folder).rglob("*")]
    found = {str(p.relative_to(ROOT)) for p in files if p.suffix in kinds and names_embed(p)}
    # One is generated, and the other only uses the op.
    found -= {"python/spec_kernels/_ir/table.py", "lib/Model/Import/Pass.cpp"}
    assert found == {path for path, _ in find_quotations(read("op"))}
    assert len(found) <= 6


def test_the_processor_is_all_quoted_in_under_a_hundred_lines():
    quoted = "".join(code for _, code in find_quotations(read("processor")))
    assert quoted.count("\n") < 100
    for folder in "include", "lib", "tools", "runtime":
        for path in filter(Path.is_file, (ROOT / folder).rglob("*")):
            for line in path.read_text().splitlines():
                assert "TopA" not in line or line.strip() in quoted, path


def test_the_rules_prototype():
    (code,) = re.findall(r"```python\n(.*?)```", read("rule"), re.S)
    exec(code, {})


def test_commands_print_what_follows_them(page, tmp_path):
    runs = re.findall(r"```sh\n(.*?)```.*?```text\n(.*?)\n```", page, re.S)
    assert len(runs) == page.count("```sh") > 0
    path = os.pathsep.join([str(COMPILER.parent), str(Path(sys.executable).parent), os.defpath])
    for commands, expected in runs:
        output = subprocess.check_output(
            ["bash", "-ec", commands], cwd=tmp_path, env=os.environ | {"PATH": path}, text=True
        )
        assert output.count(expected) == max(commands.count("spec-run"), 1)
