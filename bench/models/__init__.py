from argparse import ArgumentParser
from pathlib import Path

from bench.subject import Subject, positive


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--models", nargs="+", default=[""], metavar="WORD", help="those with one in their name")
    add("--tokens", type=positive, default=64, help="the new tokens")
    add("--prompt", type=positive, default=128, help="the tokens of a prompt")
    add("--layers", type=positive, default=32, help="of the model that shows the host's share")
    text = "a build with llama-bench, and files such as SmolLM2-135M-Instruct-Q8_0.gguf in it"
    add("--llama-cpp", type=Path, metavar="FOLDER", help=text)


SUBJECT = Subject(
    "A model's compiled pass, without drafts",
    {
        "decode": "Downloaded models, beside llama.cpp, the memory's limit and the planner",
        "host": "What a step costs the host, and the time to the first token",
    },
    add_options,
    wants_huge_pages=True,
)
