"""Every tensor op gives the CPU's results: when called, and when compiled and in a graph."""

import pytest
import torch
from twins import Twin

from simulated_gpu import without_host_arrays
from torch_calls import CALLS


@pytest.fixture(scope="module", params=CALLS)
def twin(request):
    function, make = CALLS[request.param]
    torch.manual_seed(0)
    return Twin(function, without_host_arrays(make(5)))


def test_direct_call(twin, machine):
    arguments = twin.copy_arguments(machine.memory)
    twin.assert_same(twin.function(**arguments), arguments, machine.memory)


def test_a_compiled_call_in_a_graph(twin, machine):
    function, arguments = twin.function, twin.copy_arguments(machine.memory)
    torch.compiler.reset()
    # Unlike inductor's Triton, aot_eager needs no C compiler.
    compiled = torch.compile(lambda **own: function(**own), backend="aot_eager", fullgraph=True)
    replay = machine.capture(lambda: compiled(**arguments))
    twin.restore(arguments)
    twin.assert_same(replay(), arguments, machine.memory)
