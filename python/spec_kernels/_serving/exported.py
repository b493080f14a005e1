"""Serves a folder from `spec-kernels export`, with neither torch nor the compiler."""

import functools
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from spec_kernels import _native
from spec_kernels._arrays import NUMPY, Device, choose_device
from spec_kernels._engine.host import Host
from spec_kernels._serving.backend import Defaults
from spec_kernels._serving.ticket import Ticket
from spec_kernels._support.files import parse_json
from spec_kernels._types.sampling import Sampling

FORMAT, VERSION = "spec-kernels export", 1
MANIFEST, WEIGHTS, KERNELS = "export.json", "weights.safetensors", "kernels"
TOKENIZER, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"


def is_export(name: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(name, MANIFEST))


def is_gpu_target(name: str) -> bool:
    return name == "gpu" or name.startswith("sm_")


def _pick_device(targets: str) -> Device:
    if any(map(is_gpu_target, targets.split(","))):
        gpu = choose_device("cuda", NUMPY)
        if all(map(is_gpu_target, targets.split(","))):
            return gpu
        with suppress(RuntimeError):
            _native.device_target(*gpu)
            return gpu
    return NUMPY.device


class ExportedBackend:
    def __init__(
        self, folder: str | os.PathLike[str], device: object, shape: _native.Shape
    ) -> None:
        self.folder = Path(folder).absolute()
        if not is_export(folder):
            raise FileNotFoundError(
                f"'{os.fspath(folder)}' has no {MANIFEST}, so it is no export; "
                "load a checkpoint with sk.load"
            )
        if shape.is_tree or shape.depth > _native.USUAL_DEPTH:
            raise ValueError(f"an export drafts chains of at most {_native.USUAL_DEPTH} tokens")
        try:
            manifest = parse_json((self.folder / MANIFEST).read_bytes())
            targets = manifest.get("targets", "cpu")
            chosen = _pick_device(targets) if device is None else choose_device(str(device), NUMPY)
            # This checks the format and its version.
            self._resources = _native.Resources.open(str(self.folder), *chosen)
            given = manifest["defaults"]
            self.defaults = Defaults(Sampling(**given["sampling"]), given["stop_tokens"])
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"cannot open the export '{os.fspath(folder)}': {error}") from None
        self.vocabulary = manifest["recipe"]["target"]["vocabulary"]
        self.shape = _native.Shape([], 0) if manifest["recipe"]["drafter"] == "none" else shape

    def start(self, tickets: dict[int, Ticket], **options: Any) -> _native.Engine:
        return _native.Engine(self._resources, Host(), self.shape, **options)

    def is_stale(self) -> bool:
        return False

    @functools.cached_property
    def _tokenizer(self) -> Any:
        if not (self.folder / TOKENIZER).is_file():
            raise ValueError("json_schema needs a tokenizer, and the export has none")
        from transformers import PreTrainedTokenizerFast

        return PreTrainedTokenizerFast.from_pretrained(self.folder)

    def find_tokenizer(self) -> Any:
        return self._tokenizer
