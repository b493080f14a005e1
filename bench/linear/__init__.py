from argparse import ArgumentParser
from pathlib import Path

from bench.linear.shapes import parse_shapes
from bench.subject import Subject, positive
from harness.linear_source import FORMATS

PEERS = ["torch", "ggml"]


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--shapes", nargs="+", type=parse_shapes, default=[], help="as 8192x2048, gpt2 or head")
    add("--formats", nargs="+", choices=FORMATS, help="of ours and ggml's weights")
    add("--rows", nargs="+", type=positive, metavar="N")
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--inputs", choices=FORMATS[:3], help="our x's type; default: bf16 for bf16, or else f32")
    add("--ggml", type=Path, metavar="FOLDER", help="holds libggml-cpu.so, at any depth")
    add("--megabytes", type=positive, help="of copies that take turns; default: 8 times the cache")
    add("--verbose", action="store_true", help="print the time of each form of each peer")
    add("--plot", type=Path, metavar="FILE", help="draws the first shape")


SUBJECT = Subject(
    "Linear layers in each format, beside torch and ggml",
    {
        "layers": "Each shape at each number of rows, beside the peers and the machine's limit",
        "packing": "Packing weights, beside a copy",
        "gate": "The fused gate, beside two calls",
        "head": "The fused argmax of a head, beside two calls",
    },
    add_options,
    wants_huge_pages=True,
)
