"""Reads the command line. Nothing here imports torch, so a mistake is reported at once."""

import argparse
import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from spec_kernels._commands.chat.display import MARKS
from spec_kernels._support.files import parse_json
from spec_kernels._types.packing import FORMATS


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _depth(text: str) -> int | str:
    return text if text == "auto" else _count(text)


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser(
        "generate",
        help="stream a model's text, with speculation",
        description="Streams the text to standard output, and all else to standard error.",
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("model", help="a name on the Hugging Face Hub, or a folder")
    add("prompt", help="the text, or - for standard input")
    add("--weights", choices=FORMATS, help="default: the checkpoint's own type")
    add("--device", help="a torch device (default: cuda if the kernels run on it)")
    add("--system", metavar="TEXT", help="a system message")
    add("--raw", action="store_true", help="apply no chat template")
    add("--marks", choices=MARKS, help="for accepted drafts (default: color on a terminal)")
    add("--compare", action="store_true", help="then decode plainly, and compare the times")

    add = parser.add_argument_group("speculation, which does not change the text").add_argument
    add("--draft", help="a model, mtp, self, ngram or none (default: mtp if it has one, or ngram)")
    add("--draft-weights", choices=FORMATS, default="int8", help="a draft model's (default: int8)")
    add("--depth", type=_depth, default="auto", help="auto (the default), or a number")

    add = parser.add_argument_group("the text; the defaults are the model's own").add_argument
    add("--max-new-tokens", type=_count, metavar="N", help="default: 256, if the model has room")
    add("--temperature", type=float, metavar="X", help="0 is greedy")
    add("--top-k", type=_count, metavar="N")
    add("--top-p", type=float, metavar="X")
    add("--repetition-penalty", type=float, metavar="X")
    add("--seed", type=int, metavar="N")
    add("--stop", action="append", metavar="TEXT", help="end after this; may be repeated")
    add("--json-schema", type=Path, metavar="FILE", help="write JSON that follows it")


def _read_prompt(text: str) -> str:
    try:
        data = sys.stdin.buffer.read() if text == "-" else os.fsencode(text)
        text = data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise ValueError(f"the prompt is not UTF-8: {error}") from None
    if not text.strip():
        raise ValueError("the prompt is empty")
    return text


def _read_schema(path: Path) -> Any:
    try:
        schema = parse_json(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"'{path}' is not JSON: {error}") from None
    if schema is None:
        raise ValueError(f"'{path}' holds null, which is no schema")
    return schema


def run(arguments: dict[str, Any]) -> int:
    options = argparse.Namespace(**arguments)
    try:
        options.prompt = _read_prompt(options.prompt)
        options.json_schema = options.json_schema and _read_schema(options.json_schema)
        if not (find_spec("torch") and find_spec("transformers")):
            raise ImportError(
                "this needs torch and transformers: pip install 'spec-kernels[models]'"
            )
        from spec_kernels._commands.chat.reply import reply

        return reply(options)
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python would fail again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (ImportError, OSError, RuntimeError, TypeError, ValueError) as error:
        print(f"spec-kernels generate: error: {error}", file=sys.stderr)
        return 1
