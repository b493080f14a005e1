"""No op, and no step of generation, makes the host wait inside a CUDA graph."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

import spec_kernels as sk
import torch_calls
from random_models import draw_tokens, make_model
from simulated_gpu import CaptureError, capture, capturing, tensors_on_gpu, without_host_arrays
from spec_kernels._generation.sampler import Sampler
from spec_kernels._generation.step import Stepper

PROMPTS = draw_tokens(2, 5)
TREE = sk.Tree([0, 0, 1, 1, 2, 3])
PENALISED = sk.Sampling(0.7, top_p=0.9, repetition_penalty=1.1)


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


def generate(family="Llama", **options):
    model = sk.accelerate(make_model(family))
    return sk.generate(model, PROMPTS, depth=3, max_new_tokens=6, seed=0, **options).sequences


def launch_steps_in_graphs(monkeypatch):
    launch = Stepper.launch

    def launch_once(*step):
        with capturing():
            return launch(*step)

    monkeypatch.setattr(Stepper, "launch", launch_once)


@pytest.mark.parametrize(
    "options",
    [
        {"draft": None},
        {"draft": "ngram"},
        {"draft": "self"},
        {"draft": "self", "tree": TREE, "logprobs": True},
        {"draft": "self", "drafting": "sampled", "sampling": PENALISED},
        {"draft": "self", "tree": TREE, "family": "Qwen3_5Text"},
    ],
    ids=["plain", "ngram", "chain", "tree", "sampled", "recurrent"],
)
def test_a_step_of_generation_is_captured(options, monkeypatch):
    expected = generate(**options)
    launch_steps_in_graphs(monkeypatch)
    assert generate(**options).equal(expected)


def test_a_wait_planted_in_a_step_is_caught(monkeypatch):
    accept = Sampler.accept

    def accept_and_look(*arguments, **options):
        result = accept(*arguments, **options)
        assert not result.status.any()
        return result

    monkeypatch.setattr(Sampler, "accept", accept_and_look)
    launch_steps_in_graphs(monkeypatch)
    with pytest.raises(CaptureError):
        generate(draft=None)
