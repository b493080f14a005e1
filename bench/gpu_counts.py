"""Prints what the GPU kernels read, write and occupy, from the simulator and from ptxas."""

import ctypes
import functools
import math
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias
from unittest import mock

import ml_dtypes
import numpy as np

import spec_kernels as sk
from simulator import Tensor, load_simulator
from spec_kernels._arrays import Framework
from spec_kernels._jit.cache import COMPILER
from timing import print_table

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "accept.mlir"
QWEN_VOCABULARY, GPT2_VOCABULARY = 151936, 50257
DEPTH = 4
SECTOR_BYTES = 32
H100_SMS = 132

Array: TypeAlias = np.ndarray[Any, Any]


def get_traffic(names: Sequence[bytes]) -> Array:
    """Returns the bytes read and written so far, then the sectors, for each tensor."""
    traffic = (ctypes.c_uint64 * 4 * len(names))()
    for name, own in zip(names, traffic, strict=True):
        load_simulator().spec_sim_get_tensor_traffic(name, own)
    return np.array(traffic, np.int64)


class RowMeter:
    """Counts the next call's reads row by row: the simulator charges an access to the first
    declared tensor that holds it, and these come before the runtime's own."""

    def __init__(self, name: str, logits: Array) -> None:
        self._shape = logits.shape[:-1]
        self._names = [f"{name}{index}".encode() for index in np.ndindex(self._shape)]
        self._before = self._traffic()
        for label, row in zip(self._names, logits.reshape(-1, logits.shape[-1]), strict=True):
            tensor = Tensor(label, row.ctypes.data, row.nbytes)
            if load_simulator().spec_sim_declare_tensor(ctypes.byref(tensor)):
                raise RuntimeError(f"the simulator refused {label!r}")

    def _traffic(self) -> Array:
        return get_traffic(self._names).reshape(*self._shape, 4)

    def read(self) -> tuple[Array, Array]:
        """Returns the bytes and the sectors read from each row."""
        traffic = self._traffic() - self._before
        return traffic[..., 0], traffic[..., 2]


@dataclass(frozen=True)
class Counts:
    """One call. The arrays are [B, rows]: the target's rows, then the draft's."""

    totals: dict[str, int]
    row_bytes: int
    bytes_read: Array
    sectors_read: Array
    on_path: Array

    @property
    def reads(self) -> float:
        """Bytes read from the logits, over their size."""
        return float(self.bytes_read.mean() / self.row_bytes)

    @property
    def path_reads(self) -> float:
        return float(self.bytes_read[self.on_path].mean() / self.row_bytes)

    @property
    def off_path_bytes(self) -> int:
        return int(self.bytes_read[~self.on_path].sum())

    @property
    def sector_use(self) -> float:
        return float(self.bytes_read.sum() / (SECTOR_BYTES * self.sectors_read.sum()))

    @property
    def overall_sector_use(self) -> float:
        return self.totals["bytes_read"] / (SECTOR_BYTES * self.totals["sectors_read"])


@dataclass(frozen=True)
class Case:
    """Logits are uniform from 0 to `spread`."""

    vocabulary: int = QWEN_VOCABULARY
    top_p: float = 1.0
    spread: float = 8.0


PLAIN, TOP_P = Case(), Case(top_p=0.9)


def allocate(shape: tuple[int, ...], dtype: Any = np.int32) -> Array:
    """Aligns as cuMemAlloc would, which decides how accesses fall into sectors."""
    size = np.dtype(dtype).itemsize * math.prod(shape)
    memory = np.empty(size + 256, np.uint8)
    start = -memory.ctypes.data % 256
    aligned: Array = memory[start : start + size].view(dtype).reshape(shape)
    return aligned


def _random_logits(case: Case, *rows: int) -> Array:
    shape = (*rows, case.vocabulary)
    logits = allocate(shape, ml_dtypes.bfloat16)
    random = np.random.default_rng(shape)
    for request in logits:
        request[...] = case.spread * random.random(request.shape, np.float32)
    return logits


def _count(
    op: Any, case: Case, logits: dict[str, Array], on_path: Array, **others: Array
) -> tuple[Any, Counts]:
    requests = np.arange(len(on_path))
    sampling = sk.Sampling(np.full(len(on_path), 0.8, np.float32), top_p=case.top_p)
    before = sk.simulator_counts()
    meters = [RowMeter(name, rows) for name, rows in logits.items()]
    # The package allocates the workspace and the outputs.
    with mock.patch.object(Framework, "empty", staticmethod(allocate)):
        result = op(
            **logits, **others, sampling=sampling, seeds=requests, positions=requests, device="sim"
        )
    totals = {name: count - before[name] for name, count in sk.simulator_counts().items()}
    read, sectors = map(np.column_stack, zip(*(meter.read() for meter in meters), strict=True))
    row_bytes = 2 * next(iter(logits.values())).shape[-1]
    return result, Counts(totals, row_bytes, read, sectors, on_path)


@functools.cache
def count_draft(batch: int, case: Case = PLAIN) -> Counts:
    logits = {"logits": _random_logits(case, batch)}
    return _count(functools.partial(sk.draft, slot=0), case, logits, np.ones((batch, 1), bool))[1]


@functools.cache
def count_accept(accepted: tuple[int, ...], case: Case = PLAIN) -> Counts:
    """Counts a batch in which request b accepts `accepted[b]` drafts."""
    lengths = np.array(accepted)[:, None]
    target = _random_logits(case, len(accepted), DEPTH + 1)
    draft = _random_logits(case, len(accepted), DEPTH)
    # Every draft is token 0, which the target finds either likelier or all but impossible.
    draft[:, :, 0] = 8
    target[:, :, 0] = np.where(np.arange(DEPTH + 1) < lengths, 10, -30)
    on_path = np.hstack([np.arange(DEPTH + 1) <= lengths, np.arange(DEPTH) <= lengths])

    logits = {"target_logits": target, "draft_logits": draft}
    tokens = np.zeros((len(accepted), DEPTH), np.int32)
    result, counts = _count(sk.accept, case, logits, on_path, draft_tokens=tokens)
    if tuple(result.counts - 1) != accepted:
        raise RuntimeError(f"meant to accept {accepted} drafts, but took {result.counts - 1}")
    return counts


def count_worst_single(case: Case = PLAIN) -> Counts:
    """Batch 1, with whichever outcome reads most."""
    outcomes = (count_accept((accepted,), case) for accepted in range(DEPTH + 1))
    return max(outcomes, key=lambda counts: counts.reads)


def count_mixed_batch(case: Case = PLAIN) -> Counts:
    """Batch 64, whose requests accept 0 to 4 drafts in turn."""
    return count_accept(tuple(b % (DEPTH + 1) for b in range(64)), case)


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
def list_launches(source: Path = EXAMPLE, depths: str = str(DEPTH)) -> list[Launch]:
    launches = []
    lowered = _emit("mlir", source, depths)
    for kernel, text in re.findall(r"llvm\.func @(\w+)(.*#row\.launch.*)", lowered):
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


def assemble(ptxas: str, source: Path = EXAMPLE, depths: str = str(DEPTH)) -> dict[str, Resources]:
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


def _print_traffic(title: str, case: Case) -> None:
    calls = {
        "`draft`, batch 1": count_draft(1, case),
        "`draft`, batch 64": count_draft(64, case),
        "`accept`, batch 1, all accepted": count_accept((DEPTH,), case),
        "`accept`, batch 1, first rejected": count_accept((0,), case),
        "`accept`, batch 1, worst rejection": count_worst_single(case),
        "`accept`, batch 64": count_mixed_batch(case),
    }
    header = ["Call", "Launches", "Blocks", "Reads", "Reads of the path", "Bytes off the path"]
    header += ["Sector use, logits", "Sector use, all", "Bank conflicts", "Bytes written"]
    rows = [
        [
            name,
            str(counts.totals["launches"]),
            str(counts.totals["blocks"]),
            f"{counts.reads:.2f}",
            f"{counts.path_reads:.2f}",
            f"{counts.off_path_bytes:,}",
            f"{counts.sector_use:.1%}",
            f"{counts.overall_sector_use:.1%}",
            str(counts.totals["bank_conflicts"]),
            f"{counts.totals['bytes_written']:,}",
        ]
        for name, counts in calls.items()
    ]
    print_table(title, header, rows)


def _print_kernels(ptxas: str) -> None:
    assembled = assemble(ptxas)
    header = ["Kernel", "Batch", "Blocks a request", "Threads", "Registers", "Shared bytes"]
    header += ["Spilled bytes", "Blocks an SM", "Occupancy"]
    rows = []
    for launch in list_launches():
        used = assembled[launch.kernel]
        resident = used.resident_blocks(launch.threads)
        numbers = [launch.blocks_per_request, launch.threads, used.registers, used.shared_bytes]
        numbers += [used.spilled_bytes, resident]
        form = "under 64" if launch.is_split else "64 or more"
        occupancy = f"{resident * launch.threads / 2048:.0%}"
        rows.append([f"`{launch.kernel}`", form, *map(str, numbers), occupancy])
    print_table(f"Kernels at V={QWEN_VOCABULARY}, on an H100 ({H100_SMS} SMs):", header, rows)


def main() -> None:
    _print_traffic(f"Traffic at V={QWEN_VOCABULARY}:", PLAIN)
    _print_traffic("The same with top-p 0.9:", TOP_P)
    _print_traffic(f"Traffic at V={GPT2_VOCABULARY}:", Case(GPT2_VOCABULARY))
    tiny = count_accept((DEPTH,), Case(top_p=0.9, spread=0.001))
    print(f"\nTop-p on logits under 0.001, batch 1, all accepted: {tiny.reads:.2f} reads")
    if ptxas := find_ptxas():
        _print_kernels(ptxas)
    else:
        print("\nThe table of kernels needs ptxas, from the CUDA toolkit.")


if __name__ == "__main__":
    main()
