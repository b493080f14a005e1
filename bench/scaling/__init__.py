from argparse import ArgumentParser

from bench.subject import Subject, positive


def add_options(parser: ArgumentParser) -> None:
    for name, default in {"batch": 8, "vocabulary": 128256, "context": 4096}.items():
        text = f"the size that grows to ten times; default: {default}"
        parser.add_argument(f"--{name}", type=positive, default=default, metavar="N", help=text)


SUBJECT = Subject(
    "How each op's time and memory grow with the sizes",
    {"growth": "Up to ten times the batch, the vocabulary and the context"},
    add_options,
)
