"""Decodes tokens as they come, into pieces that add up to the decoding of them all."""

import re
from collections.abc import Sequence
from typing import Any

BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>", re.IGNORECASE)
# Later tokens may complete a character, or have a space cleaned up, as in " ." and " n't".
_UNSETTLED_END = re.compile("([ '][ 'nrv]*)?\ufffd*\\Z")
# Old tokens are forgotten, or a long text would take quadratic time.
_MOST_TOKENS, _KEPT_TOKENS = 64, 16


class Detokenizer:
    """Needs only `decode` and `convert_ids_to_tokens`, which all transformers' tokenizers have.

    Given the tokens `before`, it keeps a space with which the new text continues them.
    """

    def __init__(self, tokenizer: Any, before: Sequence[int] = ()) -> None:
        self._tokenizer = tokenizer
        self._tokens: list[int] = []
        self._held: list[int] = []
        self._given = 0
        kept = [*before[-_KEPT_TOKENS:]]
        if kept and not (text := self._decode(kept)).endswith("\ufffd"):
            self._tokens, self._given = kept, len(text)

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def _must_wait(self, token: int) -> bool:
        """A run of byte tokens is decoded as a whole, and one invalid byte spoils all of it."""
        if BYTE_TOKEN.fullmatch(self._tokenizer.convert_ids_to_tokens(token) or ""):
            return True
        # A token that is skipped does not end the run.
        return bool(self._held) and not self._decode([token])

    def _forget_old_tokens(self) -> None:
        kept = self._tokens[-_KEPT_TOKENS:]
        # The start of a text is decoded in its own way, so something must stand there.
        if (text := self._decode(kept)).strip() and not _count_unsettled(text):
            self._tokens, self._given = kept, len(text)

    def add(self, tokens: list[int]) -> str:
        """Returns the text that no later token can change, and that it has not returned before."""
        count = len(self._tokens)
        for token in tokens:
            must_wait = self._must_wait(token)
            self._held.append(token)
            if not must_wait:
                self._tokens += self._held
                self._held = []
        if len(self._tokens) == count:
            return ""
        text = self._decode(self._tokens)
        piece = text[self._given : len(text) - _count_unsettled(text)]
        self._given += len(piece)
        if self._given == len(text) and len(self._tokens) > _MOST_TOKENS:
            self._forget_old_tokens()
        return piece

    def finish(self) -> str:
        """Returns the rest of the text."""
        return self._decode(self._tokens + self._held)[self._given :]


def _count_unsettled(text: str) -> int:
    end = _UNSETTLED_END.search(text)
    return len(end[0]) if end else 0
