"""Reads the command line. Nothing here imports torch, so a mistake is reported at once."""

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from spec_kernels._commands.text.display import showing_progress
from spec_kernels._commands.text.options import (
    Commands,
    add_model_options,
    add_text_options,
    reporting,
)
from spec_kernels._serving.exported import is_export
from spec_kernels._support.extras import require_models
from spec_kernels._support.files import parse_json


def add_command(commands: Commands) -> None:
    parser = commands.add_parser(
        "generate",
        help="stream a model's text, with speculation",
        description="Streams the text to standard output, and all else to standard error.",
    )
    parser.set_defaults(run=reporting("generate", _run))
    add_model_options(parser)
    add = parser.add_argument
    add("prompt", help="the text, or - for standard input")
    add("--raw", action="store_true", help="apply no chat template")
    add("--compare", action="store_true", help="then decode plainly, and compare the times")
    add_to_text = add_text_options(parser, "256, if the model has room")
    add_to_text("--stop", action="append", metavar="TEXT", help="end after this; may be repeated")
    add_to_text("--json-schema", type=Path, metavar="FILE", help="write JSON that follows it")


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


def _run(options: Namespace) -> int:
    options.prompt = _read_prompt(options.prompt)
    options.json_schema = options.json_schema and _read_schema(options.json_schema)
    with showing_progress() as progress:
        if is_export(options.model):
            from spec_kernels._commands.generate.exported import reply_from_export

            return reply_from_export(options, progress)
        require_models("this")
        from spec_kernels._commands.generate.reply import reply

        return reply(options, progress)
