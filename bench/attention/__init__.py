from argparse import ArgumentParser

from bench.subject import Subject, positive


def add_options(parser: ArgumentParser) -> None:
    def add_sizes(name: str, default: list[int], text: str) -> None:
        text += "; an empty list skips their table"
        parser.add_argument(name, nargs="*", type=positive, default=default, metavar="N", help=text)

    add_sizes("--rows", [1, 5, 16], "the rows of chains")
    add_sizes("--contexts", [1024, 4096, 10240, 20480, 40960], "the contexts of a chain of 5 rows")
    add_sizes("--trees", [16, 64], "the rows of trees")
    parser.add_argument("--layout", choices=["NHD", "HND"], default="NHD")
    parser.add_argument("--megabytes", type=positive, default=256, help="of caches that take turns")


SUBJECT = Subject(
    "Tree attention and the commit of a path, beside torch",
    {
        "attend": "Attention by rows, context and tree, beside SDPA and the machine's limit",
        "commit": "Moving the accepted path into place, beside torch's indexing",
    },
    add_options,
)
