"""The custom ops, and the public functions under torch.compile."""

import dataclasses
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import random_models
import spec_kernels as sk
import torch_calls
from spec_kernels._arrays import libraries
from spec_kernels._jit import calls as calls_module
from spec_kernels.torch_ops import OPS
from torch_calls import CALLS, HEADS, TREE, D, N, V


@pytest.fixture(scope="module", autouse=True)
def private_inductor_cache(tmp_path_factory):
    """It is not keyed by an op's fake, so an old entry could hide a fault."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.mktemp("inductor")))
        yield


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def make(maker, batch):
    torch.manual_seed(batch)
    return maker(batch)


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, torch.Tensor):
        torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)
    elif dataclasses.is_dataclass(expected):
        assert_same(vars(found), vars(expected))
    elif isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert found == expected


def assert_equals_eager(compiled, function, maker, batch):
    """Compares the results, and what became of the arguments."""
    arguments, others = make(maker, batch), make(maker, batch)
    assert_same(compiled(**arguments), function(**others))
    assert_same(arguments, others)


def test_every_op_has_a_call():
    assert {function.__name__ for function, _ in CALLS.values()} == set(OPS)


@pytest.mark.parametrize("name", CALLS)
def test_opcheck(name):
    function, maker = CALLS[name]
    fields = OPS[function.__name__].flatten(make(maker, 5))
    torch.library.opcheck(getattr(torch.ops.spec_kernels, function.__name__).default, (), fields)


@pytest.mark.parametrize("name", CALLS)
def test_one_graph_serves_every_batch_and_equals_eager(name):
    function, maker = CALLS[name]
    backend = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(
        lambda **arguments: function(**arguments), backend=backend, fullgraph=True, dynamic=True
    )
    # No other size equals the first batch, for torch would take the two for one.
    assert_equals_eager(compiled, function, maker, 13)
    assert f"spec_kernels.{function.__name__}" in backend.graphs[-1].code
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_equals_eager(compiled, function, maker, 5)


def whole_step(
    k_cache, v_cache, page_table, context_lens, drafter, table, temperature, seeds, head
):
    """A model of one attention layer, whose drafter is a table of logits for each request."""
    noise = {"sampling": sk.Sampling(temperature, top_p=0.95), "seeds": seeds}
    noise["positions"] = context_lens + 1
    drafts = torch.stack(
        [sk.draft(drafter[:, p], slot=i, **noise) for i, p in enumerate(TREE.parents)], 1
    )
    rows = table[torch.nn.functional.pad(drafts, (1, 0))]
    cache = k_cache, v_cache, page_table, context_lens
    sk.append_kv(rows, rows * 2, *cache)
    hidden = sk.tree_attention(rows, *cache, parents=TREE).flatten(2)
    result = sk.accept(hidden, drafts, draft_logits=drafter, parents=TREE, head=head, **noise)
    commit = sk.commit_kv(*cache, result.path, counts=result.counts, gather=hidden)
    context_lens.copy_(commit.lengths)
    return result, commit.gathered


def make_step(batch):
    return torch_calls.cache(batch) | {
        "drafter": torch.randn(batch, N, V),
        "table": torch.randn(V, HEADS, D),
        "temperature": 2 + torch.rand(batch),
        "seeds": torch.arange(batch),
        "head": torch_calls.weight(),
    }


def test_inductor_compiles_a_whole_step_that_copies_no_cache(monkeypatch):
    compiled = torch.compile(whole_step, fullgraph=True, dynamic=True)
    assert_equals_eager(compiled, whole_step, make_step, 13)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_equals_eager(compiled, whole_step, make_step, 19)

    arguments, calls = make(make_step, 19), []
    fill = calls_module.Call.fill

    def record(call, *given, **named):
        calls.append(call)
        fill(call, *given, **named)

    monkeypatch.setattr(calls_module.Call, "fill", record)
    result, _ = compiled(**arguments)
    assert not result.status.any()
    assert 0 < result.accepted.sum() < result.proposed.sum()
    address = arguments["k_cache"].data_ptr()
    users = [call._op for call in calls if address in dict(call.tensors.layouts())]
    assert users == ["append_kv", "tree_attention", "commit_kv"]


def test_inductor_writes_the_right_layer_of_a_stack_whose_sizes_are_dynamic():
    def append(keys, values, k_cache, v_cache, layer, **slots):
        return sk.append_kv(keys, values, k_cache[layer], v_cache[layer], **slots)

    compiled = torch.compile(append, fullgraph=True, dynamic=True)
    for layer in (2, 3):

        def make_stacks(batch, layer=layer):
            given = torch_calls.append_kv(batch) | {"layer": layer}
            return given | {name: torch.stack([given[name]] * 6) for name in ("k_cache", "v_cache")}

        assert_equals_eager(compiled, append, make_stacks, 13)


def test_a_new_number_takes_effect():
    def draft(temperature, **arguments):
        return sk.draft_siblings(**{**arguments, "sampling": sk.Sampling(temperature)})

    compiled = torch.compile(draft, backend="aot_eager", fullgraph=True, dynamic=True)
    arguments = make(torch_calls.draft_siblings, 13)
    found = [compiled(temperature, **arguments).tolist() for temperature in (0.1, 5.0)]
    assert (
        found[0] == draft(0.1, **arguments).tolist() != draft(5.0, **arguments).tolist() == found[1]
    )


@torch.no_grad()
def test_an_accelerated_model_compiles():
    model, tokens = sk.accelerate(random_models.make_model("Llama")), torch.tensor([[1, 2, 3]])
    backend = CompileCounterWithBackend("eager")
    compiled = torch.compile(model, backend=backend, fullgraph=True)
    assert_same(compiled(tokens).logits, model(tokens).logits)
    assert any("spec_kernels.linear" in graph.code for graph in backend.graphs)
    assert model.acceleration.is_bit_identical
    assert sk.generate(compiled, tokens).sequences.equal(model.generate(tokens))


def test_importing_the_package_imports_no_torch_and_compiling_registers_the_ops():
    program = """
import sys, spec_kernels as sk
assert "torch" not in sys.modules
import torch
draft = lambda history, lengths: sk.draft_ngram(history, lengths, depth=2, min_n=1, max_n=2)
compiled = torch.compile(draft, backend="eager", fullgraph=True)
assert compiled(torch.tensor([[1, 2, 3, 1]]).int(), torch.tensor([4]).int()).tolist() == [[2, 3]]
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_results_have_no_gradient():
    arguments = make(torch_calls.linear, 5)
    arguments["x"].requires_grad_()
    compiled = torch.compile(sk.linear, backend="aot_eager", fullgraph=True)
    assert not compiled(**arguments).requires_grad
    assert not torch.ops.spec_kernels.linear(**OPS["linear"].flatten(arguments)).requires_grad


def test_each_call_hands_over_the_stream_that_is_current(monkeypatch):
    """Host tensors stand in for a GPU's, and a number for torch's current stream."""
    framework, streams = libraries._Torch(), []
    framework._device = "the device"
    framework.stream = lambda: libraries._TorchOnGpu.stream(framework)
    monkeypatch.setattr(libraries, "_torch_on_host", lambda: framework)
    library = SimpleNamespace(call=lambda *arguments: streams.append(arguments[-1]))
    monkeypatch.setattr(calls_module.Call, "_library", lambda *_: library)

    arguments = make(torch_calls.draft_ngram, 5)
    compiled = torch.compile(sk.draft_ngram, backend="aot_eager", fullgraph=True)
    for stream, function in enumerate([compiled, compiled, torch.ops.spec_kernels.draft_ngram], 7):
        current = {"the device": SimpleNamespace(cuda_stream=stream)}
        with mock.patch.object(framework, "_torch", wraps=torch) as patched:
            patched.Tensor, patched.cuda = torch.Tensor, SimpleNamespace(current_stream=current.get)
            function(**arguments)
    assert streams == [7, 8, 9]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seeds": torch.zeros(5, 1, dtype=torch.int64)}, "accept has a wrong rank"),
        ({"positions": torch.zeros(4, dtype=torch.int32)}, r"'positions' must be \[B\]"),
        ({"logit_bias": [{1: 1.0}] * 5}, r"logit_bias as a \[B, V\] tensor"),
        ({"sampling": 0.7}, "sampling must be a spec_kernels.Sampling"),
    ],
)
def test_a_wrong_argument_is_named(change, message):
    compiled = torch.compile(sk.accept, backend="eager", fullgraph=True)
    with pytest.raises((RuntimeError, ValueError), match=message):
        compiled(**make(torch_calls.accept_packed, 5) | change)


def test_an_option_is_a_tensor_or_a_number():
    fields = OPS["draft"].flatten(make(torch_calls.draft, 5))
    with pytest.raises(ValueError, match="give temperature or temperature_number, not both"):
        torch.ops.spec_kernels.draft(**fields, temperature_number=0.5)
