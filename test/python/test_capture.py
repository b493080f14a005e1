"""No op makes the host wait inside a CUDA graph."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

import spec_kernels as sk
import torch_calls
from simulated_gpu import CaptureError, capture, tensors_on_gpu, without_host_arrays


@pytest.fixture(autouse=True)
def on_gpu():
    """Whether the host waits does not depend on who runs the kernels, and the CPU is quicker."""
    torch_calls.weight.cache_clear()
    with tensors_on_gpu(kernels="cpu"):
        yield
    torch_calls.weight.cache_clear()


WAITS = {
    "item": lambda x: x[0].item(),
    "int": lambda x: int(x[0]),
    "bool": lambda x: bool(x.any()),
    "slice by a tensor": lambda x: x[: x[1]],
    "tolist": lambda x: x.tolist(),
    "cpu": lambda x: x.cpu(),
    "numpy": np.asarray,
    "equal": lambda x: x.equal(x),
    "nonzero": lambda x: x.nonzero(),
    "where": lambda x: torch.where(x > 0),
    "unique": lambda x: x.unique(),
    "read by a mask": lambda x: x[x > 0],
    "write by a mask": lambda x: x.index_put((x >= 0,), x),
    "repeat_interleave": lambda x: x.repeat_interleave(x),
    "a list from the host": lambda x: x + torch.tensor([1, 2, 3], device=x.device),
    "an argument from the host": lambda x: sk.draft_ngram(x[None], [3], depth=2, min_n=1, max_n=2),
}


@pytest.mark.parametrize("mode", [nullcontext, torch.inference_mode])
@pytest.mark.parametrize("name", WAITS)
def test_a_planted_wait_is_caught(name, mode):
    with mode():
        x = torch.arange(3)
        replay = capture(lambda: WAITS[name](x))
        with pytest.raises(CaptureError):
            replay()


@pytest.mark.parametrize("name", torch_calls.CALLS)
def test_an_op_is_captured(name):
    function, make = torch_calls.CALLS[name]
    arguments = without_host_arrays(make(5))
    capture(lambda: function(**arguments))()
