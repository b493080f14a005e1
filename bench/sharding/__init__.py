from argparse import ArgumentParser

from bench.subject import Subject, positive


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--ranks", type=positive, nargs="+", default=[2, 4], metavar="N")
    add("--batch", type=positive, default=16)
    add("--steps", type=positive, default=8, help="to compare with one rank's")


SUBJECT = Subject(
    "Sampling on a sharded vocabulary, beside gathering the logits",
    {"exchange": "The rounds, bytes and time between gloo processes"},
    add_options,
)
