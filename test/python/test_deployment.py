"""Warming up, precompiling, and serving with no compiler."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import random_models
import spec_kernels as sk
from spec_kernels._jit import cache as cache_module
from spec_kernels._jit import calls, precompiled

V, WIDTH = 52, 32
GREEDY = sk.Sampling(0)


def restart(monkeypatch, cache=None):
    """Forgets all that a new process would not know."""
    monkeypatch.setattr(calls, "_libraries", {})
    monkeypatch.setattr(cache_module, "_warmed", {})
    monkeypatch.setattr(precompiled, "_chosen", None)
    monkeypatch.setattr(sk.forbid_compiling, "_choice", None)
    if cache:
        monkeypatch.setenv("SPEC_KERNELS_CACHE", str(cache))


@pytest.fixture(autouse=True)
def own_process(monkeypatch):
    restart(monkeypatch)


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """From this call on, only what is in memory or precompiled can serve."""

    def start():
        monkeypatch.setenv("SPEC_KERNELS_CACHE", str(tmp_path / "empty"))
        sk.forbid_compiling()

    return start


def step(sampling, batch=1, depth=3, **options):
    """Drafts and accepts, and returns every result as lists."""
    rng = np.random.default_rng(batch)
    logits = rng.normal(size=(batch, depth + 1, V)).astype(np.float32)
    guesses = logits[:, :depth] + rng.normal(size=(batch, depth, V)).astype(np.float32) / 2
    options |= {"sampling": sampling, "seeds": np.arange(batch), "positions": np.full(batch, 9)}
    drafts = np.stack([sk.draft(guesses[:, i], slot=i, **options) for i in range(depth)], 1)
    history = rng.integers(V, size=(batch, 20))
    result = sk.accept(
        logits, drafts, draft_logits=guesses, history=history, logprobs="processed", **options
    )
    assert not result.status.any()
    return {name: array.tolist() for name, array in vars(result).items()}


def draft(sampling=GREEDY, batch=1, **options):
    logits = np.tile(np.arange(V, dtype=np.float32), (batch, 1))
    noise = {"seeds": np.arange(batch), "positions": np.arange(batch)}
    return sk.draft(logits, slot=0, sampling=sampling, **noise, **options).tolist()


REQUESTS = [
    (sk.Sampling(), 1, 6),
    (sk.Sampling(0.8, top_p=0.9), 70, 2),
    (sk.Sampling([0.5, 0, 2], top_k=7, min_p=0.1, repetition_penalty=[1, 1.5, 2]), 3, 6),
]


def test_after_a_greedy_warm_up_no_request_compiles_and_each_has_its_own_kernels_results(
    device, serve, monkeypatch
):
    # The simulator is slow to load kernels, so the CPU's own serve as the reference.
    expected = [step(*request) for request in REQUESTS]
    restart(monkeypatch)
    with sk.warm_up():
        step(GREEDY, depth=6, device=device)
    serve()
    for request, own in zip(REQUESTS, expected, strict=True):
        found = step(*request, device=device)
        np.testing.assert_allclose(found.pop("logprobs"), own.pop("logprobs"), atol=1e-5)
        assert found == own


def test_a_warm_up_covers_a_head_at_every_number_of_rows_on_a_gpu(serve):
    rng = np.random.default_rng(0)
    head = sk.pack(rng.normal(size=(V, WIDTH)).astype(np.float32), "f32")
    hidden = rng.normal(size=(20, WIDTH)).astype(np.float32)

    def draw(sampling, batch):
        noise = {"seeds": np.arange(batch), "positions": np.arange(batch)}
        return sk.draft(hidden[:batch], slot=0, head=head, sampling=sampling, device="sim", **noise)

    with sk.warm_up():
        draw(sk.Sampling(np.ones(1)), 1)
    serve()
    best = (hidden @ head.unpack().T).argmax(1)
    assert draw(GREEDY, 20).tolist() == draw(sk.Sampling(top_k=1), 20).tolist() == best.tolist()


def test_a_warm_up_covers_what_was_called_before_it(serve):
    draft()
    with sk.warm_up():
        draft()
    serve()
    assert draft(sk.Sampling(top_k=1), 2) == [V - 1] * 2


@pytest.mark.parametrize("drafter", ["ngram", "self"])
def test_generation_compiles_nothing_after_a_greedy_warm_up(drafter, serve):
    with sk.warm_up():
        model = sk.accelerate(random_models.make_model("Llama"))
        sk.generate(model, [[5, 6, 7]], draft=drafter, max_new_tokens=9)
    serve()
    prompts = torch.arange(3 * 40).view(3, 40) % 9 + 1
    for options in ({}, {"do_sample": True, "top_p": 0.7}, {"sampling": sk.Sampling(0.3, 5)}):
        found, plain = (
            sk.generate(model, prompts, max_new_tokens=12, seed=1, **drafting, **options)
            for drafting in ({"draft": drafter}, {"draft": None})
        )
        assert found.sequences.equal(plain.sequences)


def test_forbidding_names_the_kernel_on_every_thread_and_ends_with_its_block(monkeypatch, tmp_path):
    restart(monkeypatch, tmp_path / "cache")
    wanted = r"(?s)forbidden.* new kernel for draft .*tensor<\?x52xf32>.*spec.temperature"
    with sk.forbid_compiling(), ThreadPoolExecutor(1) as pool:
        with pytest.raises(sk.MissingKernelError, match=wanted):
            pool.submit(draft).result()
        assert not (tmp_path / "cache").exists()
    assert draft() == [V - 1]

    # A kernel in the cache needs no compiler.
    restart(monkeypatch)
    sk.forbid_compiling()
    assert draft() == [V - 1]


def test_the_function_overrides_the_variable(monkeypatch, tmp_path):
    restart(monkeypatch, tmp_path)
    monkeypatch.setenv("SPEC_KERNELS_FORBID_COMPILING", "1")
    with pytest.raises(sk.MissingKernelError):
        draft()
    with sk.forbid_compiling(False):
        assert draft() == [V - 1]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("precompiled") / "kernels"
    with pytest.MonkeyPatch.context() as monkeypatch:
        restart(monkeypatch)
        with sk.precompile(path, ["cpu", "sm_80"]):
            draft()
    return path


@pytest.fixture
def folder(original, tmp_path):
    return Path(shutil.copytree(original, tmp_path / "moved"))


def test_a_folder_serves_a_process_with_no_compiler_and_no_cache(folder, tmp_path):
    program = """
import numpy as np, spec_kernels as sk
sk._jit.cache.COMPILER = sk._jit.cache.COMPILER.with_name("absent")
noise = {"seeds": [1, 2], "positions": [0, 0]}
for device in "cpu", "sim":
    for sampling in sk.Sampling(0), sk.Sampling(0.9, top_p=0.01):
        rows = np.eye(52, dtype="f4")[[7, 8]]
        print(*sk.draft(rows, slot=0, sampling=sampling, device=device, **noise))
sk.draft(np.eye(2, dtype="f4"), slot=0, sampling=sampling, **noise)
"""
    environment = os.environ | {
        "SPEC_KERNELS_PRECOMPILED": str(folder),
        "SPEC_KERNELS_FORBID_COMPILING": "1",
        "SPEC_KERNELS_CACHE": str(tmp_path / "cache"),
    }
    result = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert result.stdout == "7 8\n" * 4, result.stderr
    assert re.search(f"MissingKernelError: .* It is not in {folder}. Make", result.stderr)
    assert not (tmp_path / "cache").exists()


def test_a_server_warms_up_on_a_folder_with_calls_of_its_own(folder, serve):
    serve()
    sk.use_precompiled(folder)
    with sk.warm_up():
        assert draft(sk.Sampling(top_k=1)) == [V - 1]
    shutil.rmtree(folder)
    assert draft(sk.Sampling(top_p=0.01), 3) == [V - 1] * 3


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_another_releases_folder_serves_what_it_has_and_is_named_if_not(folder, serve):
    edit_manifest(folder, release="0.0.1")
    with pytest.raises(ValueError, match=r"holds kernels of release 0\.0\.1 for cpu,sm_80"):
        sk.precompile(folder, "cpu,sm_80").__enter__()
    serve()
    sk.use_precompiled(folder)
    assert draft() == [V - 1]
    with pytest.raises(sk.MissingKernelError, match=r"which release 0\.0\.1 made"):
        draft(vocab_size=9)


def test_a_mistyped_variable_gives_a_warning(monkeypatch, tmp_path):
    monkeypatch.setenv("SPEC_KERNELS_PRECOMPILED", str(tmp_path / "typo"))
    with pytest.warns(UserWarning, match="typo', which is no folder") as warned:
        drafts = [draft(), draft(sk.Sampling(top_k=1))]
    assert drafts == [[V - 1], [V - 1]]
    assert len(warned) == 1


def test_a_folder_of_bare_libraries_still_serves(folder, serve):
    (folder / "manifest.json").unlink()
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes()[:-16])  # Nor had they a seal.
    serve()
    sk.use_precompiled(folder)
    assert draft() == [V - 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": "spec-kernels precompiled folder", "version": 3}', "it has version 3"),
        ('{"format": "spec-kernels precompiled folder"}', "it has no 'version'"),
        ('{"format": "other"}', "its 'format' is not"),
        ("[1", "Expecting"),
        ("[1]", "list indices"),
    ],
)
def test_a_manifest_that_cannot_be_read(folder, text, message):
    (folder / "manifest.json").write_text(text)
    with pytest.raises(ValueError, match=f"cannot read .*manifest.json: {message}"):
        sk.use_precompiled(folder)


def test_a_damaged_library_is_refused(folder):
    for path in folder.glob("*.so"):
        contents = bytearray(path.read_bytes())
        contents[len(contents) // 2] ^= 1
        path.write_bytes(contents)
    sk.use_precompiled(folder)
    with pytest.raises(sk.LibraryError, match="is damaged"):
        draft()


def test_a_folder_gains_only_the_kernels_of_a_block_that_ends_well(tmp_path, monkeypatch):
    with pytest.raises(ZeroDivisionError), sk.precompile(tmp_path, "sm_80"):
        print(draft(), 1 / 0)
    assert [path.name for path in tmp_path.iterdir()] == ["manifest.json"]
    with sk.precompile(tmp_path, "sm_80", cubins=False, general=False):
        draft()
    assert len(list(tmp_path.glob("*.so"))) == 1

    restart(monkeypatch)
    sk.use_precompiled(tmp_path)
    with pytest.raises(RuntimeError, match="has code for sm_80, but none that this device runs"):
        draft()


def test_wrong_folders_and_targets(folder, tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder of precompiled kernels"):
        sk.use_precompiled(tmp_path / "absent")
    for targets, message in {
        "sm_75": "unknown target",
        "": "at least one",
        "cpu": "not of",
    }.items():
        with pytest.raises(ValueError, match=message):
            sk.precompile(folder, targets).__enter__()


def test_examples_in_the_docs(tmp_path, monkeypatch):
    root = Path(__file__).parents[2]
    text = (root / "docs/deployment.md").read_text()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(root / "examples")
    for command in re.findall(r"^spec-compile (.*)", text, re.M):
        subprocess.run([cache_module.COMPILER, *command.split()], check=True)
    blocks = re.findall(r"```python\n(.*?)```", text, re.S)
    assert blocks
    exec("\n".join(blocks), {})
