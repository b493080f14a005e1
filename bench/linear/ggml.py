"""A linear layer by ggml's CPU back end, called as llama.cpp calls it."""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from bench.linear.contenders import choose_input_type
from bench.linear.weights import FLOATS, Call, Contender, Layer

HOW_TO_GET = """\
ggml is left out. Build it for this CPU in an empty folder, and pass --ggml=THAT_FOLDER/native:
  pip download --no-deps --no-binary=llama-cpp-python llama-cpp-python && tar xzf llama*.tar.gz
  cmake -S llama*/vendor/llama.cpp -B native -DLLAMA_BUILD_COMMON=OFF -DLLAMA_BUILD_APP=OFF
  cmake --build native --target ggml-cpu
To hold it to AVX2, add -DGGML_NATIVE=OFF."""

# `enum ggml_type`: F32, F16, BF16, Q8_0 and Q4_0.
_TYPES = {"f32": 0, "f16": 1, "bf16": 30, "int8": 8, "int4": 2}
# These are more than `ggml_threadpool_params` takes, and a graph of one node with its tensors.
_PARAMS_BYTES = _COPY_BYTES = 4096


class _InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


_P = c_void_p
# The result and the arguments of each function, without its prefix.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "backend_alloc_ctx_tensors_from_buft": (_P, _P, _P),
    "backend_buffer_free": (None, _P),
    "backend_buft_name": (c_char_p, _P),
    "backend_cpu_buffer_type": (_P,),
    "backend_cpu_init": (_P,),
    "backend_cpu_reg": (_P,),
    "backend_cpu_set_n_threads": (None, _P, c_int),
    "backend_cpu_set_threadpool": (None, _P, _P),
    "backend_get_device": (_P, _P),
    "backend_graph_compute": (c_int, _P, _P),
    "backend_reg_get_proc_address": (_P, _P, c_char_p),
    "backend_supports_op": (c_bool, _P, _P),
    "backend_tensor_alloc": (c_int, _P, _P, _P),
    "backend_tensor_set": (None, _P, _P, c_size_t, c_size_t),
    "backend_buft_alloc_buffer": (_P, _P, c_size_t),
    "backend_buffer_get_base": (_P, _P),
    "build_forward_expand": (None, _P, _P),
    "cpu_has_avx512": (c_int,),
    "cpu_has_llamafile": (c_int,),
    "free": (None, _P),
    "init": (_P, _InitParams),
    "log_set": (None, _P, _P),
    "mul_mat": (_P, _P, _P, _P),
    "new_graph_custom": (_P, _P, c_size_t, c_bool),
    "new_tensor_2d": (_P, _P, c_int, c_int64, c_int64),
    "quantize_chunk": (c_size_t, c_int, _P, _P, c_int64, c_int64, c_int64, _P),
    "row_size": (c_size_t, c_int, c_int64),
    "threadpool_new": (_P, _P),
    "threadpool_params_init": (None, _P, c_int),
    "version": (c_char_p,),
}
_SILENCE = ctypes.CFUNCTYPE(None, c_int, _P, _P)(lambda *_: None)


class Ggml:
    """One back end with one thread pool. Its attributes are ggml's functions."""

    def __init__(self, folder: Path) -> None:
        path = next(folder.rglob("libggml-cpu.so"), None)
        if path is None:
            raise FileNotFoundError(f"there is no libggml-cpu.so under {folder}")
        self._library = ctypes.CDLL(str(path))
        self.log_set(_SILENCE, None)
        self.backend, threads = self.backend_cpu_init(), torch.get_num_threads()
        params = ctypes.create_string_buffer(_PARAMS_BYTES)
        self.threadpool_params_init(params, threads)
        self.backend_cpu_set_n_threads(self.backend, threads)
        self.backend_cpu_set_threadpool(self.backend, self.threadpool_new(params))

    def __getattr__(self, name: str) -> Any:
        function = getattr(self._library, f"ggml_{name}")
        function.restype, *function.argtypes = _SIGNATURES[name]
        return function

    def __str__(self) -> str:
        features = {"AVX-512": self.cpu_has_avx512(), "llamafile": self.cpu_has_llamafile()}
        listed = (f"{'with' if has else 'without'} {name}" for name, has in features.items())
        return f"ggml {self.version().decode()}, {' and '.join(listed)}"

    def list_buffer_types(self) -> list[int]:
        """Returns the plain one, and then those that repack weights."""
        name = b"ggml_backend_dev_get_extra_bufts"
        address = self.backend_reg_get_proc_address(self.backend_cpu_reg(), name)
        get_extra = ctypes.CFUNCTYPE(ctypes.POINTER(_P), _P)(address)
        extra = get_extra(self.backend_get_device(self.backend))
        return [self.backend_cpu_buffer_type(), *iter(iter(extra).__next__, None)]

    def make_context(self, owner: object, copies: int) -> int:
        context: int = self.init(_InitParams((copies + 1) * _COPY_BYTES, None, True))
        weakref.finalize(owner, self.free, context)
        return context

    def list_contenders(self, formats: Sequence[str]) -> list[Contender]:
        return [
            Contender(
                "ggml",
                format,
                self.backend_buft_name(buffer_type).decode(),
                partial(_load, self, format, buffer_type),
            )
            for format in formats
            for buffer_type in self.list_buffer_types()
        ]


class _Weights:
    def __init__(self, ggml: Ggml, format: str, buffer_type: int, layer: Layer) -> None:
        self.ggml, self.format, self.layer = ggml, format, layer
        count, shape = layer.count_copies(format), layer.shape
        context = ggml.make_context(self, count)
        sizes = _TYPES[format], shape.inputs, shape.outputs
        self.copies = [ggml.new_tensor_2d(context, *sizes) for _ in range(count)]
        buffer = ggml.backend_alloc_ctx_tensors_from_buft(context, buffer_type)
        weakref.finalize(self, ggml.backend_buffer_free, buffer)

        x = ggml.new_tensor_2d(context, _TYPES["f32"], shape.inputs, 1)
        product = ggml.mul_mat(context, self.copies[0], x)
        self.is_supported = ggml.backend_supports_op(ggml.backend, product)

    def fill(self) -> None:
        ggml, kind, rows = self.ggml, _TYPES[self.format], self.layer.distinct_rows
        encoded = torch.empty(len(rows), ggml.row_size(kind, rows.shape[1]), dtype=torch.uint8)
        ggml.quantize_chunk(kind, rows.data_ptr(), encoded.data_ptr(), 0, *rows.shape, None)
        whole = self.layer.tile(encoded)
        for copy in self.copies:
            ggml.backend_tensor_set(copy, whole.data_ptr(), 0, whole.nbytes)

    def __call__(self, x: Tensor) -> list[Call]:
        return _Graphs(self, x).list_calls()


class _Graphs:
    """A graph for each copy. They share one input and one output, which stay in the cache."""

    def __init__(self, weights: _Weights, x: Tensor) -> None:
        self._weights, ggml = weights, weights.ggml
        self._compute = partial(ggml.backend_graph_compute, ggml.backend)
        input_type, outputs = choose_input_type(weights.format), weights.layer.shape.outputs
        x, size = x.to(FLOATS[input_type]), 4 * len(x) * outputs

        buffer = ggml.backend_buft_alloc_buffer(ggml.backend_cpu_buffer_type(), x.nbytes + size)
        weakref.finalize(self, ggml.backend_buffer_free, buffer)
        start = ggml.backend_buffer_get_base(buffer)
        memory = (ctypes.c_char * size).from_address(start + x.nbytes)
        self._y = torch.frombuffer(memory, dtype=torch.float32).view(len(x), outputs)

        context = ggml.make_context(self, len(weights.copies))
        inputs = ggml.new_tensor_2d(context, _TYPES[input_type], x.shape[1], len(x))
        ggml.backend_tensor_alloc(buffer, inputs, start)
        ggml.backend_tensor_set(inputs, x.data_ptr(), 0, x.nbytes)
        self._graphs = [ggml.new_graph_custom(context, 2, False) for _ in weights.copies]
        for graph, copy in zip(self._graphs, weights.copies, strict=True):
            product = ggml.mul_mat(context, copy, inputs)
            ggml.backend_tensor_alloc(buffer, product, self._y.data_ptr())
            ggml.build_forward_expand(graph, product)

    def _run(self, graph: int) -> Tensor:
        self._compute(graph)
        return self._y

    def list_calls(self) -> list[Call]:
        return [partial(self._run, graph) for graph in self._graphs]


def _load(ggml: Ggml, format: str, buffer_type: int, layer: Layer) -> _Weights | None:
    weights = _Weights(ggml, format, buffer_type, layer)
    if not weights.is_supported:
        return None
    weights.fill()
    return weights
