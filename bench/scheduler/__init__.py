from argparse import ArgumentParser

from bench.subject import Subject
from harness.linear_source import FORMATS


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--weights", choices=FORMATS, default="bf16", help="the target's format")
    parser.add_argument("--seconds", type=float, default=10, help="for a policy at a batch size")


SUBJECT = Subject(
    "The scheduler under load, beside each fixed depth",
    {"load": "Throughput at each batch size"},
    add_options,
    has_rounds=False,
)
