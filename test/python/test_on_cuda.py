"""`pytest --device=cuda` needs a GPU, and takes host arrays to it and back.

The runtime loads one driver for good, so each of these has a process of its own.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from spec_kernels._commands.tools import PREFIX

TESTS = Path(__file__).with_name("test_kv_updates.py")


def run_on_cuda(driver, *options):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--device=cuda", TESTS]
    environment = os.environ | {"SPEC_CUDA_DRIVER": str(driver)}
    environment["SPEC_TEST_CACHE"] = os.environ["SPEC_KERNELS_CACHE"]
    return subprocess.run([*command, *options], env=environment, capture_output=True, text=True)


def test_no_gpu_is_an_error(tmp_path):
    result = run_on_cuda(tmp_path / "libcuda.so.1")
    assert result.returncode
    assert "--device=cuda needs a GPU" in result.stderr


def test_strided_and_overlapping_arrays_are_updated_in_the_drivers_memory():
    """As a driver, the simulator lets a kernel touch only what `cuMemAlloc` gave."""
    result = run_on_cuda(PREFIX / "lib/libspec_simulator.so", "-vk", "strided_rows or overlapping")
    assert result.returncode == 0, result.stdout
    passed = re.findall(r"\[(\S+)\] PASSED", result.stdout)
    assert passed
    assert all("cuda" in name for name in passed)
    assert f"{len(passed)} calls ran on sm_" in result.stdout
