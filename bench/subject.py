"""What a subject declares. Its `__init__.py` imports nothing slow, so that help is quick."""

import importlib
import pkgutil
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Subject:
    summary: str
    parts: Mapping[str, str]
    """What each of these modules measures. Its `measure(options)` yields tables."""
    add_options: Callable[[ArgumentParser], None] | None = None
    has_rounds: bool = True
    counted_with: str | None = None
    """What stands in for a GPU, if the subject counts and takes no times."""
    wants_huge_pages: bool = False


def find_subjects() -> dict[str, Subject]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = [module.name for module in modules if module.ispkg]
    return {name: importlib.import_module(f"bench.{name}").SUBJECT for name in names}


def positive(text: str) -> int:
    """The type of an option that counts something."""
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)
