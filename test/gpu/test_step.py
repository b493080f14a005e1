"""A whole step from one library, which holds the scheduler's kernels among the others."""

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


@pytest.fixture(scope="module")
def path(machine, tmp_path_factory):
    target = _native.device_target(DeviceKind[machine.device.upper()], 0)
    flags = ["--depths=6", "--rows=32", f"--target={target}", "--ptxas=none"]
    built = tmp_path_factory.mktemp("step") / "libstep.so"
    built.write_bytes(compile_source((HERE / "step.mlir").read_text(), flags))
    return built


def test_a_whole_step_is_one_graph(path):
    """On the simulator too this is the driver's own graph, as the simulator is the driver."""
    folders = [str(PREFIX / "lib"), os.environ.get("LD_LIBRARY_PATH")]
    environment = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders))}
    command = [HERE / "step-example", path, "cuda"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "got the tokens of plain decoding" in result.stdout, result.stderr


def test_a_library_runs_on_the_current_stream(path, machine):
    library = sk.Library(path, machine.device)
    weight = torch.randn(256, 64).bfloat16().float().to(machine.memory)
    tokens = torch.tensor([3, 200], dtype=torch.int32, device=machine.memory)
    (table,) = library.pack_table(weight)
    found, _ = machine.capture(lambda: library.embed(tokens, table))()
    assert found.float().equal(weight[tokens])
