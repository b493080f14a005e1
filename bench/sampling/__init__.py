from argparse import ArgumentParser

from bench.subject import Subject, positive


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--steps", type=positive, help="distinct steps of 5.5 MB; default: 64, or 32 with options")
    add("--seeds", type=positive, default=100, help="steps of each kind of tree")


SUBJECT = Subject(
    "Drafting and acceptance, beside transformers and torch",
    {
        "accept": "One step, beside transformers and the memory's limit",
        "variants": "The same step unfused, and compiled for greater depths",
        "options": "What top-p and each other option cost",
        "trees": "A tree of 64 drafts, beside a chain",
        "drafts": "The draft ops",
    },
    add_options,
)
