"""Any name that Linux allows a folder serves for the cache, TMPDIR and libraries."""

import os
import shutil
import subprocess
import tempfile

import numpy as np
import pytest

import spec_kernels as sk
from spec_kernels._jit.cache import COMPILER, compile_source

NOT_UTF8 = os.fsdecode(b"caf\xe9")
# LLVM fills in a "%", and the dynamic loader expands "$LIB".
NAMES = [NOT_UTF8, "100% $LIB"]
pytestmark = pytest.mark.parametrize("name", NAMES, ids=["latin-1", "signs"])


@pytest.fixture
def folder(name, tmp_path, monkeypatch):
    folder = tmp_path / name
    folder.mkdir()
    monkeypatch.setenv("SPEC_KERNELS_CACHE", str(folder / "cache"))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


def draft_last(vocabulary, **options):
    logits = np.arange(vocabulary, dtype=np.float32)[None]
    greedy = sk.Sampling(temperature=0)
    return sk.draft(logits, sampling=greedy, seeds=[0], positions=[0], slot=0, **options).item()


def test_kernels_are_compiled_cached_and_precompiled(folder, name):
    # No other test has these vocabularies.
    vocabulary = 2311 + NAMES.index(name)
    with sk.precompile(folder / "ahead", targets=["cpu"], general=False):
        assert draft_last(vocabulary) == vocabulary - 1
    assert draft_last(vocabulary, device="reference") == vocabulary - 1
    assert len(list(folder.glob("cache/*.so"))) == 1

    shutil.rmtree(folder / "cache")
    sk.use_precompiled(folder / "ahead")
    try:
        with sk.forbid_compiling(), sk.warm_up():
            assert draft_last(vocabulary) == vocabulary - 1
    finally:
        sk.use_precompiled(None)


def test_a_library_opens_and_errors_quote_its_path(folder):
    source = b"""// caf\xe9
        func.func @pack(%w: tensor<2x2xf32>) -> !spec.packed<2x2xf32> {
          %0 = spec.pack %w : tensor<2x2xf32> to !spec.packed<2x2xf32>
          return %0 : !spec.packed<2x2xf32>
        }"""
    path = folder / f"{folder.name}.so"
    subprocess.run([COMPILER, "-", "-o", path], input=source, check=True)
    assert sk.Library(path).source.encode(errors="surrogateescape") == source

    damaged = folder / "damaged.so"
    damaged.write_bytes(path.read_bytes()[:100])
    with pytest.raises(sk.LibraryError) as raised:
        sk.Library(damaged)
    assert str(raised.value) == f"'{damaged}' is truncated"

    with pytest.raises(sk.CompileError) as raised:
        compile_source(source.decode("latin-1"), [f"--target={folder}"])
    assert f"unknown target '{folder}'" in str(raised.value)
