"""Turns the command's messages into tokens, with the model's chat template if it has one."""

from argparse import Namespace
from typing import Any

import jinja2

from spec_kernels._models.checkpoint import read_json
from spec_kernels._models.origin import find_origins


def _has_own_template(tokenizer: Any) -> bool:
    # mistral-common formats a chat in code, so its tokenizer has no template to show.
    return bool(tokenizer.chat_template) or type(tokenizer).__name__ == "MistralCommonBackend"


def _find_processors_template(model: Any) -> str | None:
    """A multimodal checkpoint may keep its template in a file that only its processor reads."""
    files = filter(None, (origin.find("chat_template.json") for origin in find_origins(model)))
    return next((read_json(file).get("chat_template") for file in files), None)


def _apply_template(options: Namespace, tokenizer: Any, template: str | None) -> list[int]:
    roles = {"system": options.system, "user": options.prompt}
    # A processor's template reads a message as a list of parts.
    messages = [
        {"role": role, "content": [{"type": "text", "text": text}] if template else text}
        for role, text in roles.items()
        if text
    ]
    given = {"chat_template": template} if template else {}
    try:
        encoded = tokenizer.apply_chat_template(messages, add_generation_prompt=True, **given)
    except jinja2.TemplateError as error:
        raise ValueError(f"the model's chat template refuses the messages: {error}") from None
    return list(encoded.input_ids)


def tokenize_prompt(options: Namespace, model: Any, tokenizer: Any) -> list[int]:
    if not options.raw:
        if _has_own_template(tokenizer):
            return _apply_template(options, tokenizer, None)
        if template := _find_processors_template(model):
            return _apply_template(options, tokenizer, template)
    if options.system:
        raise ValueError("--system needs a chat template")
    return list(tokenizer(options.prompt).input_ids)
