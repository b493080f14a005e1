from argparse import ArgumentParser

from bench.subject import Subject, positive


def add_options(parser: ArgumentParser) -> None:
    def add(name: str, default: int | list[int], text: str) -> None:
        count = "+" if isinstance(default, list) else None
        parser.add_argument(
            name, nargs=count, type=positive, default=default, metavar="N", help=text
        )

    add("--stacks", [2, 64], "the layers of each stack that is compiled")
    add("--layers", 30, "the layers of the stack that is run")
    add("--rows", [1, 5], "of a pass")
    add("--context", 256, "the tokens in the cache")
    parser.add_argument("--target", help="to compile the stacks for; default: this CPU")


SUBJECT = Subject(
    "Decoder layers as one program, beside single ops and torch",
    {
        "compile": "The time to compile a stack of layers, and its kernels",
        "run": "A pass of the stack, fused, unfused, op by op and in torch",
    },
    add_options,
    wants_huge_pages=True,
)
