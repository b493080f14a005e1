"""Whole programs: the example's step, and a loop that is called or bound."""

import os
import subprocess
from pathlib import Path

import pytest
import torch

import spec_kernels as sk
from spec_kernels import _native
from spec_kernels._arrays import DeviceKind
from spec_kernels._commands.tools import PREFIX
from spec_kernels._jit.cache import compile_source

HERE = Path(__file__).parent


@pytest.fixture
def build(machine, tmp_path):
    def compile_file(source):
        target = _native.device_target(DeviceKind[machine.device.upper()], 0)
        flags = ["--depths=6", "--rows=32", f"--target={target}", "--ptxas=none"]
        built = tmp_path / f"lib{source.stem}.so"
        built.write_bytes(compile_source(source.read_text(), flags))
        return built

    return compile_file


def test_a_whole_step_is_one_graph(build):
    """On the simulator too this is the driver's own graph, as the simulator is the driver."""
    folders = [str(PREFIX / "lib"), os.environ.get("LD_LIBRARY_PATH")]
    environment = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders))}
    libraries = build(HERE / "step.mlir"), build(HERE / "weights.mlir")
    command = [HERE / "step-example", *libraries, "cuda"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "got the tokens of plain decoding" in result.stdout, result.stderr


@pytest.mark.parametrize("is_bound", [False, True])
def test_a_program_runs_on_the_current_stream(build, machine, is_bound):
    stack = sk.Library(build(HERE.parent / "Inputs/stack.mlir"), machine.device).stack
    x, gains = torch.randn(5, 2048).to(machine.memory), torch.randn(3, 2048).to(machine.memory)
    replay = machine.capture(stack.bind(x, gains, 3) if is_bound else lambda: stack(x, gains, 3))
    right = x.normal_().double()
    for gain in gains.double():
        right = right + torch.nn.functional.rms_norm(right, [2048], gain, eps=1e-12)
    torch.testing.assert_close(replay()[0], right[:, 1024:].float())
