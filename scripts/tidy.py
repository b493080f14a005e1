"""Runs clang-tidy on each source of a build that has changed since it last passed.

A source has changed if its command, the checks or any of the project's files that it includes has.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE_FOLDERS = {"bench", "engine", "examples", "lib", "python", "runtime", "test", "tools"}
USING_DECLARATION = re.compile(r"^\s*using (?!namespace\b)[^=;]*;", re.MULTILINE)


@dataclass(frozen=True)
class Run:
    source: Path
    command: list[str]
    folder: str
    options: tuple[str, ...] = ()


def is_unity(source: Path) -> bool:
    """Whether this is CMake's file that includes the sources of one of our folders."""
    return source.parent.name == "Unity"


def is_ours(source: Path) -> bool:
    if is_unity(source):
        return True
    return source.is_relative_to(ROOT) and source.relative_to(ROOT).parts[0] in SOURCE_FOLDERS


def read_command(text: str, source: Path) -> list[str]:
    """Returns a compile command without its source and its output file."""
    words = shlex.split(text)
    words.remove(str(source))
    output = words.index("-o")
    return words[:output] + words[output + 2 :]


def fingerprint(run: Run, settings: bytes) -> str:
    command = [*run.command, str(run.source)]
    rule = subprocess.run([*command, "-M"], cwd=run.folder, capture_output=True, text=True).stdout
    digest = hashlib.sha256(settings + " ".join([*command, *run.options]).encode())
    for name in shlex.split(rule.replace("\\\n", " "))[1:]:
        path = Path(run.folder, name)
        if path.is_relative_to(ROOT):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def list_runs(entry: dict[str, str]) -> Iterator[Run]:
    source = Path(entry["file"])
    run = Run(source, read_command(entry["command"], source), entry["directory"])
    yield run
    if is_unity(source):
        # This check sees only the main file, so the sources that it applies to are parsed again.
        for member in map(Path, re.findall(r'^#include "(.*)"', source.read_text(), re.MULTILINE)):
            if USING_DECLARATION.search(member.read_text()):
                yield replace(run, source=member, options=("--checks=-*,misc-unused-using-decls",))


def main(tidy: str, build: Path) -> int:
    passed = build / "tidy-passed"
    passed.mkdir(exist_ok=True)
    settings = subprocess.check_output([tidy, "--version"]) + (ROOT / ".clang-tidy").read_bytes()

    def check(run: Run) -> bool:
        stamp = passed / fingerprint(run, settings)
        if stamp.exists():
            return True
        options = ["--quiet", f"--config-file={ROOT}/.clang-tidy", *run.options]
        command = [tidy, *options, str(run.source), "--", *run.command[1:]]
        result = subprocess.run(command, cwd=run.folder, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout, result.stderr, flush=True)
            return False
        stamp.touch()
        return True

    entries = json.loads((build / "compile_commands.json").read_text())
    sources = {entry["file"]: entry for entry in entries if is_ours(Path(entry["file"]))}
    runs = [run for entry in sources.values() for run in list_runs(entry)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(check, runs))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
