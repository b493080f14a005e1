"""The tutorials quote the project's real code, and their commands print what they say."""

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
    quotations = re.findall(r"^`(\S+)`\n\n```(?:cpp|tablegen)\n(.*?)```", page, re.S | re.M)
    assert len(quotations) == len(re.findall(r"```(?:cpp|tablegen)", page)) > 0
    return quotations


@pytest.fixture(params=["processor", "rule"])
def page(request):
    return read(request.param)


def test_quoted_code_is_in_its_file(page):
    for path, code in find_quotations(page):
        assert " ".join(code.split()) in " ".join((ROOT / path).read_text().split()), path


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
