"""Fetches the configs of models that `spec-plan`'s arguments name on the Hugging Face Hub."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_SWITCHES = re.compile(r"json|state-snapshots|version|h|help.*|")
"""The options that take no value."""
_DRAFTERS = ("ngram", "self", "mtp", "eagle")


def _is_hub_name(name: str) -> bool:
    is_well_formed = re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name, re.ASCII)
    return bool(is_well_formed) and not name.endswith(".json") and not os.path.lexists(name)


def _fetch_folder(name: str) -> str:
    """Returns the folder, in the Hub's cache, of a model's configs. It fetches no weights."""
    try:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError
    except ImportError:
        raise ImportError(
            f"'{name}' is no file, and fetching it from the Hub needs: pip install huggingface_hub"
        ) from None
    try:
        folder = Path(hf_hub_download(name, "config.json")).parent
        # Older checkpoints of ModelOpt state their formats only here.
        with suppress(EntryNotFoundError):
            hf_hub_download(name, "hf_quant_config.json", revision=folder.name)
    except Exception as error:
        # Which errors reach here depends on the Hub's HTTP library, which has changed.
        raise OSError(f"'{name}' is no file, and the Hub gave no config for it: {error}") from None
    return str(folder)


def _fetch_drafter(name: str) -> str:
    try:
        return _fetch_folder(name)
    except (ImportError, OSError) as error:
        raise type(error)(f"--draft takes {', '.join(_DRAFTERS)} or a model. {error}") from None


def _join_values(arguments: Sequence[str]) -> Iterator[str]:
    """Spells each "--option value" as "--option=value"."""
    rest = iter(arguments)
    for argument in rest:
        is_open = argument.startswith("-") and "=" not in argument
        takes_value = is_open and not _SWITCHES.fullmatch(argument.lstrip("-"))
        value = next(rest, None) if takes_value else None
        yield argument if value is None else f"{argument}={value}"


def resolve_hub_names(arguments: Sequence[str]) -> list[str]:
    """Returns the arguments with a folder in place of the target's or the drafter's name."""
    resolved = []
    for argument in _join_values(arguments):
        option, _, name = argument.partition("=")
        if _is_hub_name(argument):
            resolved.append(_fetch_folder(argument))
        elif option in ("-draft", "--draft") and name not in _DRAFTERS and _is_hub_name(name):
            resolved += [f"--draft={_fetch_drafter(name)}", f"--draft-name={name}"]
        else:
            resolved.append(argument)
    return resolved
