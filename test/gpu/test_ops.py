"""Every tensor op gives the CPU's results: when called, and when compiled and in a graph."""

import inspect

import pytest
import torch
from twins import Twin

from simulated_gpu import without_host_arrays
from spec_kernels.torch_ops import OPS
from torch_calls import CALLS


@pytest.fixture(scope="module", params=CALLS)
def twin(request):
    function, make = CALLS[request.param]
    torch.manual_seed(0)
    return Twin(function, without_host_arrays(make(5)))


def test_direct_call(twin, machine):
    arguments = twin.copy_arguments(machine.memory)
    twin.assert_same(twin.function(**arguments), arguments, machine.memory)


def test_a_compiled_custom_op_in_a_graph(twin, machine):
    """This skips the public function, which an older torch cannot trace."""
    arguments, op = twin.copy_arguments(machine.memory), OPS[twin.function.__name__]
    bound = inspect.signature(twin.function).bind(**arguments)
    bound.apply_defaults()
    torch.compiler.reset()
    # Unlike inductor's Triton, aot_eager needs no C compiler.
    compiled = torch.compile(lambda own: op.call(own), backend="aot_eager", fullgraph=True)
    replay = machine.capture(lambda: compiled(bound.arguments))
    twin.restore(arguments)
    twin.assert_same(replay(), arguments, machine.memory)
