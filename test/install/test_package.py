"""What pip installs, from a wheel and from a git URL."""

import hashlib
import json
import re
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from installing import BUILD, ENGINE, ROOT, run

# Every Linux has these. CPU kernels use OpenMP only where they find it.
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|gomp|m|pthread|rt|stdc\+\+))\.so.*")
ADVICE = "pip install 'spec-kernels[models]'"


@pytest.fixture(params=["from_wheel", "from_git"])
def installation(request):
    return request.getfixturevalue(request.param)


def test_kernels_compile_and_run_on_the_package_alone(installation, tmp_path):
    logging = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(tmp_path / "loader")}
    installation.run("python", Path(__file__).with_name("installed_package.py"), variables=logging)

    log = "".join(path.read_text() for path in tmp_path.iterdir())
    package = installation.package
    programs = set(map(Path, re.findall(r"transferring control: (.*)", log)))
    python = installation.home / "venv/bin/python"
    assert programs == {python, package / "bin/spec-compile", package / "bin/spec-run"}

    requests = re.findall(r"file=(.*) \[0\];  (?:needed|dynamically loaded) by (.*) \[0\]", log)
    wanted = {Path(name).name for name, user in requests if package in Path(user).parents}
    found = {Path(path) for path in re.findall(r"calling init: (.*)", log)}
    loaded = {path for path in found if path.name in wanted}
    ours = {path.name for path in loaded if installation.home in path.parents}
    assert {"libspec_runtime.so", "libspec_simulator.so", "libspec_tools.so"} <= ours
    others = {path.name for path in loaded} - ours
    assert {name for name in others if not SYSTEM_LIBRARY.fullmatch(name)} == set()


def test_the_tools_are_on_the_path(installation):
    [metadata] = installation.package.parent.glob("spec_kernels-*.dist-info")
    version = metadata.stem.removeprefix("spec_kernels-")
    for tool in "spec-compile", "spec-generate", "spec-plan", "spec-run", "spec-translate":
        assert installation.run(tool, "--version") == f"{tool} {version}\n"
    assert "missing.mlir" in installation.run("spec-compile", "missing.mlir", "-o=x.so", status=1)

    sweeps = installation.run("spec-opt", ENGINE / "verifier.mlir", "--spec-to-sweeps=depths=1")
    assert "row." in sweeps
    assert "spec.accept" not in sweeps

    options = ["--acceptance=0.8", "--depth=5", "--draft-cost=0", "--json"]
    plan = json.loads(installation.run("spec-plan", *options))
    assert plan == json.loads(run(BUILD / "bin/spec-plan", *options))

    session = (ROOT / "test/Tools/spec-lsp-server.test").read_text()
    answers = installation.run("spec-lsp-server", "-lit-test", input=session)
    assert "the parent of draft token 0" in answers


@pytest.mark.parametrize("targets", ["x86-64-v4,sm_120", "aarch64,sm_80"])
def test_each_back_end_gives_the_library_that_the_tested_compiler_does(
    from_wheel, targets, tmp_path
):
    options = [ENGINE / "verifier.mlir", f"--target={targets}", "--depths=2", "--ptxas=none", "-o"]
    from_wheel.run("spec-compile", *options, tmp_path / "installed.so")
    run(BUILD / "bin/spec-compile", *options, tmp_path / "tested.so")
    assert (tmp_path / "installed.so").read_bytes() == (tmp_path / "tested.so").read_bytes()


def test_the_bytes_that_key_the_cache_stand_for_the_whole_compiler(from_wheel):
    digest = hashlib.sha256((BUILD / "lib/libspec_tools.so").read_bytes()).digest()
    assert digest in (from_wheel.package / "bin/spec-compile").read_bytes()


@pytest.mark.parametrize(
    "call",
    [
        "sk.accelerate(None)",
        "sk.custom_generate(None, None, None, None, None)",
        "sk.generate(None, [[1]])",
        "sk.load('gpt2')",
        "sk.load_mtp(None)",
        "sk.pack(np.ones((32, 64), np.float32)).to('cpu')",
    ],
)
def test_a_function_that_needs_torch_says_what_to_install(from_wheel, call):
    program = f"import numpy as np, spec_kernels as sk; {call}"
    assert from_wheel.run("python", "-c", program, status=1).rstrip().endswith(ADVICE)


@pytest.mark.parametrize("command", ["generate gpt2 Hello", "measure -o profile.json"])
def test_a_command_that_needs_torch_says_what_to_install(from_wheel, command):
    [error] = from_wheel.run("spec-kernels", *command.split(), status=1).splitlines()
    assert error.endswith(ADVICE)


def test_the_wheel_is_fit_to_publish(wheel):
    abi = "cp312-abi3" if sys.version_info >= (3, 12) else r"cp3\d+-cp3\d+"
    assert re.fullmatch(rf"spec_kernels-[^-]+-{abi}-manylinux_2_\d+_.*", wheel.name)
    assert wheel.stat().st_size < 100e6
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {Path(name).name for name in names if "/licenses/" in name} >= {"LICENSE", "NOTICES.txt"}
    assert ("spec_kernels/_native.abi3.so" in names) == ("abi3" in abi)


def test_the_sources_are_complete(distributions, repository):
    """The sdist and a clone have each file of the checkout that the build has read."""
    ninja = ["ninja", "-C", BUILD, "-t"]
    listed = run(*ninja, "inputs", "all", "build.ninja") + run(*ninja, "deps")
    paths = {(BUILD / line.strip().strip("'")).resolve() for line in listed.splitlines()}
    inside = {path.relative_to(ROOT) for path in paths if ROOT in path.parents and path.is_file()}
    read = {str(path) for path in inside if path.parts[0] not in ("build", ".venv")}
    assert {"cmake/AddSpec.cmake", "runtime/call.c", "runtime/error.h"} <= read

    cloned = run("git", "-C", repository, "ls-tree", "-r", "--name-only", "HEAD").splitlines()
    assert read - set(cloned) == set()
    with tarfile.open(*distributions.glob("*.tar.gz")) as sdist:
        assert read - {name.partition("/")[2] for name in sdist.getnames()} == set()
