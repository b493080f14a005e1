"""Ends a text at a stop string."""

from collections.abc import Sequence
from typing import Any

from spec_kernels._commands.text.detokenizer import Detokenizer


class StoppingText:
    """Takes one token at a time, so where it ends does not depend on how steps group them."""

    def __init__(self, tokenizer: Any, stops: Sequence[str], before: Sequence[int] = ()) -> None:
        self._detokenizer, self._stops = Detokenizer(tokenizer, before), stops
        self._held = ""
        self.has_stopped = False

    def _release(self, more: str, is_last: bool) -> str:
        text = self._held + more
        if found := [place for stop in self._stops if (place := text.find(stop)) >= 0]:
            self.has_stopped, self._held = True, ""
            return text[: min(found)]
        first = max(0, len(text) - max(map(len, self._stops), default=0))
        starts = range(len(text) if is_last else first, len(text))
        begun = (i for i in starts if any(stop.startswith(text[i:]) for stop in self._stops))
        end = next(begun, len(text))
        self._held = text[end:]
        return text[:end]

    def add(self, token: int) -> str:
        """Returns the new text, short of what may yet become a stop string."""
        text = self._release(self._detokenizer.add([token]), is_last=False)
        # A space or a byte that ends a stop string has not settled, and need not.
        if self._stops and not self.has_stopped:
            rest = self._detokenizer.finish()
            if any(stop in self._held + rest.rstrip("\ufffd") for stop in self._stops):
                text += self._release(rest, is_last=True)
        return text

    def finish(self) -> str:
        return "" if self.has_stopped else self._release(self._detokenizer.finish(), is_last=True)
