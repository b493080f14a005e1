"""The builder of IR, and the folders that were precompiled before it wrote the generic form."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import spec_kernels as sk
from spec_kernels._arrays import framework_of
from spec_kernels._ir import Form
from spec_kernels._jit import cache, calls, precompiled

SPLIT = "// -----\n"
OLD_SOURCES = (Path(__file__).parents[1] / "Inputs/precompiled-1.mlir").read_text().split(SPLIT)


def test_an_op_needs_nothing_but_its_definition():
    x, weight = np.random.default_rng(0).normal(size=(2, 3, 8)).astype(np.float32)
    y = np.empty_like(x)
    call = calls.Call("rms_norm", framework_of("x", x), {"x": x, "weight": weight[0]})
    call.fill(Form(attributes=(("epsilon", 0.25), ("plus_one", True))), "reference", {"y": y})
    expected = x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.25) * (1 + weight[0])
    np.testing.assert_allclose(y, expected, rtol=1e-5, atol=1e-6)


def zeros(*shape):
    return np.zeros(shape, np.float32)


NOISE = {"seeds": np.int64([1]), "positions": np.int64([0])}
WEIGHT = np.eye(8, dtype=np.float32)
LAYER = zeros(1, 1, 4, 4), zeros(1, 1, 12), zeros(1, 4, 32)

# Version 1 wrote the stored sources for these calls, in this order.
CALLS = [
    lambda: sk.pack(WEIGHT, "int8"),
    lambda: sk.draft(
        WEIGHT[3:4], sampling=sk.Sampling(0), slot=0, head=sk.pack(WEIGHT, "int8"), **NOISE
    ),
    lambda: sk.accept(
        zeros(1, 3, 8),
        [[1, 2]],
        draft_logits=zeros(1, 2, 6),
        parents=sk.Tree([0, 0]),
        sampling=sk.Sampling(0.8, top_p=0.9, repetition_penalty=1.1),
        history=[[1]],
        logprobs="raw",
        **NOISE,
    ),
    lambda: sk.tree_attention(
        zeros(1, 3, 2, 8), *zeros(2, 1, 4, 1, 8), None, [0], parents=sk.Tree([0, 1]), window=2
    ),
    lambda: sk.commit_kv(*zeros(2, 2, 1, 4, 1, 8), None, [0], [[1]], gather=zeros(1, 2, 3)),
    lambda: sk.tree_delta_rule(
        zeros(1, 2, 12), *zeros(2, 1, 2, 1), *zeros(2, 1), zeros(2, 12), *LAYER, pending=[0]
    ),
    lambda: sk.commit_state(*([each, each.copy()] for each in LAYER), [[1]], [2]),
]


def print_generic(sources):
    tool = cache.COMPILER.with_name("spec-opt")
    command = [tool, "--split-input-file", "--mlir-print-op-generic"]
    printed = subprocess.check_output(command, input=SPLIT.join(sources), text=True)
    return printed.split(SPLIT)


@pytest.fixture
def restart(monkeypatch):
    def forget():
        monkeypatch.setattr(calls, "_libraries", {})
        monkeypatch.setattr(cache, "_warmed", {})
        monkeypatch.setattr(precompiled, "_chosen", None)

    forget()
    return forget


def test_each_old_source_is_respelled_as_its_call_writes_it(restart, monkeypatch):
    class WrittenError(Exception):
        pass

    def stop(source, *arguments):
        raise WrittenError(source)

    packed = sk.pack(WEIGHT, "int8")
    restart()
    monkeypatch.setattr(calls, "load_library", stop)
    for call, old, generic in zip(CALLS, OLD_SOURCES, print_generic(OLD_SOURCES), strict=True):
        with pytest.raises(WrittenError) as written:
            call()
        assert written.value.args[0] == precompiled.respell(old, generic)
        monkeypatch.setattr(sk, "pack", lambda *arguments: packed)


def test_a_folder_of_version_1_serves_once_it_is_upgraded(restart, monkeypatch, tmp_path):
    expected, source, flags = CALLS[0]().unpack(), OLD_SOURCES[0], ["--depths=0"]
    library = cache.compile_source(source, ["--target=cpu", *flags])
    (tmp_path / cache.library_name(source, *flags)).write_bytes(library)
    precompiled.write_manifest(tmp_path, precompiled.Manifest("0.1.0", "cpu", version=1))
    monkeypatch.setenv("SPEC_KERNELS_CACHE", str(tmp_path / "empty"))
    restart()

    with sk.forbid_compiling():
        with pytest.warns(UserWarning, match=f"run: spec-compile --upgrade {tmp_path}"):
            sk.use_precompiled(tmp_path)
        with pytest.raises(sk.MissingKernelError):
            CALLS[0]()

        (tmp_path / "sources.json").write_text(json.dumps({source: print_generic([source])[0]}))
        sk.use_precompiled(tmp_path)
        np.testing.assert_array_equal(CALLS[0]().unpack(), expected)


@pytest.mark.parametrize("text", ["[1", "[1]", '{"a": 1}', '{"a": "  %0 = f(%arg0)"}'])
def test_a_damaged_list_of_sources(restart, tmp_path, text):
    (tmp_path / "sources.json").write_text(text)
    with pytest.raises(ValueError, match=r"cannot read .*sources\.json.*upgrade the folder again"):
        sk.use_precompiled(tmp_path)
