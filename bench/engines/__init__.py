from argparse import ArgumentParser

from bench.subject import Subject, positive


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--batches", type=positive, nargs="+", default=[1, 64], metavar="N")
    parser.add_argument("--vocabulary", type=positive, default=151936)


SUBJECT = Subject(
    "Launches and bytes, beside FlashInfer, SGLang and vLLM",
    {"counts": "The drop-in functions, and whole steps"},
    add_options,
    has_rounds=False,
    counted_with="the PTX simulator and Triton's interpreter",
)
