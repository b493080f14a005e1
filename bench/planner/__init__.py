from argparse import ArgumentParser
from pathlib import Path

from bench.subject import Subject
from harness.linear_source import FORMATS


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--weights", choices=FORMATS, default="bf16", help="the model's format")
    add("--profile", type=Path, metavar="FILE", help="also judge one that was measured earlier")
    add("--plot", type=Path, metavar="FILE", help="where to draw the curves")


SUBJECT = Subject(
    "The times that spec-plan predicts, beside measured passes",
    {"accuracy": "The error at each batch size, depth and context"},
    add_options,
)
