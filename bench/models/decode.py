"""Plain decoding and prompts of real models, at batch 1."""

import itertools
import json
import math
import statistics
import subprocess
import tempfile
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

import spec_kernels as sk
from bench import machine
from bench.tables import Row, Table, giga, number, percent, ratio
from bench.timing import Run, time_once
from spec_kernels._commands.planner.commands import PLANNER
from spec_kernels._commands.planner.measure import Profiler

# Each with our format, and llama.cpp's of the same bits.
_CASES = (
    ("HuggingFaceTB/SmolLM2-135M-Instruct", "int8", "Q8_0"),
    ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "bf16", "BF16"),
    ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "int4", "Q4_0"),
    ("ibm-granite/granite-3.1-1b-a400m-instruct", "int4", "Q4_0"),
)
_PROBE_BYTES, _TOKENS_PER_PROBE = 1 << 29, 16
_SHORT_PROMPT = 8


def _draw_text(model: Any, length: int) -> torch.Tensor:
    """The model's own words, so that a mixture's rows choose experts as they do in real text."""
    start = torch.tensor([[model.config.vocab_size // 2]])
    options: dict[str, Any] = {"max_new_tokens": length, "eos_token_id": None, "seed": 0}
    return sk.generate(model, start, draft=None, sampling=sk.Sampling(1.0), **options).sequences


def _run_ours(model: Any, text: torch.Tensor, tokens: int, probe: Run) -> dict[str, float]:
    """A shared machine's bandwidth changes within seconds, so the probe runs between the tokens."""
    probes, turns = [], itertools.cycle([True] + [False] * (_TOKENS_PER_PROBE - 1))

    def time_probe(_: sk.Emitted) -> None:
        if next(turns):
            probes.append(time_once(probe))

    options: dict[str, Any] = {"draft": None, "do_sample": False, "eos_token_id": None}
    # No round may find its prompt in the cache.
    options["cache_bytes"] = 0
    stats = sk.generate(
        model, text[:, :_SHORT_PROMPT], max_new_tokens=tokens, on_tokens=time_probe, **options
    ).stats
    # All of the call counts, up to the first token.
    seconds = time_once(lambda: sk.generate(model, text, max_new_tokens=1, **options))
    return {
        "decode": stats.tokens_per_second,
        "read": stats.bytes_read / stats.decoding_seconds,
        "share": stats.bytes_read / stats.decoding_seconds * statistics.mean(probes) / _PROBE_BYTES,
        "prompt": text.shape[1] / seconds,
    }


def _run_llama_cpp(file: Path, options: Namespace) -> dict[str, float]:
    """It gets the better of its two kinds of attention for each figure."""
    sizes = ["-p", options.prompt, "-n", options.tokens, "-t", torch.get_num_threads(), "-r", 1]
    command = [file.parent / "bin/llama-bench", "-m", file, *sizes, "-fa", "0,1", "-o", "json"]
    output = subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout
    return {
        f"their {name}": max(run["avg_ts"] for run in json.loads(output) if run[count])
        for name, count in (("decode", "n_gen"), ("prompt", "n_prompt"))
    }


def _predict(model: Any, format: str, profiler: Profiler, context: int) -> float:
    """Returns the planner's tokens a second."""
    with tempfile.TemporaryDirectory() as folder:
        model.config.save_pretrained(folder)
        Path(folder, "machine.json").write_text(json.dumps(profiler.get_profile()))
        options = ["--batches=1", "--depth=0", f"--context={context}", f"--weights={format}"]
        options += ["--acceptance=0.5", "--draft-cost=0"]
        command = [str(PLANNER), ".", "--device=machine.json", "--json", *options]
        return 1 / float(json.loads(subprocess.check_output(command, cwd=folder))["step_seconds"])


def _measure_case(name: str, format: str, theirs: str, options: Namespace) -> dict[str, float]:
    model = sk.load(name, format)
    text = _draw_text(model, options.prompt - 1)
    probe = machine.make_read_probe([torch.ones(_PROBE_BYTES, dtype=torch.uint8)])
    profiler = Profiler([format], [model.config.hidden_size // model.config.num_attention_heads])
    _run_ours(model, text, 2, probe)
    samples = defaultdict(list)
    for _ in range(options.rounds or 5):
        found = _run_ours(model, text, options.tokens, probe)
        profiler.run_round()
        if options.llama_cpp:
            file = options.llama_cpp / f"{Path(name).name}-{theirs}.gguf"
            found |= _run_llama_cpp(file.absolute(), options)
        for key, value in found.items():
            samples[key].append(value)
    medians = {key: statistics.median(values) for key, values in samples.items()}
    planned = _predict(model, format, profiler, _SHORT_PROMPT + options.tokens // 2)
    return defaultdict(lambda: math.nan, medians, planned=planned)


def measure(options: Namespace) -> Iterator[Table]:
    decoding: list[Row] = []
    prompts: list[Row] = []
    for name, format, theirs in _CASES:
        if not any(word in name for word in options.models):
            continue
        found = _measure_case(name, format, theirs, options)
        for kind, rows in ("decode", decoding), ("prompt", prompts):
            ours, peers = found[kind], found[f"their {kind}"]
            row: Row = {"Model": Path(name).name, "Weights": format, "Tokens/s": number(ours, 1)}
            row |= {"llama.cpp's": number(peers, 1), "Speed-up": ratio(ours / peers)}
            rows.append(row)
        decoding[-1] |= {
            "Read (GB/s)": giga(found["read"]),
            "Of the limit": percent(found["share"]),
            "Planner's error": f"{found['decode'] / found['planned'] - 1:+.0%}",
        }
    note = "llama.cpp has Q8_0 beside int8, and Q4_0 beside int4."
    caption = f"Greedy decoding of {options.tokens} tokens with no drafts."
    limit = "The limit is the speed of a loop that only reads memory."
    planner = "The planner's error is that of its time for a step."
    yield Table("models-decode", caption, decoding, f"{note} {limit} {planner}")
    caption = f"A prompt of {options.prompt} tokens, with all of the call up to the first token."
    yield Table("models-prompt", caption, prompts)
