"""Loads the models that a command names."""

import logging
from argparse import Namespace
from typing import Any

import torch
import transformers

from spec_kernels._commands.text.codec import Codec
from spec_kernels._commands.text.options import DRAFT_WEIGHTS
from spec_kernels._generation.tokenizers import find_tokenizer
from spec_kernels._models import load
from spec_kernels._models.checkpoint import read_json
from spec_kernels._models.mtp import NoMtpError, find_mtp
from spec_kernels._models.origin import find_origins

_OLDEST_GPU = (8, 0)

_log = logging.getLogger("spec_kernels")


def _pick_device() -> str:
    if not torch.cuda.is_available():
        return "cpu"
    # torch calls AMD's GPUs cuda too.
    if torch.version.hip or torch.cuda.get_device_capability() < _OLDEST_GPU:
        _log.warning(
            "Using the CPU: the kernels need an NVIDIA GPU of sm_%d%d or later, not a %s.",
            *_OLDEST_GPU,
            torch.cuda.get_device_name(),
        )
        return "cpu"
    return "cuda"


def pick_drafter(model: Any) -> str:
    """Never picks "self", whose copy takes longer to make than most answers would save."""
    try:
        find_mtp(model)
        return "mtp"
    except NoMtpError:
        pass
    except ValueError as error:
        _log.warning("The MTP head is not used: %s", error)
    return "ngram"


def load_drafter(options: Namespace, model: Any) -> Any:
    name = options.draft or pick_drafter(model)
    _log.info("Drafter: %s", name)
    if name in ("mtp", "self", "ngram", "none"):
        return None if name == "none" else name
    return load(name, options.draft_weights or DRAFT_WEIGHTS, device=model.device)


def load_model(options: Namespace) -> Any:
    transformers.logging.set_verbosity_error()
    _log.info("Loading %s", options.model)
    model = load(options.model, options.weights, device=options.device or _pick_device())
    if model.main_input_name != "input_ids":
        raise ValueError(f"'{options.model}' reads {model.main_input_name}; use sk.generate")
    if (beams := model.generation_config.num_beams or 1) > 1:
        _log.info("The model asks for %d beams; this decodes with one.", beams)
        model.generation_config.num_beams = 1
    return model


def load_codec(model: Any) -> Codec:
    codec = Codec(find_tokenizer(model, None, "the prompt"))
    if not codec.has_template:
        # A multimodal checkpoint may keep its template in a file that only its processor reads.
        files = filter(None, (origin.find("chat_template.json") for origin in find_origins(model)))
        codec.processors_template = next(
            (read_json(own).get("chat_template") for own in files), None
        )
    return codec
