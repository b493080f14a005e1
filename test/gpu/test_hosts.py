"""The ways in which programs reach the kernels, besides a torch call on the default stream."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch
from cache_cases import CACHE_CASES
from cases import CASES
from test_kernels import EXPECTED, assert_equals_reference

import spec_kernels as sk

CASE = next(c for c in CASES if c.op == "accept" and c.dtype == "float32" and c.batch == 63)
ARRAYS = CASE.generate(EXPECTED[CASE.name]["seed"])

needs_gpu = pytest.mark.skipif("config.getoption('--simulator')", reason="needs a GPU")


def call_behind_slow_copies(call=CASE.call):
    """A launch on any other stream would find zeros."""
    with torch.cuda.stream(torch.cuda.Stream()):
        tensors = CASE.to_tensors(ARRAYS, "cuda")
        logits, late = tensors["target_logits"], torch.zeros_like(tensors["target_logits"])
        torch.cuda._sleep(10**8)
        outputs = call(tensors | {"target_logits": late.copy_(logits)})
        return {name: tensor.cpu() for name, tensor in outputs.items()}


@needs_gpu
def test_threads_use_their_own_streams():
    call_behind_slow_copies()  # Loading the library waits for the GPU.
    with ThreadPoolExecutor(4) as pool:
        for outputs in pool.map(call_behind_slow_copies, [CASE.call] * 8):
            assert_equals_reference(CASE, outputs)


def compile_accept():
    """aot_eager needs no C compiler, which inductor's Triton does."""
    compiled = torch.compile(sk.accept, backend="aot_eager", fullgraph=True)

    def call(tensors):
        with mock.patch.object(sk, "accept", compiled):
            return CASE.call(tensors)

    return call


def test_a_compiled_call_in_a_graph(machine):
    call, tensors = compile_accept(), CASE.to_tensors(ARRAYS, machine.memory)
    assert_equals_reference(CASE, machine.capture(lambda: call(tensors))())


@needs_gpu
def test_a_compiled_call_uses_the_stream_that_is_current_when_it_runs():
    call = compile_accept()
    call(CASE.to_tensors(ARRAYS, "cuda"))
    assert_equals_reference(CASE, call_behind_slow_copies(call))


def test_host_arrays_join_logits_on_the_gpu(machine):
    rows = {name: array for name, array in ARRAYS.items() if name.endswith("_logits")}
    assert_equals_reference(CASE, CASE.call(ARRAYS | CASE.to_tensors(rows, machine.memory)))


@needs_gpu
def test_cupy_arrays():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        outputs = CASE.call({name: cupy.asarray(array) for name, array in ARRAYS.items()})
        assert isinstance(outputs["tokens"], cupy.ndarray)
        on_host = {name: torch.from_numpy(array.get()) for name, array in outputs.items()}
    assert_equals_reference(CASE, on_host)


@needs_gpu
def test_cupy_arrays_share_parents_and_caches():
    cupy = pytest.importorskip("cupy")
    case = next(case for case in CACHE_CASES if case.dtype == torch.float16)
    tensors = case.generate(0, "cuda")
    tensors["parents"] = tensors["parents"][0]
    expected = case.call(tensors)["output"]
    torch.cuda.synchronize()
    arrays = {name: cupy.asarray(tensor) for name, tensor in tensors.items()}
    output = sk.tree_attention(**arrays, max_drafts=case.rows - 1)
    assert isinstance(output, cupy.ndarray)
    assert output.get().tobytes() == expected.cpu().numpy().tobytes()
