"""Loads the models, and answers one prompt."""

import functools
import logging
import math
import secrets
import sys
from argparse import Namespace
from typing import Any

import torch
import transformers

from spec_kernels._commands.chat.comparison import compare
from spec_kernels._commands.chat.display import Progress, TextStream, choose_marks
from spec_kernels._commands.chat.prompt import tokenize_prompt
from spec_kernels._generation import Generation, generate
from spec_kernels._generation.tokenizers import find_tokenizer
from spec_kernels._models import load, position_limit
from spec_kernels._models.mtp import NoMtpError, find_mtp
from spec_kernels._types.codes import Finish

_NEW_TOKENS = 256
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


def _load_drafter(options: Namespace, model: Any) -> Any:
    name = options.draft or pick_drafter(model)
    _log.info("Drafter: %s", name)
    if name in ("mtp", "self", "ngram", "none"):
        return None if name == "none" else name
    return load(name, options.draft_weights, device=model.device)


def _read_settings(options: Namespace, model: Any, length: int) -> dict[str, Any]:
    settings = {name: vars(options)[name] for name in ("temperature", "top_k", "top_p")}
    if options.temperature == 0:
        settings = {"do_sample": False}
    elif any(value is not None for value in settings.values()):
        settings["do_sample"] = True
    if (count := options.max_new_tokens) is None:
        room = position_limit(model) - (1 if model.config.is_encoder_decoder else length)
        count = int(max(1, min(_NEW_TOKENS, room)))
    settings |= {
        "max_new_tokens": count,
        "repetition_penalty": options.repetition_penalty,
        "stop_strings": options.stop,
        "json_schema": options.json_schema,
        "seed": secrets.randbits(32) if options.seed is None else options.seed,
    }
    if (beams := model.generation_config.num_beams or 1) > 1:
        _log.info("The model asks for %d beams; this decodes with one.", beams)
        settings["num_beams"] = 1
    return {name: value for name, value in settings.items() if value is not None}


def _answer(
    options: Namespace, model: Any, prompt: list[int], settings: dict[str, Any], progress: Progress
) -> Generation:
    draft = _load_drafter(options, model)
    stream = TextStream(settings["tokenizer"], options.marks or choose_marks(), progress)
    fast = generate(model, [prompt], draft=draft, depth=options.depth, on_tokens=stream, **settings)
    stream.end()
    print(f"\n{fast.stats}", file=sys.stderr)
    if fast.finished[0] == Finish.LENGTH:
        print("The text was cut off at --max-new-tokens.", file=sys.stderr)
    return fast


def _reply(options: Namespace, progress: Progress) -> int:
    _log.info("Loading %s", options.model)
    model = load(options.model, options.weights, device=options.device or _pick_device())
    if model.main_input_name != "input_ids":
        raise ValueError(f"'{options.model}' reads {model.main_input_name}; use sk.generate")
    tokenizer = find_tokenizer(model, None, "the prompt")
    if not (prompt := tokenize_prompt(options, model, tokenizer)):
        raise ValueError(f"'{options.model}' has no tokenizer that can read the prompt")
    settings = _read_settings(options, model, len(prompt)) | {"tokenizer": tokenizer}
    # With no mask, a pad token in the text would be taken for padding.
    settings["attention_mask"] = [[1] * len(prompt)]
    answer = functools.partial(_answer, options, model, prompt, settings, progress)
    if not options.compare:
        answer()
        return 0

    def decode_plainly(limit: float = math.inf) -> Generation:
        count: Any = min(limit, settings["max_new_tokens"])
        return generate(model, [prompt], draft=None, **settings | {"max_new_tokens": count})

    matches = compare(answer, decode_plainly)
    return 0 if matches or not model.acceleration.is_bit_identical else 1


def reply(options: Namespace) -> int:
    transformers.logging.set_verbosity_error()
    progress, level = Progress(), _log.level
    _log.addHandler(progress)
    _log.setLevel(logging.INFO)
    try:
        return _reply(options, progress)
    finally:
        progress.end_line()
        _log.removeHandler(progress)
        _log.setLevel(level)
