"""Real weights, in a fresh environment with whatever pip resolves for the `models` extra."""

import os
import re
import shutil
from pathlib import Path

import pytest
from installing import ROOT, Installation

MODEL, PROMPT, NEW_TOKENS = "distilbert/distilgpt2", "Once upon a time", "20"
REFERENCE = Path(__file__).with_name("transformers_alone.py")
_FOR_DOWNLOADS = re.compile(r"HF_.*|SSL_CERT_.*|.*_CA_BUNDLE|(HTTPS?|ALL|NO)_PROXY", re.IGNORECASE)


@pytest.fixture(scope="module")
def run_with_models(wheel, tmp_path_factory):
    """Returns a function that runs a program there, and returns its standard output."""
    home = tmp_path_factory.mktemp("models")
    variables = {
        name: value for name, value in os.environ.items() if _FOR_DOWNLOADS.fullmatch(name)
    }
    # The other tests use the same model, so it is downloaded once.
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    variables.setdefault("HF_HOME", str(cache / "huggingface"))
    try:
        # PyPI's torch brings gigabytes of CUDA libraries, and most modules are never imported.
        installation = Installation.create(
            home, "--no-compile", "--no-cache-dir", f"{wheel}[models]"
        )
        yield lambda *command: installation.run(*command, variables=variables, merges_errors=False)
    finally:
        shutil.rmtree(home)


def test_the_readmes_example_prints_transformers_text(run_with_models, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    (example := tmp_path / "example.py").write_text("".join(blocks))
    expected = run_with_models("python", REFERENCE, example)
    assert len(expected.split()) > 10
    assert run_with_models("python", example) == expected


def test_the_command_prints_transformers_text(run_with_models):
    expected = run_with_models("python", REFERENCE, MODEL, PROMPT, NEW_TOKENS)
    assert len(expected.split()) > 10
    command = ["spec-kernels", "generate", MODEL, PROMPT, "--max-new-tokens", NEW_TOKENS]
    assert run_with_models(*command) == expected
