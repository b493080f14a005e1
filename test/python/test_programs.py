"""Calling and binding an entry point that has a loop and a list."""

import gc
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

import spec_kernels as sk
from spec_kernels._jit.cache import COMPILER

SOURCE = Path(__file__).parents[1] / "Inputs/stack.mlir"
WIDTH = 2048


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    built = tmp_path_factory.mktemp("programs") / "libstack.so"
    flags = ["--target=cpu,sm_80", "--ptxas=none", "-o", built]
    subprocess.run([COMPILER, SOURCE, *flags], check=True)
    return built


def draw(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, WIDTH)).astype(np.float32)


def assert_is_stack(found, x, gains):
    x = np.asarray(x).astype(np.float64)
    for gain in gains:
        x = x + x / np.sqrt((x * x).mean(-1, keepdims=True)) * np.asarray(gain)
    np.testing.assert_allclose(np.asarray(found), x[:, WIDTH // 2 :], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_a_loop_takes_its_count_from_the_call(path, device, count):
    x, gains = draw(3), list(draw(3, seed=1))
    (y,) = sk.Library(path, device).stack(x, gains, count)
    assert_is_stack(y, x, gains[:count])


@pytest.mark.parametrize("rows", [np.s_[:0], np.s_[::2], np.s_[::-1]], ids=str)
def test_rows_may_have_any_stride(path, rows):
    x, gains = draw(4)[rows], draw(3, seed=1)
    for count in 0, 3:
        assert_is_stack(*sk.Library(path).stack(x, gains, count), x, gains[:count])


def test_a_bound_call_reads_its_arrays_at_each_run(path):
    x, gains = draw(2), draw(3, seed=1)
    run = sk.Library(path).stack.bind(x, gains, 3)
    (y,) = run()
    assert_is_stack(y, x, gains)
    x[:], gains[1] = draw(2, seed=2), 0
    assert run()[0] is y
    assert_is_stack(y, x, gains)


def test_a_bound_call_keeps_its_memory_and_its_library(path):
    x, gains = torch.from_numpy(draw(40)).clone(), draw(3, seed=1)
    run = sk.Library(path).stack.bind(x, [gain.copy() for gain in gains], 3)
    x.data = torch.zeros(1)
    gc.collect()
    _reuse_of_freed_memory = [torch.full((40, WIDTH), torch.nan), np.full(WIDTH, np.nan, "f4")]
    assert_is_stack(*run(), draw(40), gains)


def test_a_bound_call_writes_given_outputs(path):
    x, gains, whole = draw(2), draw(3, seed=1), np.zeros((2, WIDTH), np.float32)
    sk.Library(path).stack.bind(x, gains, 2, out=[whole[:, : WIDTH // 2]])()
    assert_is_stack(whole[:, : WIDTH // 2], x, gains[:2])
    assert not whole[:, WIDTH // 2 :].any()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": draw(1).tolist()}, TypeError, "'x' is kept by the bound call, so it must be an"),
        ({"x": draw(1).astype(">f4")}, TypeError, "cannot be a byte-swapped"),
        ({"gains": draw(2)}, ValueError, "'gains' must be a list of 3 arrays"),
        ({"gains": [*draw(2), draw()[1:]]}, ValueError, r"'gains\[2\]' must be \[2048\]"),
        ({"count": 4}, ValueError, "spec.element"),
    ],
)
def test_binding_names_a_wrong_input(path, change, error, message):
    with pytest.raises(error, match=message):
        sk.Library(path).stack.bind(**{"x": draw(1), "gains": draw(3), "count": 3} | change)


def test_an_output_cannot_be_an_input(path):
    x = draw(2)
    with pytest.raises(ValueError, match="is written, so it cannot also be given as 'x'"):
        sk.Library(path).stack(x, draw(3), 3, out=[x[:, : WIDTH // 2]])
    assert (x == draw(2)).all()


def test_packed_weights_must_have_the_sources_format(tmp_path):
    source = """
    func.func @look_up(%ids: tensor<?xi32>, %table: !spec.packed<2x2xbf16>) -> tensor<?x2xf32> {
      %y:2 = spec.embed %ids, %table : tensor<?xi32>, !spec.packed<2x2xbf16>
          -> tensor<?x2xf32>, tensor<?xi32>
      return %y#0 : tensor<?x2xf32>
    }
    """
    subprocess.run([COMPILER, "-", "-o", tmp_path / "a.so"], input=source, text=True, check=True)
    look_up, table = sk.Library(tmp_path / "a.so").look_up, np.eye(2, dtype=np.float32)
    assert look_up([1], sk.pack(table, "bf16"))[0].tolist() == [[0, 1]]
    with pytest.raises(TypeError, match="must be packed as bf16, but it is packed as f16"):
        look_up([1], sk.pack(table, "f16"))
