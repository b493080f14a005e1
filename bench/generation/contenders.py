"""Ways to decode one prompt greedily: transformers', ours and llama.cpp's."""

import re
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import spec_kernels as sk
from spec_kernels import _native


@dataclass(frozen=True)
class Prompt:
    text: str
    """With the chat template applied."""
    ids: torch.Tensor
    new_tokens: int


@dataclass(frozen=True)
class Run:
    seconds: float
    """Of the whole call, with the prompt."""
    count: int
    tokens: Sequence[int] | None = None
    stats: sk.Statistics | None = None
    host_share: float = 0
    """Of the steps after the first, the time that is not spent in our kernels."""


Contender = Callable[[Prompt], Run]

# These switch off the beams, bans and forced lengths of BART's defaults, which llama.cpp lacks too.
_GREEDY: dict[str, Any] = {
    "do_sample": False,
    "num_beams": 1,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
}


def _take_new(model: Any, prompt: Prompt, sequences: torch.Tensor) -> list[int]:
    start = 1 if model.config.is_encoder_decoder else prompt.ids.shape[1]
    return list(sequences[0, start:].tolist())


def with_transformers(model: Any, **options: Any) -> Contender:
    def run(prompt: Prompt) -> Run:
        start, mask = time.perf_counter(), torch.ones_like(prompt.ids)
        with torch.inference_mode():
            sequences = model.generate(
                prompt.ids,
                attention_mask=mask,
                max_new_tokens=prompt.new_tokens,
                **_GREEDY,
                **options,
            )
        tokens = _take_new(model, prompt, sequences)
        return Run(time.perf_counter() - start, len(tokens), tokens)

    return run


def with_ours(model: Any, draft: Any) -> Contender:
    def run(prompt: Prompt) -> Run:
        clocks = []

        def note(_: sk.Emitted) -> None:
            clocks.append((time.perf_counter(), _native.kernel_seconds()))

        options: dict[str, Any] = {"max_new_tokens": prompt.new_tokens, "on_tokens": note}
        start = time.perf_counter()
        # No round may find its prompt in the cache.
        result = sk.generate(model, prompt.ids, draft=draft, cache_bytes=0, **options | _GREEDY)
        seconds, tokens = time.perf_counter() - start, _take_new(model, prompt, result.sequences)
        whole, kernels = (last - first for first, last in zip(clocks[0], clocks[-1], strict=True))
        return Run(seconds, len(tokens), tokens, result.stats, 1 - kernels / whole if whole else 0)

    return run


def _read_llama_cpp_log(folder: Path, program: str, prompt: Prompt, *options: str) -> bytes:
    """Its own clocks leave out the loading of the model."""
    command = [folder / "bin" / program, "-p", prompt.text, "--no-escape"]
    sizes = ["-n", prompt.new_tokens, "-c", 1024, "-t", torch.get_num_threads()]
    arguments = list(map(str, [*command, *sizes, "--temp", 0, "--top-k", 1, *options]))
    return subprocess.run(arguments, cwd=folder, input=b"", capture_output=True, check=True).stderr


def with_llama_cpp(folder: Path, model: str, *options: str) -> Contender:
    def run(prompt: Prompt) -> Run:
        log = _read_llama_cpp_log(folder, "llama-speculative-simple", prompt, "-m", model, *options)
        phases = re.findall(rb"(?:en|de)coded +(\d+) tokens in +([\d.]+) seconds", log)
        return Run(sum(float(seconds) for _, seconds in phases), int(phases[1][0]))

    return run


def with_llama_cpp_encoder(folder: Path, model: str) -> Contender:
    """Decodes plainly: the program that speculates runs no encoder."""

    def run(prompt: Prompt) -> Run:
        log = _read_llama_cpp_log(folder, "llama-completion", prompt, "-m", model, "-no-cnv")
        (milliseconds,) = re.findall(rb"total time = +([\d.]+) ms", log)
        (count,) = re.findall(rb"eval time = +[\d.]+ ms / +(\d+) runs", log)
        return Run(float(milliseconds) / 1000, int(count))

    return run
