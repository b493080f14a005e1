from argparse import ArgumentParser
from pathlib import Path

from bench.subject import Subject, positive


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--clients", nargs="+", type=positive, default=[1, 2, 4, 8, 16, 32], metavar="N")
    add("--tokens", type=positive, default=64, help="the most new tokens of a request")
    text = "a build with llama-server and llama-completion, and the GGUF files in it"
    add("--llama-cpp", type=Path, metavar="FOLDER", help=text)
    add("--plot", type=Path, metavar="FILE", help="draw the depth and the gain against the load")


SUBJECT = Subject(
    "The server and the commands on a downloaded model, beside llama.cpp's",
    {
        "load": "Throughput and the time to the first token, as more clients come",
        "prefixes": "A chat's fifth turn, and a second question on a document",
        "start": "The time from starting a command to its first token",
    },
    add_options,
)
