"""Compiles an instance of a peer's CUDA kernel with nvcc, and launches it in the simulator."""

import ctypes
import hashlib
import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import torch

from harness.peers.releases import cached, run
from harness.simulator import Tensor, load_simulator

NVCC = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")
_WRITABLE, _ALLOW_RACES = 1, 4


def _call(name: str, *arguments: Any) -> None:
    if getattr(load_simulator(), name)(*arguments):
        raise RuntimeError(f"{name}: {load_simulator().spec_sim_last_error().decode()}")


def _push_context() -> None:
    context = ctypes.c_void_p()
    _call("cuInit", 0)
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    _call("cuCtxPushCurrent_v2", context)


def _compile(source: str, flags: Sequence[str]) -> str:
    def make(output: Path) -> None:
        if NVCC is None:
            raise RuntimeError("nvcc was not found")
        path = output.with_suffix(".cu")
        path.write_text(source)
        run("compile a peer's kernel", NVCC, "-ptx", "-arch=sm_90", *flags, path, "-o", output)

    digest = hashlib.sha256(repr((source, flags)).encode()).hexdigest()
    return cached(f"{digest[:16]}.ptx", make).read_text()


class Kernel:
    """The kernel `instance` of `header`, with `shared_bytes`, a C++ constant, of dynamic shared
    memory. Races are allowed on the arguments named in `racy`."""

    def __init__(
        self,
        header: Path,
        instance: str,
        flags: Sequence[str],
        shared_bytes: str = "0",
        racy: Collection[str] = (),
    ) -> None:
        self.racy = racy
        ptx = _compile(
            f'#include "{header}"\n'
            f"auto kernel = {instance};\n"
            f"__device__ unsigned long long shared_bytes = {shared_bytes};\n",
            flags,
        )
        size = re.search(r"shared_bytes = (\d+);", ptx)
        self._shared_bytes = int(size[1]) if size else 0

        # The header's other kernels may call printf, which the simulator refuses.
        name = instance.partition("<")[0].rpartition("::")[2]
        entries = re.compile(r"^(?:\.\w+ )?\.entry (\w+)\(.*?^\}", re.MULTILINE | re.DOTALL)
        (entry,) = (found for found in entries.findall(ptx) if name in found)
        ptx = entries.sub(lambda found: found[0] if found[1] == entry else "", ptx)
        ptx = re.sub(r"^\.extern \.func[^;]*;", "", ptx, flags=re.MULTILINE)

        module, self._function = ctypes.c_void_p(), ctypes.c_void_p()
        _push_context()
        try:
            _call("cuModuleLoadData", ctypes.byref(module), ptx.encode())
            _call("cuModuleGetFunction", ctypes.byref(self._function), module, entry.encode())
        finally:
            _call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))

    def launch(self, blocks: int, threads: int, **arguments: Any) -> None:
        """The arguments are in the kernel's order: tensors, None for a null pointer, and ctypes
        scalars. Their names appear in the simulator's messages."""
        _push_context()
        try:
            values = [
                _to_parameter(name, value, name in self.racy) for name, value in arguments.items()
            ]
            pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            sizes = (blocks, 1, 1, threads, 1, 1, self._shared_bytes)
            _call("cuLaunchKernel", self._function, *sizes, None, pointers, None)
        finally:
            load_simulator().spec_sim_clear_tensors()
            _call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))


def _to_parameter(name: str, value: Any, racy: bool) -> Any:
    if not isinstance(value, torch.Tensor):
        return ctypes.c_void_p() if value is None else value
    if not value.is_contiguous():
        raise ValueError(f"{name} must be contiguous")
    flags = _WRITABLE | (_ALLOW_RACES if racy else 0)
    tensor = Tensor(name.encode(), value.data_ptr(), value.nbytes, 0, flags)
    if value.numel():
        _call("spec_sim_declare_tensor", ctypes.byref(tensor))
    return ctypes.c_void_p(value.data_ptr())
