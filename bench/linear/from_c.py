"""A linear layer by our C API, called through ctypes as ggml's is."""

import ctypes
import functools
import subprocess
import tempfile
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_void_p
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

import spec_kernels as sk
from bench import machine
from bench.linear.contenders import choose_input_type, pack_copies
from bench.linear.weights import FLOATS, Bind, Call, Contender, Layer
from harness.linear_source import write_source
from spec_kernels import _native
from spec_kernels._jit.cache import COMPILER

# Python's share of a call is slight on a layer of this size or more.
_LARGE_SIZE = 1 << 22
# DLPack's `kDLCPU`, and its code for each type.
_HOST = 1
_CODES = {torch.int32: 0, torch.float32: 2, torch.float16: 2, torch.bfloat16: 4}


class _Device(ctypes.Structure):
    _fields_ = (("kind", c_int32), ("index", c_int32))


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", _Device),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_int64),
    )


class _Options(ctypes.Structure):
    _fields_ = (
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
        ("stream", c_void_p),
        ("threads", c_void_p),
    )


@functools.cache
def _load_runtime() -> ctypes.CDLL:
    """The package's extension links the runtime, and so leads to its functions."""
    runtime = ctypes.CDLL(_native.__file__)
    runtime.spec_last_error.restype = c_char_p
    return runtime


def _check(result: int) -> None:
    if result:
        raise RuntimeError(_load_runtime().spec_last_error().decode())


def _open_library(source: str) -> c_void_p:
    library = c_void_p()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "linear.so")
        command = [str(COMPILER), "-", f"--target={machine.get_target()}", "-o", str(path)]
        subprocess.run(command, input=source, text=True, check=True)
        _check(_load_runtime().spec_library_open(bytes(path), _Device(), byref(library)))
    return library


def _view(matrix: Tensor) -> _Tensor:
    shape, bits = (c_int64 * 2)(*matrix.shape), 8 * matrix.itemsize
    return _Tensor(matrix.data_ptr(), _Device(_HOST), 2, _CODES[matrix.dtype], bits, 1, shape)


class _Calls:
    """A call for each copy. They share one input and one output, which stay in the cache."""

    def __init__(self, library: c_void_p, copies: Sequence[sk.PackedWeight], x: Tensor) -> None:
        runtime, size = _load_runtime(), c_size_t()
        rows, drafts = c_int64(len(x)), c_int64(0)
        _check(runtime.spec_workspace_size(library, b"linear", rows, drafts, byref(size)))
        self._x, self._y = x, x.new_empty(len(x), copies[0].shape[0])
        self._copies, self._workspace = copies, torch.empty(size.value, dtype=torch.uint8)
        self._options = byref(_Options(self._workspace.data_ptr(), size))
        self._call, self._count = partial(runtime.spec_call, library, b"linear"), c_size_t(3)

    def _run(self, arguments: ctypes.Array[_Tensor]) -> Tensor:
        _check(self._call(arguments, self._count, self._options))
        return self._y

    def list_calls(self) -> list[Call]:
        return [
            partial(self._run, (_Tensor * 3)(*map(_view, (self._x, copy.data, self._y))))
            for copy in self._copies
        ]


def _load(format: str, input_type: str, layer: Layer) -> Bind | None:
    if layer.shape.size >= _LARGE_SIZE:
        return None
    shape = layer.shape
    library = _open_library(write_source(shape.outputs, shape.inputs, format, input_type))
    copies = pack_copies(layer, format)
    return lambda x: _Calls(library, copies, x.to(FLOATS[input_type])).list_calls()


def list_ours_from_c(formats: Sequence[str], input_type: str | None) -> list[Contender]:
    return [
        Contender("C", name, "", partial(_load, name, input_type or choose_input_type(name)))
        for name in formats
    ]
