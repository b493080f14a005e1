"""What is left of a step when its kernels have next to nothing to do."""

import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers

import spec_kernels as sk
from bench.tables import Row, Table, micros, number
from spec_kernels import _native

_FIRST_TOKEN = """
import sys, time, torch, transformers
import spec_kernels as sk
transformers.LlamaForCausalLM
start = time.perf_counter()
sk.generate(sk.load(sys.argv[1]), torch.arange(2, 42)[None], max_new_tokens=32, do_sample=False)
print(time.perf_counter() - start)
"""


def _make_model(layers: int) -> Any:
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=256, num_hidden_layers=layers, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def _measure_steps(model: Any, tokens: int, rounds: int, **options: Any) -> Row:
    def time_step() -> tuple[float, float]:
        marks = []

        def mark(_: sk.Emitted) -> None:
            now = time.perf_counter()
            marks.append((now, now - _native.kernel_seconds()))

        ends: dict[str, Any] = {"max_new_tokens": tokens, "eos_token_id": None, "on_tokens": mark}
        sk.generate(model, torch.arange(2, 10)[None], do_sample=False, **ends, **options)
        whole, outside = np.median(np.diff(marks, axis=0), axis=0)
        return whole, outside

    whole, outside = np.median([time_step() for _ in range(rounds)], axis=0)
    return {"All of it (µs)": micros(whole), "Outside kernels (µs)": micros(outside)}


def _time_first_calls(layers: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        _make_model(layers).save_pretrained(folder)
        environment = os.environ | {"SPEC_KERNELS_CACHE": f"{folder}/kernels"}
        command = [sys.executable, "-c", _FIRST_TOKEN, folder]
        return {
            name: number(float(subprocess.check_output(command, env=environment)), 2)
            for name in ("Empty kernel cache (s)", "Warm kernel cache (s)")
        }


def measure(options: Namespace) -> Iterator[Table]:
    model, draft = (sk.accelerate(_make_model(n)) for n in (options.layers, options.layers // 2))
    steps: dict[str, dict[str, Any]] = {
        "Plain": {"draft": None},
        "Four drafts from half as many layers": {"draft": draft, "depth": 4},
    }
    rows: list[Row] = [
        {"Step": name, **_measure_steps(model, options.tokens, options.rounds or 9, **own)}
        for name, own in steps.items()
    ]
    caption = f"A step of `sk.generate` on a Llama of {options.layers} tiny layers."
    yield Table("models-host", caption, rows)
    caption = "Loading that model and making 32 tokens, in a process that has imported torch."
    yield Table("models-start", caption, [_time_first_calls(options.layers)])
