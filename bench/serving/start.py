"""Each command makes one token and ends, with its files in the system's cache."""

import functools
import math
import subprocess
from argparse import Namespace
from collections.abc import Iterator

import torch

from bench.generation.prompts import PROMPTS
from bench.serving.model import COMMAND, DRAFT, TARGET, TARGET_GGUF, find_export
from bench.tables import Row, Table, number, ratio
from bench.timing import interleave
from spec_kernels._commands.text.exported_tokenizer import open_codec
from spec_kernels._commands.tools import PREFIX

_PEER = "`llama-completion`"


def _run(command: list[object]) -> None:
    subprocess.run(list(map(str, command)), input=b"", capture_output=True, check=True)


def measure(options: Namespace) -> Iterator[Table]:
    export, prompt, one = find_export(), PROMPTS["chat"], "--max-new-tokens=1"
    ids = ",".join(map(str, open_codec(export).encode(prompt)))
    generate = [*COMMAND, "generate", "--raw", one]
    commands: dict[str, list[object]] = {
        "`spec-generate`": [PREFIX / "bin/spec-generate", export, "--tokens", ids, one],
        "`spec-kernels generate`, an export": [*generate, export, prompt],
        "`spec-kernels generate`, checkpoints": [*generate, TARGET, prompt, "--draft", DRAFT],
    }
    if folder := options.llama_cpp:
        sizes = "-n", 1, "-c", 256, "-t", torch.get_num_threads(), "-no-cnv", "--no-warmup"
        commands[_PEER] = [folder / "bin/llama-completion", "-m", folder / TARGET_GGUF, *sizes]
        commands[_PEER] += "-p", prompt
    runs = {name: functools.partial(_run, command) for name, command in commands.items()}
    seconds = interleave(runs, options.rounds or 3)
    rows: list[Row] = [
        {
            "Command": name,
            "Time (s)": number(own, 2),
            "Over llama.cpp's": ratio(own / seconds.get(_PEER, math.nan)),
        }
        for name, own in seconds.items()
    ]
    caption = "A command loads that model from cached files, makes one token and ends."
    yield Table("serving-start", caption, rows)
