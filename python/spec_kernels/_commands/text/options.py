"""The options that several commands have. Nothing here imports torch."""

import argparse
import dataclasses
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

from spec_kernels._commands.text.display import MARKS
from spec_kernels._types.packing import FORMATS
from spec_kernels._types.sampling import OPTIONS, Sampling

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

DRAFT_WEIGHTS = "int8"


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _depth(text: str) -> int | str:
    return text if text == "auto" else count(text)


def add_checkpoint_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--weights", choices=FORMATS, help="default: the checkpoint's own type")
    add("--draft", help="a model, mtp, self, ngram or none (default: mtp if it has one, or ngram)")
    add("--draft-weights", choices=FORMATS, help=f"a draft model's (default: {DRAFT_WEIGHTS})")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a name on the Hugging Face Hub, a checkpoint's folder, or an export")
    add_checkpoint_options(parser)
    add("--depth", type=_depth, default="auto", help="the drafts of a step (default: auto)")
    add("--device", help="such as cpu or cuda:1 (default: cuda if the kernels run on it)")


def add_cache_option(parser: argparse.ArgumentParser) -> None:
    text = "the memory for keys and values (default: 32,768 tokens' worth, and at most 4 GiB)"
    parser.add_argument("--cache-bytes", type=count, metavar="N", help=text)


def add_text_options(parser: argparse.ArgumentParser, new_tokens: str) -> Callable[..., object]:
    """Returns what adds more to their group."""
    parser.add_argument("--system", metavar="TEXT", help="a system message")
    text = "for accepted drafts (default: color on a terminal)"
    parser.add_argument("--marks", choices=MARKS, help=text)
    add = parser.add_argument_group("the text; the defaults are the model's own").add_argument
    add("--max-new-tokens", type=count, metavar="N", help=f"default: {new_tokens}")
    add("--temperature", type=float, metavar="X", help="0 is greedy")
    add("--top-k", type=count, metavar="N")
    add("--top-p", type=float, metavar="X")
    add("--repetition-penalty", type=float, metavar="X")
    add("--seed", type=int, metavar="N")
    return add


def override_sampling(default: Sampling, options: Any) -> Sampling:
    """Takes the attributes of `options` that are set. A filter makes a greedy model sample."""
    names = (field.name for field in dataclasses.fields(Sampling))
    given = {name: value for name in names if (value := getattr(options, name, None)) is not None}
    filters = given.keys() & {"top_k", "top_p", "min_p"}
    if default.temperature == 0 and any(given[own] != OPTIONS[own].neutral for own in filters):
        given.setdefault("temperature", 1.0)
    return dataclasses.replace(default, **given)


def reporting(
    name: str, run: Callable[[argparse.Namespace], int]
) -> Callable[[dict[str, Any]], int]:
    """Returns a command that ends with one line for a user's mistake."""

    def run_and_report(arguments: dict[str, Any]) -> int:
        try:
            return run(argparse.Namespace(**arguments))
        except KeyboardInterrupt:
            print(file=sys.stderr)
            return 128 + signal.SIGINT
        except BrokenPipeError:
            # Python would fail again as it flushes on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 128 + signal.SIGPIPE
        except (ImportError, OSError, RuntimeError, TypeError, ValueError) as error:
            print(f"spec-kernels {name}: error: {error}", file=sys.stderr)
            return 1

    return run_and_report
