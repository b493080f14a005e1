"""The `spec-kernels export` command."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from spec_kernels._commands.text.display import showing_progress
from spec_kernels._commands.text.options import Commands, add_checkpoint_options, reporting
from spec_kernels._jit.deployment import read_targets
from spec_kernels._serving.exported import is_export
from spec_kernels._support.extras import require_models

_log = logging.getLogger("spec_kernels")


def add_command(commands: Commands) -> None:
    parser = commands.add_parser(
        "export",
        help="write a folder that runs without torch or the compiler",
        description="Writes a model's kernels, packed weights, drafter and tokenizer to a folder.",
    )
    parser.set_defaults(run=reporting("export", _run), device="cpu")
    add = parser.add_argument
    add("model", help="a name on the Hugging Face Hub, or a checkpoint's folder")
    add("-o", "--output", type=Path, required=True, metavar="FOLDER", help="a new or empty one")
    add_checkpoint_options(parser)
    add("--target", default="cpu", help="as for spec-compile, such as cpu,sm_90 (default: cpu)")


def _describe_tokenizer(model: Any) -> tuple[str, Any] | None:
    from spec_kernels._commands.text.checkpoint import load_codec
    from spec_kernels._commands.text.exported_tokenizer import describe_codec

    try:
        return describe_codec(load_codec(model))
    except ValueError as error:
        _log.warning("The export will take only token ids: %s", error)
        return None


def _run(options: Namespace) -> int:
    if is_export(options.model):
        raise ValueError(f"'{options.model}' is an export already; name its checkpoint")
    targets = read_targets(options.target)
    require_models("this")
    from spec_kernels._commands.text.checkpoint import load_drafter, load_model
    from spec_kernels._serving.exporting import check_destination, export

    check_destination(options.output)
    with showing_progress():
        model = load_model(options)
        draft, tokenizer = load_drafter(options, model), _describe_tokenizer(model)
        export(model, draft, targets, options.output, tokenizer)
        _log.info("Wrote %s", options.output)
    return 0
