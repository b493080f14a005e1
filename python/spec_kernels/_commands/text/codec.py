"""Turns a text or a chat into tokens, with the model's own tokenizer and chat template."""

from typing import Any, TypeAlias

import jinja2

Messages: TypeAlias = list[dict[str, Any]]


class Codec:
    """`tokenizer` is one of transformers', or an `ExportedTokenizer`.

    A multimodal checkpoint may have a `processors_template` in place of the tokenizer's.
    """

    def __init__(self, tokenizer: Any, processors_template: str | None = None) -> None:
        self.tokenizer, self.processors_template = tokenizer, processors_template

    @property
    def has_template(self) -> bool:
        # mistral-common formats a chat in code, so its tokenizer has no template to show.
        is_mistrals = type(self.tokenizer).__name__ == "MistralCommonBackend"
        return bool(self.tokenizer.chat_template or self.processors_template) or is_mistrals

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text))

    def encode_chat(self, messages: Messages) -> list[int]:
        if not self.has_template:
            raise ValueError("the model has no chat template")
        options: dict[str, Any] = {"add_generation_prompt": True, "return_dict": False}
        if self.processors_template:
            # It reads a message as a list of parts.
            options["chat_template"] = self.processors_template
            messages = [
                own | {"content": [{"type": "text", "text": own["content"]}]} for own in messages
            ]
        try:
            return list(self.tokenizer.apply_chat_template(messages, **options))
        except jinja2.TemplateError as error:
            raise ValueError(f"the model's chat template refuses the messages: {error}") from None

    def encode_prompt(self, prompt: str, system: str | None, is_raw: bool) -> list[int]:
        if self.has_template and not is_raw:
            roles = {"system": system, "user": prompt}
            return self.encode_chat(
                [{"role": r, "content": text} for r, text in roles.items() if text]
            )
        if system:
            raise ValueError("--system needs a chat template")
        return self.encode(prompt)
