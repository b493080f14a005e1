"""Opens an engine and a codec for a checkpoint or an export."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spec_kernels._serving import Engine
from spec_kernels._serving.exported import is_export
from spec_kernels._support.extras import require_extra, require_models

if TYPE_CHECKING:
    from spec_kernels._commands.text.codec import Codec


class _PrivateEngine(Engine):
    """Nobody else holds its model, so no request need check that for changes."""

    _watches_model = False


def open_export(options: Namespace, **settings: Any) -> Engine:
    if options.weights or options.draft_weights or options.draft not in (None, "none"):
        raise ValueError("an export has its own weights and drafter; --draft may only be none")
    if options.draft:
        settings["draft"] = None
    return Engine(options.model, **{"depth": options.depth, "device": options.device} | settings)


def open_exports_codec(options: Namespace) -> "Codec":
    require_extra("an export's text", "text", ["tokenizers", "jinja2"])
    from spec_kernels._commands.text.exported_tokenizer import open_codec

    return open_codec(Path(options.model))


def open_engine(options: Namespace, max_batch: int) -> tuple[Engine, "Codec"]:
    settings = {"max_batch": max_batch, "cache_bytes": options.cache_bytes}
    if is_export(options.model):
        return open_export(options, **settings), open_exports_codec(options)
    require_models("a checkpoint")
    from spec_kernels._commands.text import checkpoint

    model = checkpoint.load_model(options)
    codec, draft = checkpoint.load_codec(model), checkpoint.load_drafter(options, model)
    return _PrivateEngine(model, draft, depth=options.depth, **settings), codec
