"""Measures spec-kernels beside its peers and the machine's limits, and prints Markdown tables."""

import importlib
import shlex
import subprocess
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterable, Mapping
from pathlib import Path

from bench.page import DEFAULT_PAGE, Page, PageError
from bench.subject import Subject, find_subjects, positive

COMMAND = ".venv/bin/python -m bench"


def make_output_parser() -> ArgumentParser:
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    add = parser.add_argument_group("output").add_argument
    add("--write", action="store_true", help="also put the tables in their blocks of the page")
    add("--page", type=Path, default=DEFAULT_PAGE, help="default: docs/performance.md")
    return parser


def add_options(parser: ArgumentParser, subject: Subject) -> None:
    parts = list(subject.parts)
    parser.set_defaults(only=parts)
    if len(parts) > 1:
        lines = (f"  {part:10}{summary}" for part, summary in subject.parts.items())
        parser.epilog = "\n".join(["parts:", *lines])
        parser.add_argument(
            "--only", nargs="+", choices=parts, default=parts, metavar="PART", help="default: all"
        )
    if subject.has_rounds:
        text = "how often each contender is timed; by default, what suits each table"
        parser.add_argument("--rounds", type=positive, help=text)
    if subject.add_options:
        subject.add_options(parser)


def make_parser(subjects: Mapping[str, Subject]) -> ArgumentParser:
    epilog = f"`{COMMAND} SUBJECT --help` lists a subject's parts and options."
    parser = ArgumentParser(COMMAND, description=__doc__, epilog=epilog)
    commands = parser.add_subparsers(title="subjects", dest="subject", metavar="SUBJECT")

    def add_command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=summary,
            parents=[make_output_parser()],
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    for name, subject in subjects.items():
        add_options(add_command(name, subject.summary), subject)
    add_command("all", "Every subject in turn, which takes over an hour")
    return parser


def describe_origin(subject: Subject) -> str:
    """Returns a sentence with the command that repeats this run, and the hardware."""
    _, arguments = make_output_parser().parse_known_args()
    # A reader's folders are elsewhere.
    arguments = ["FOLDER" if "/" in own and Path(own).is_dir() else own for own in arguments]
    command = f"`{COMMAND} {shlex.join(arguments)}`"
    if subject.counted_with:
        return f"Counted by {command} with {subject.counted_with}, and no GPU."
    from bench import machine

    if subject.wants_huge_pages:
        machine.restart_on_huge_pages()
    return f"Measured by {command} on {machine.describe()}."


def run_subject(subject: Subject, options: Namespace, page: Page | None) -> None:
    origin = describe_origin(subject)
    print(origin, flush=True)
    for part in options.only:
        for table in importlib.import_module(f"bench.{options.subject}.{part}").measure(options):
            print(f"\n## {table.name}\n\n{table}", flush=True)
            # Each is written as it comes, so that a long run that fails keeps what it has.
            if page:
                is_shown = page.replace(table.name, f"{table}\n\n{origin}")
                outcome = "Written to" if is_shown else "It has no block in"
                print(f"\n{outcome} {page.path.name}.", flush=True)


def run_all(names: Iterable[str], options: Namespace) -> None:
    """Each has a process of its own, so that none inherits another's memory, threads or kernels."""
    output = ["--write", f"--page={options.page}"] if options.write else []
    failed = [n for n in names if subprocess.call([sys.executable, "-m", "bench", n, *output])]
    if failed:
        sys.exit(f"these subjects failed: {', '.join(failed)}")


def main() -> None:
    subjects = find_subjects()
    parser = make_parser(subjects)
    options = parser.parse_args()
    if not options.subject:
        parser.print_help()
        return
    try:
        page = Page(options.page) if options.write else None
        if options.subject == "all":
            run_all(subjects, options)
        else:
            run_subject(subjects[options.subject], options, page)
    except PageError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
