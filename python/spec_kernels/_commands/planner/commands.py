"""`spec-kernels plan`, `spec-kernels measure` and `spec-kernels plot`."""

import argparse
import importlib
import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from spec_kernels._commands.planner.hub import resolve_hub_names
from spec_kernels._jit.cache import COMPILER
from spec_kernels._support.files import parse_json
from spec_kernels._types.packing import FORMATS

PLANNER = COMPILER.with_name("spec-plan")


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    # No argument can hold a NUL, so this parser takes none for an option of its own.
    parser = commands.add_parser(
        "plan", help="predict what speculation gains (spec-plan)", prefix_chars="\0", add_help=False
    )
    parser.set_defaults(run=_reporting_errors("plan", _plan))
    parser.add_argument("options", nargs=argparse.REMAINDER)

    parser = commands.add_parser(
        "measure",
        help="time this machine's CPU kernels, for the planner",
        description="Times the CPU kernels, and writes a profile for spec-plan's --device.",
        argument_default=argparse.SUPPRESS,
    )
    parser.set_defaults(run=_reporting_errors("measure", _measure))
    add = parser.add_argument
    add("-o", dest="output", type=Path, required=True, metavar="FILE", help="the profile")
    add("--weights", nargs="+", choices=FORMATS, help="default: bf16 int8 int4")
    add("--head-sizes", nargs="+", type=int, metavar="N", help="default: 64 128")
    add("--megabytes", type=int, metavar="N", help="to stream, well over any cache (default: 1024)")
    add("--rounds", type=int, metavar="N", help="timings of each point (default: 15)")

    parser = commands.add_parser(
        "plot",
        help="draw a plan",
        description="Draws what `spec-plan --json` printed.",
    )
    parser.set_defaults(run=_reporting_errors("plot", _plot))
    add = parser.add_argument
    add("plan", help="the plan's file, or - for standard input")
    add("-o", dest="output", type=Path, required=True, metavar="FILE", help=".png, .svg or .pdf")


def _reporting_errors(name: str, run: Callable[..., int]) -> Callable[[dict[str, Any]], int]:
    def run_command(arguments: dict[str, Any]) -> int:
        try:
            return run(**arguments)
        except (ImportError, OSError, ValueError) as error:
            print(f"spec-kernels {name}: error: {error}", file=sys.stderr)
            return 1

    return run_command


def _import(module: str, needs: str, extra: str) -> ModuleType:
    try:
        importlib.import_module(needs)
    except ImportError:
        raise ImportError(f"this needs {needs}: pip install 'spec-kernels[{extra}]'") from None
    return importlib.import_module(f"{__package__}.{module}")


def _plan(options: Sequence[str]) -> int:
    return subprocess.run([PLANNER, *resolve_hub_names(options)]).returncode


def _measure(output: Path, **options: Any) -> int:
    if not output.parent.is_dir():
        raise ValueError(f"there is no folder '{output.parent}' to write the profile in")
    profile = _import("measure", "torch", "models").measure(**options)
    output.write_text(json.dumps(profile, indent=2) + "\n")
    return 0


def _plot(plan: str, output: Path) -> int:
    plots = _import("plots", "matplotlib", "plot")
    data = sys.stdin.buffer.read() if plan == "-" else Path(plan).read_bytes()
    try:
        figure = plots.draw(parse_json(data))
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"'{plan}' is not what `spec-plan --json` prints: {error}") from None
    except KeyError as error:
        raise ValueError(f"'{plan}' has no {error}, which `spec-plan --json` prints") from None
    plots.save(figure, output)
    return 0
