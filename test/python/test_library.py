"""Calling a library from `spec-compile` by the names of its entry points."""

import subprocess

import numpy as np
import pytest
import torch

import spec_kernels as sk
from spec_kernels._jit.cache import COMPILER

SOURCE = """
!rows = tensor<?x?x24xbf16>
!ids = tensor<?xi32>
!grid = tensor<?x?xi32>

func.func @accept(%target: !rows, %drafts: !grid, %temperature: f32, %seeds: tensor<?xi64>,
                  %positions: !ids) -> (!grid, !ids, !grid, !ids) {
  %p = spec.temperature %target, %temperature : !rows, f32
  %tokens, %counts, %path, %status = spec.accept match target(%p : tensor<?x?x24xf32>)
      drafts(%drafts : !grid) rng(%seeds, %positions : tensor<?xi64>, !ids)
  return %tokens, %counts, %path, %status : !grid, !ids, !grid, !ids
}

func.func @estimate(%record: memref<?x2xf32>, %depths: !ids, %counts: !ids, %depth: i32,
                    %decay: f32, %prior: f32) -> (tensor<?x?xf32>, !ids) {
  %confidences, %status = spec.record_confidence %record : memref<?x2xf32>
      outcome(%depths, %counts : !ids, !ids) depth(%depth) decay(%decay) prior(%prior)
  return %confidences, %status : tensor<?x?xf32>, !ids
}
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    built = tmp_path_factory.mktemp("library") / "libstep.so"
    flags = ["--target=cpu,sm_80", "--ptxas=none", "--depths=4", "-o", built]
    subprocess.run([COMPILER, "-", *flags], input=SOURCE, text=True, check=True)
    return built


def make_inputs(drafts=3):
    logits = torch.randn(2, drafts + 1, 24, generator=torch.Generator().manual_seed(0)).bfloat16()
    return {
        "target_logits": logits,
        "draft_tokens": logits[:, :drafts].argmax(-1).int(),
        "temperature": 0.5,
        "seeds": [1, 2**64 - 1],
        "positions": [7, 9],
    }


def test_a_call_equals_the_function(path, device):
    inputs = make_inputs()
    tokens, counts, accepted, status = sk.Library(path, device).accept(**inputs)
    expected = sk.accept(sampling=sk.Sampling(inputs.pop("temperature")), **inputs)
    assert tokens.equal(expected.tokens)
    assert counts.equal(expected.counts)
    assert accepted.equal(expected.path)
    assert not status.any()


def test_updates_scalars_and_given_outputs(path, device):
    estimate = sk.Library(path, device)["estimate"]
    record, own = np.ones((2, 3, 2), np.float32)
    expected = sk.record_confidence(own, [2, 2, 0], [3, 1, 1], depth=4, decay=0.5, prior=1)
    confidences, _ = estimate(record, [2, 2, 0], [3, 1, 1], 4, decay=0.5, prior=1)
    np.testing.assert_allclose(confidences, expected, rtol=1e-6)
    np.testing.assert_allclose(record, own, rtol=1e-6)

    out = np.zeros((3, 4), np.float32), np.ones(3, np.int32)
    found = estimate(np.ones((3, 2), np.float32), [2, 2, 0], [3, 1, 1], 4, 0.5, 1, out=out)
    assert found[0] is out[0]
    assert (out[0].tolist(), out[1].tolist()) == (confidences.tolist(), [0, 0, 0])


def test_a_library_describes_itself(path):
    library = sk.Library(path, "sim")
    assert (list(library.entries), library.target) == (["accept", "estimate"], "sm_80")
    assert library.source == SOURCE
    assert repr(library.estimate) == (
        "estimate(record: updated float32[B, 2], depths: int32[B], counts: int32[B], depth: int32, "
        "decay: float32, prior: float32) -> (confidences: float32[B, N], status: int32[B])"
    )
    with pytest.raises(KeyError, match="no entry point 'draft', only accept, estimate"):
        library["draft"]
    assert not hasattr(library, "draft")


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"top_p": 0.5}, TypeError, r"'top_p' is no input; the entry point is accept\(target"),
        ({"seeds": None}, TypeError, "'seeds' must be an array of numbers"),
        ({"temperature": np.ones(2)}, TypeError, "'temperature' must be a number"),
        ({"positions": [0.5, 1]}, TypeError, "'positions' must be int32, which cannot hold"),
        ({"positions": [2**31, 1]}, TypeError, "'positions' must be int32, which cannot hold"),
        ({"positions": np.arange(2)}, TypeError, "'positions' must be int32, but it is int64"),
        ({"positions": [1]}, ValueError, r"'positions' must be \[B\], where 'target_logits' gives"),
        ({"positions": [[1, 2]]}, ValueError, r"'positions' must be \[B\], but it is \[1, 2\]"),
        ({"target_logits": torch.zeros(2, 4, 25).bfloat16()}, ValueError, r"\[B, N\+1, 24\]"),
        (make_inputs(drafts=5), ValueError, "the library's greatest depth is 4"),
        ({"out": [np.zeros(2)]}, TypeError, "out must list 4 arrays"),
    ],
)
def test_a_wrong_input_is_named(path, change, error, message):
    with pytest.raises(error, match=message):
        sk.Library(path).accept(**make_inputs() | change)


def test_too_few_and_too_many_inputs(path):
    accept, inputs = sk.Library(path).accept, make_inputs()
    with pytest.raises(TypeError, match="'draft_tokens' is missing"):
        accept(inputs["target_logits"])
    with pytest.raises(TypeError, match="'target_logits' is given twice"):
        accept(inputs["target_logits"], **inputs)
    with pytest.raises(TypeError, match="6 inputs are too many"):
        accept(*inputs.values(), 0)


def test_a_file_that_is_no_library(tmp_path):
    with pytest.raises(sk.LibraryError, match="cannot open"):
        sk.Library(tmp_path / "absent.so")
    with pytest.raises(sk.LibraryError, match="is no kernel library"):
        sk.Library(__file__)
