"""Runs a call on `spec-run`'s f64 interpreter, which defines the right answer."""

import os
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from spec_kernels import _native
from spec_kernels._arrays import HostArray, is_torch_tensor, view_on_host, widen_bf16
from spec_kernels._jit.cache import COMPILER, raise_if_biased


def _list_fp8_values() -> HostArray:
    """Returns the value of each FP8 e4m3 code whose sign is clear. They ascend to a NaN."""
    exponent, fraction = np.divmod(np.arange(127), 8)
    values = np.ldexp(fraction + 8.0 * (exponent > 0), np.maximum(exponent, 1) - 10)
    return np.append(values, np.nan).astype(np.float32)


def _widen(bits: HostArray) -> HostArray:
    if bits.itemsize == 2:
        return widen_bf16(bits)
    values = _list_fp8_values()
    return np.concatenate([values, -values])[bits]


def _narrow(values: HostArray, bits: Any) -> HostArray:
    """The inverse of `_widen`, for values that have been rounded already."""
    if bits.itemsize == 2:
        return (values.view(np.uint32) >> 16).astype(bits)
    codes: HostArray = np.searchsorted(_list_fp8_values(), abs(values)) + 128 * np.signbit(values)
    return codes.astype(bits)


def store(target: Any, values: HostArray) -> None:
    """Writes what `run` returned into an array of any type. A NaN that stays keeps its bits."""
    if is_torch_tensor(target):
        target = _native.view_in_numpy(target)
    if isinstance(target, tuple):
        target, old, new = target[0], _widen(target[0]), _narrow(values, target[0].dtype)
    else:
        old, new = target, values
    np.copyto(target, new, where=~(np.isnan(old) & np.isnan(values)))


def _to_numpy(name: str, value: Any) -> HostArray:
    """NumPy has no bf16 or FP8, so those are widened, and `spec-run` narrows them again."""
    if isinstance(value, tuple):
        value = _widen(value[0])
    elif is_torch_tensor(value) and value.is_floating_point():
        value = value.float()
    elif isinstance(value, float):
        value = np.float32(value)
    array = view_on_host(value)
    if array is None:
        raise ValueError(f"'{name}' must be on the host for the reference to read it")
    return np.asarray(array, order="C")


def run(source: str, inputs: dict[str, object], results: Iterable[str]) -> list[HostArray]:
    with tempfile.TemporaryDirectory(prefix="spec-kernels-") as folder:
        for name, value in inputs.items():
            np.save(Path(folder, name), _to_numpy(name, value))
        outputs = Path(folder, "outputs")
        options = ["--device=reference", f"--inputs={folder}", f"--outputs={outputs}"]
        command = [str(COMPILER.with_name("spec-run")), "-", *options]
        process = subprocess.run(command, input=source.encode(), capture_output=True)
        if process.returncode != 0:
            diagnostics = os.fsdecode(process.stderr)
            raise_if_biased(diagnostics)
            raise ValueError(f"spec-run exited with {process.returncode}:\n{diagnostics}")
        return [np.load(outputs / f"{name}.npy") for name in results]
