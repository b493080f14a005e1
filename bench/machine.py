"""What the CPU can do at best, and the conditions under which it is measured."""

import ctypes
import functools
import os
import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path

import torch

from bench.timing import Run
from spec_kernels import _native
from spec_kernels._arrays import DeviceKind

PROBES = Path(__file__).parent.parent / "build/lib/libprobes.so"
_AVX512 = ("x86-64-v4", "x86-64-v4-vnni", "x86-64-v4-bf16")
_FMA_PROBES = {"x86-64-v3": "fma_256", **dict.fromkeys(_AVX512, "fma_512")}


@functools.cache
def load_probes() -> ctypes.CDLL:
    if not PROBES.exists():
        sys.exit(f"{PROBES} is missing; scripts/setup.sh builds it")
    return ctypes.CDLL(str(PROBES))


def get_target() -> str:
    return _native.device_target(DeviceKind.CPU, 0)


def describe() -> str:
    name = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    processor = name[1].strip() if name else platform.machine()
    count, version = torch.get_num_threads(), torch.__version__.partition("+")[0]
    threads = "1 thread" if count == 1 else f"{count} threads"
    return f"{processor} ({get_target()}), with {threads} and torch {version}"


def on_one_thread(run: Run) -> Run:
    """Some of torch's ops are quicker so, and a peer gets the better of its two times."""

    def run_alone() -> None:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        run()
        torch.set_num_threads(threads)

    return run_alone


def make_read_probe(buffers: list[torch.Tensor]) -> Run:
    """The probe only reads the buffers, on the threads that the kernels use."""
    probe = load_probes().read_probe
    probe.argtypes = [ctypes.c_void_p, ctypes.c_int64]
    return lambda: [probe(buffer.data_ptr(), buffer.nbytes) for buffer in buffers]


def make_fma_probe(for_bf16: bool = False) -> Callable[[], int]:
    """The probe returns its operations. It has only the instructions that the kernels may use."""
    has_dot_product = for_bf16 and get_target().endswith("-bf16")
    probe = load_probes()[
        "dot_bf16" if has_dot_product else _FMA_PROBES.get(get_target(), "fma_128")
    ]
    probe.restype = ctypes.c_int64
    return probe


def get_cache_bytes() -> int:
    """Returns the size of the largest cache, or 0 if the system does not tell."""
    files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((int(file.read_text().strip().removesuffix("K")) << 10 for file in files), default=0)


def _read_sizes(path: str) -> dict[str, int]:
    found = re.findall(r"(\w+): +(\d+) kB", Path(path).read_text())
    return {name: int(size) << 10 for name, size in found}


def get_free_bytes() -> int:
    return _read_sizes("/proc/meminfo")["MemAvailable"]


def get_huge_page_share() -> float:
    sizes = _read_sizes("/proc/self/smaps_rollup")
    return sizes["AnonHugePages"] / sizes["Anonymous"]


def restart_on_huge_pages() -> None:
    """NumPy asks for huge pages, but torch and ggml do not. This makes malloc ask for all."""
    tunable, tunables = "glibc.malloc.hugetlb", os.environ.get("GLIBC_TUNABLES")
    if tunable not in (tunables or ""):
        os.environ["GLIBC_TUNABLES"] = ":".join(filter(None, [tunables, f"{tunable}=1"]))
        os.execv(sys.executable, sys.orig_argv)


def count_openmp_runtimes() -> int:
    """With more than one, each pool's idle threads would spin against the other's."""
    maps = Path("/proc/self/maps").read_text()
    return len(set(re.findall(r"/\S*/lib[gi]?omp5?[-.]\S*", maps)))
