"""Compares the norms and rotary embedding with torch in f64, and fused with unfused."""

from pathlib import Path

import pytest
import torch
from torch.nn.functional import layer_norm, rms_norm

import spec_kernels as sk
from spec_kernels import _native
from spec_kernels._arrays import DeviceKind
from spec_kernels._jit import cache

FREQUENCIES = 500000 ** -torch.arange(0, 1, 1 / 64)


@pytest.fixture(scope="module")
def path(machine, tmp_path_factory):
    target = _native.device_target(DeviceKind[machine.device.upper()], 0)
    flags = ["--depths=4", "--rows=8", f"--target={target}", "--ptxas=none"]
    source = Path(__file__).with_name("norms.mlir").read_text()
    built = tmp_path_factory.mktemp("norms") / "libnorms.so"
    built.write_bytes(cache.compile_source(source, flags))
    return built


@pytest.fixture
def run(path, machine):
    """Calls an entry point from a graph, and returns its one result."""
    torch.manual_seed(0)
    library = sk.Library(path, machine.device)

    def call(name, *tensors):
        moved = [tensor.to(machine.memory) for tensor in tensors]
        return machine.capture(lambda: library[name](*moved))()[0]

    return call


def assert_is_rounded(found, right, atol=2e-6):
    rounding = torch.finfo(found.dtype).eps
    torch.testing.assert_close(found.cpu().double(), right, rtol=rounding, atol=atol)


def test_direct_call_of_rms_norm(run):
    x, weight = torch.randn(5, 4096).bfloat16(), torch.randn(4096).bfloat16()
    y = run("rms_norm", x, weight)
    assert_is_rounded(y, rms_norm(x.double(), [4096], weight.double(), eps=1e-5))
    assert run("rms_norm", x[3:4], weight).equal(y[3:4])


def test_direct_call_of_layer_norm(run):
    """A request has more rows than the grid has blocks."""
    x, weight, bias = torch.randn(2, 19, 771) + 1e4, torch.randn(771), torch.randn(771)
    y = run("layer_norm", x, weight, bias)
    assert_is_rounded(y, layer_norm(x.double(), [771], weight.double(), bias.double()))
    assert run("layer_norm", x[1:, 18:], weight, bias).equal(y[1:, 18:])


def test_direct_call_of_rotary(run):
    x, positions = torch.randn(2, 3, 8, 128).bfloat16(), torch.randint(2**24, (2, 3)).int()
    angles = (positions[..., None, None] * FREQUENCIES).double()
    turned = torch.complex(*x.double().chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
    right = torch.cat([turned.real, turned.imag], -1)
    assert_is_rounded(run("rotary", x, positions, FREQUENCIES), right)


def test_direct_call_of_a_fused_prologue(run):
    x, weight = torch.randn(5, 4096).bfloat16(), torch.randn(4096).bfloat16()
    packed = run("pack", torch.randn(64, 4096).bfloat16())
    unfused = run("linear", run("rms_norm", x, weight), packed)
    assert run("norm_and_linear", x, weight, packed).equal(unfused)


def test_direct_call_of_a_fused_append(run, machine):
    x, weight = torch.randn(2, 3, 8, 128).bfloat16(), torch.randn(128).bfloat16()
    positions = torch.randint(2**17, (2, 3)).int()
    keys, values = (torch.zeros(2, 4, 8, 128).bfloat16().to(machine.memory) for _ in "kv")
    lengths = torch.ones(2, dtype=torch.int32)
    assert not run(
        "turn_and_append", x, weight, positions, FREQUENCIES, keys, values, lengths
    ).any()
    assert keys[:, 1:].equal(run("rotary", run("head_norm", x, weight), positions, FREQUENCIES))
    assert values[:, 1:].cpu().equal(x)
