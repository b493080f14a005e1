"""How a source's GPU kernels are launched, and what ptxas says that they occupy on an H100."""

import functools
import math
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from spec_kernels._jit.cache import COMPILER

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
H100_SMS = 132


def _emit(form: str, source: Path, depths: str) -> str:
    command = [str(COMPILER), str(source), "--target=sm_90", f"--depths={depths}", f"--emit={form}"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@dataclass(frozen=True)
class Launch:
    kernel: str
    entry: str
    is_split: bool
    blocks_per_request: int
    threads: int
    dynamic_shared_bytes: int


@functools.cache
def list_launches(source: Path = EXAMPLES / "accept.mlir", depths: str = "4") -> list[Launch]:
    launches = []
    lowered = _emit("mlir", source, depths)
    for kernel, text in re.findall(r"llvm\.func @(\w+)(.*#kernel\.launch.*)", lowered):
        fields = dict(re.findall(r'(\w+) = (?:"|array<i32: )?(\w+)', text))
        teams, threads = int(fields.get("teams", 1)), int(fields["reqntid"])
        is_split, shared = "max_batch" in fields, int(fields.get("shared", 0))
        launches.append(Launch(kernel, fields["entry"], is_split, teams, threads, shared))
    return launches


@dataclass(frozen=True)
class Resources:
    registers: int
    shared_bytes: int
    spilled_bytes: int

    def resident_blocks(self, threads: int) -> int:
        """Blocks on one SM of an H100, by the rules of the toolkit's cuda_occupancy.h."""
        warps = threads // 32
        registers_per_warp = math.ceil(32 * self.registers / 256) * 256
        warps_by_registers = 4 * (16384 // registers_per_warp)
        allocated_bytes = math.ceil((self.shared_bytes + 1024) / 128) * 128
        return min(32, min(64, warps_by_registers) // warps, 228 * 1024 // allocated_bytes)


def find_ptxas() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which("ptxas") or shutil.which("ptxas", path=toolkit)


def assemble(
    ptxas: str, source: Path = EXAMPLES / "accept.mlir", depths: str = "4"
) -> dict[str, Resources]:
    command = [ptxas, "-v", "--gpu-name=sm_90", "-o", os.devnull, "-"]
    ptx = _emit("ptx", source, depths)
    log = subprocess.run(command, input=ptx, capture_output=True, text=True, check=True)
    # ptxas sees only the static shared memory.
    dynamic = {own.kernel: own.dynamic_shared_bytes for own in list_launches(source, depths)}
    kernels = {}
    for section in log.stderr.split("Compiling entry function '")[1:]:
        found = {
            unit: int(n) for n, unit in re.findall(r"(\d+) (?:bytes )?(spill \w+|\w+)", section)
        }
        name = section.partition("'")[0]
        shared_bytes = found.get("smem", 0) + dynamic[name]
        kernels[name] = Resources(found["registers"], shared_bytes, found["spill stores"])
    return kernels
