"""An export's tokenizer and chat template, without transformers, which is slow to import."""

import functools
import json
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import jinja2
import jinja2.ext
import jinja2.sandbox
import tokenizers

from spec_kernels._commands.text.codec import Codec, Messages
from spec_kernels._serving.exported import TOKENIZER, TOKENIZER_CONFIG
from spec_kernels._support.files import parse_json

_SAMPLE = "Grüße, 世界!  1 + 2 = 3.\n"


class _GenerationTag(jinja2.ext.Extension):
    """A template may mark the assistant's text for training, which changes no text."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: jinja2.parser.Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


@functools.cache
def _compile(template: str) -> jinja2.Template:
    """Chat templates are written for these settings and functions."""
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, jinja2.ext.loopcontrols]
    )
    environment.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
    environment.globals["raise_exception"] = _refuse
    environment.globals["strftime_now"] = lambda format: datetime.now().strftime(format)
    return environment.from_string(template)


class ExportedTokenizer:
    """Has those methods of transformers' tokenizers that the commands call."""

    def __init__(self, text: str, settings: dict[str, Any]) -> None:
        self._backend = tokenizers.Tokenizer.from_str(text)
        self._backend.no_padding()
        self._backend.no_truncation()
        self.chat_template = settings["chat_template"]
        self._special = {name: own for name, own in settings.items() if name.endswith("_token")}

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        # Unlike `encode`, this lets other threads run.
        (encoded,) = self._backend.encode_batch_fast([text], add_special_tokens=add_special_tokens)
        return list(encoded.ids)

    def apply_chat_template(
        self, messages: Messages, chat_template: str | None = None, **_: object
    ) -> list[int]:
        given = {
            "messages": messages,
            "add_generation_prompt": True,
            "tools": None,
            "documents": None,
        }
        text = _compile(chat_template or self.chat_template).render(self._special | given)
        return self.encode(text, add_special_tokens=False)

    def decode(self, tokens: list[int], skip_special_tokens: bool = False) -> str:
        return str(self._backend.decode(tokens, skip_special_tokens))

    def convert_ids_to_tokens(self, token: int) -> Any:
        return self._backend.id_to_token(token)


def _make_codec(text: str, settings: dict[str, Any]) -> Codec:
    return Codec(ExportedTokenizer(text, settings), settings["processors_template"])


def open_codec(folder: Path) -> Codec:
    if not (folder / TOKENIZER).exists():
        raise ValueError(f"the export '{folder}' has no tokenizer, so it takes only token ids")
    try:
        settings = parse_json((folder / TOKENIZER_CONFIG).read_bytes())
        return _make_codec((folder / TOKENIZER).read_text(encoding="utf-8"), settings)
    except Exception as error:  # The library raises no narrower kind.
        raise ValueError(f"cannot read the tokenizer of '{folder}': {error}") from None


def describe_codec(codec: Codec) -> tuple[str, dict[str, Any]]:
    """Returns what an export stores of a checkpoint's codec, having checked it on a sample."""
    tokenizer = codec.tokenizer
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ValueError(f"a {type(tokenizer).__name__} has no form as tokenizer.json")
    special = tokenizer.special_tokens_map.items()
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "chat_template": tokenizer.chat_template and tokenizer.get_chat_template(),
        "processors_template": codec.processors_template,
        **{name: token for name, token in special if isinstance(token, str)},
    }
    copy = _make_codec(text := tokenizer.backend_tokenizer.to_str(), settings)
    for is_raw in True, False:
        if copy.encode_prompt(_SAMPLE, None, is_raw) != codec.encode_prompt(_SAMPLE, None, is_raw):
            raise ValueError(f"a {type(tokenizer).__name__} does more than its tokenizer.json says")
    return text, settings
