"""The `spec-kernels` command."""

import argparse
import os
import sys
from collections.abc import Sequence

from spec_kernels._commands import audit as audit_command
from spec_kernels._commands import chat as chat_command
from spec_kernels._commands import export as export_command
from spec_kernels._commands.generate import command as generate_command
from spec_kernels._commands.planner import commands as planner_commands
from spec_kernels._commands.serve import command as serve_command
from spec_kernels._commands.tools import CMAKE_FOLDER, PREFIX


class _PrintPath(argparse.Action):
    """argparse's own "version" action would wrap a long path."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        sys.stdout.buffer.write(os.fsencode(self.const) + b"\n")
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="spec-kernels")
    for flag, path, meaning in (
        ("--cmake-dir", CMAKE_FOLDER, "print SpecKernels_DIR, for CMake's find_package"),
        ("--prefix", PREFIX, "print the folder that holds bin, include and lib"),
    ):
        parser.add_argument(
            flag, action=_PrintPath, nargs=0, const=path, default=argparse.SUPPRESS, help=meaning
        )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in generate_command, chat_command, serve_command, export_command, audit_command:
        command.add_command(commands)
    planner_commands.add_commands(commands)
    arguments = vars(parser.parse_args(argv))
    return int(arguments.pop("run")(arguments))


if __name__ == "__main__":
    sys.exit(main())
