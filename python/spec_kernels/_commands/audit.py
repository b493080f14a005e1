"""`spec-kernels audit`."""

import argparse
import contextlib
import importlib
import sys
import traceback
from enum import IntEnum
from pathlib import Path
from typing import Any

from spec_kernels._audit.drafters import DRAFTERS
from spec_kernels._audit.kernels import RULES
from spec_kernels._audit.languages import DEFAULT_LANGUAGES, LANGUAGES
from spec_kernels._audit.run import audit
from spec_kernels._types.sampling import OPTIONS, ORDERS, Sampling

# Where the frames of our own errors are. Python names its frozen and generated code in brackets.
_NOT_THE_USERS = (f"{Path(__file__).parents[1]}/", importlib.__file__, "<")


class Exit(IntEnum):
    PASS = 0
    FAIL = 1
    MISUSE = 2  # As argparse has it.


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser(
        "audit",
        help="test a sampler for losslessness",
        description="Tests whether a sampler's output has exactly the target's joint law.",
        epilog="Exits with 0 if the sampler passes, 1 if it fails, and 2 if it cannot be tested.",
        # What is left out takes the default of the function that receives it.
        argument_default=argparse.SUPPRESS,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("sampler", help=f"{', '.join(RULES)}, module:function or file.py:function")
    add("--per-request", action="store_true", help="the function takes one request at a time")
    add("--json", action="store_true", help="print the report as JSON")

    add = parser.add_argument_group("the test").add_argument
    names = ", ".join(LANGUAGES)
    defaults = " ".join(language.name for language in DEFAULT_LANGUAGES)
    add("--languages", nargs="+", metavar="NAME", help=f"of {names} (default: {defaults})")
    add("--size", type=int, help="sequences per language (default: 100000, or 10000 per request)")
    add("--length", type=int, help="tokens per sequence (default: each language's own)")
    add("--seed", type=int, help="default: 0")
    add("--false-alarm", type=float, help="how often a lossless sampler fails (default: 1e-4)")
    add("--power", type=float, help="the power at which a bias is detectable (default: 0.99)")

    add = parser.add_argument_group("our rules").add_argument
    add("--drafts", choices=DRAFTERS, help="how tokens are proposed (default: sampled)")
    add("--depth", type=int, help="levels of drafts (default: 3)")
    add("--branching", type=int, help="children of each node (default: 1)")
    add("--nodes", type=int, help="drafts that reranking keeps (default: depth times branching)")
    add("--scheduled", action="store_true", help="let the scheduler cut each chain")
    add("--lossy", action="store_true", help="run a pairing that is known to be biased")
    add("--device", choices=("cpu", "cuda", "sim", "reference"), help="default: cpu")

    add = parser.add_argument_group("sampling options").add_argument
    for name in OPTIONS:
        neutral = getattr(Sampling, name)
        flag = "--" + name.replace("_", "-")
        add(flag, type=type(neutral), metavar="X", help=f"default: {neutral}")
    add("--order", choices=ORDERS, help="whose order the options apply in (default: transformers)")


def run(arguments: dict[str, Any]) -> int:
    as_json = arguments.pop("json", False)
    sampling = {name: arguments.pop(name) for name in (*OPTIONS, "order") if name in arguments}
    # `python -m` looks for modules here, and a console script does not.
    sys.path.append(str(Path.cwd()))
    try:
        # Whatever the sampler prints must stay out of the report.
        with contextlib.redirect_stdout(sys.stderr):
            report = audit(sampling=Sampling(**sampling), **arguments)
    # Left alone, Python would exit as if the sampler had passed or failed.
    except (Exception, SystemExit) as error:
        _explain(error)
        return Exit.MISUSE
    print(report.to_json() if as_json else report)
    return Exit.PASS if report.passed else Exit.FAIL


def _explain(error: BaseException) -> None:
    """Prints the error, with its traceback if that passes through someone else's code."""
    files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    if not all(file.startswith(_NOT_THE_USERS) for file in files):
        traceback.print_exception(error)
    message = str(error).replace("(lossy=True)", "(--lossy)")
    print(f"spec-kernels audit: error: {message}", file=sys.stderr)
