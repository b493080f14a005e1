"""Shows progress, and then the text as it comes."""

import codecs
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from spec_kernels._commands.text.detokenizer import Detokenizer
from spec_kernels._generation import Emitted

MARKS = {"color": ("\x1b[32m", "\x1b[0m"), "brackets": ("[", "]"), "none": ("", "")}


class Progress(logging.Handler):
    """Prints the package's log. Kernels that compile one after another share a line."""

    def __init__(self) -> None:
        super().__init__()
        self.is_muted = self._has_open_line = False

    def end_line(self) -> None:
        if self._has_open_line:
            print(file=sys.stderr, flush=True)
        self._has_open_line = False

    def emit(self, record: logging.LogRecord) -> None:
        if self.is_muted and record.levelno < logging.WARNING:
            return
        if record.name.endswith(".compiler"):
            start = "" if self._has_open_line else "Compiling kernels, this once "
            print(start, end=".", file=sys.stderr, flush=True)
            self._has_open_line = True
        else:
            self.end_line()
            print(record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    log = logging.getLogger("spec_kernels")
    progress, level = Progress(), log.level
    log.addHandler(progress)
    log.setLevel(logging.INFO)
    try:
        yield progress
    finally:
        progress.end_line()
        log.removeHandler(progress)
        log.setLevel(level)


def choose_marks() -> str:
    return "color" if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else "none"


class TextStream:
    """Prints text as it settles, and marks that which comes from accepted drafts."""

    def __init__(self, tokenizer: Any, marks: str, progress: Progress) -> None:
        self._text, self._marks, self._progress = Detokenizer(tokenizer), MARKS[marks], progress
        if isinstance(sys.stdout, io.TextIOWrapper):
            # An ASCII locale is one that nobody has set, and the prompt is read as UTF-8 too.
            is_ascii = codecs.lookup(sys.stdout.encoding).name == "ascii"
            sys.stdout.reconfigure(
                encoding="utf-8" if is_ascii else None, errors="backslashreplace"
            )

    def __call__(self, emitted: Emitted) -> None:
        self._progress.end_line()
        self._progress.is_muted = True
        if drafted := self._text.add(emitted.tokens[: emitted.accepted]):
            drafted = drafted.join(self._marks)
        print(drafted + self._text.add(emitted.tokens[emitted.accepted :]), end="", flush=True)

    def end(self) -> None:
        print(self._text.finish(), flush=True)
