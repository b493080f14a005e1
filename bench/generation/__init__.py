from argparse import ArgumentParser
from pathlib import Path

from bench.generation.pairs import PAIRS
from bench.subject import Subject, positive
from harness.linear_source import FORMATS


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--pairs", nargs="+", choices=PAIRS, default=PAIRS)
    add("--weights", choices=FORMATS, help="our target's, by default the checkpoint's own type")
    add("--tokens", type=positive, default=96, help="the most new tokens")
    add("--llama-cpp", type=Path, metavar="FOLDER", help="a build, with the GGUF files in it")
    add("--only-ours", action="store_true", help="leave transformers out")


SUBJECT = Subject(
    "Downloaded models, beside transformers and llama.cpp",
    {"race": "Greedy decoding of four prompts"},
    add_options,
)
