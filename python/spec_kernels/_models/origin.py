"""Where a model's files are. Importing this imports neither torch nor transformers."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Origin:
    """A folder or a name on the Hub, with the options of `from_pretrained` that find its files."""

    name: str
    revision: str | None = None
    subfolder: str | None = None
    variant: str | None = None
    cache_dir: str | Path | None = None
    local_files_only: bool = False
    force_download: bool = False
    token: str | bool | None = None
    proxies: Any = None

    @property
    def hub_options(self) -> dict[str, Any]:
        """Those that are set, for any function of transformers that finds a file."""
        values = {option: getattr(self, option) for option in OPTIONS if option != "variant"}
        # An explicit `token=False` means to send none.
        return {key: value for key, value in values.items() if value or key == "token"}

    def with_options(self, options: dict[str, Any]) -> "Origin":
        """Takes those of `options` that say where files are."""
        return replace(self, **{key: options[key] for key in options.keys() & OPTIONS})

    def find(self, file: str) -> Path | None:
        """Downloads the file if need be."""
        from transformers.utils import cached_file

        found = cached_file(
            self.name, file, _raise_exceptions_for_missing_entries=False, **self.hub_options
        )
        return Path(found) if found else None

    def pin(self, found: Path) -> "Origin":
        """Keeps to the commit or the folder of a file that was found, whatever changes later."""
        from transformers.utils import extract_commit_hash

        if Path(self.name).is_dir():
            return replace(self, name=str(Path(self.name).absolute()))
        return replace(self, revision=extract_commit_hash(str(found), None) or self.revision)


OPTIONS = tuple(field.name for field in fields(Origin))[1:]


def record_origins(model: Any, origins: Iterable[Origin]) -> None:
    """A model may be pickled, so it keeps no credentials."""
    model.origins = tuple(
        replace(origin, token=None, proxies=None, force_download=False) for origin in origins
    )


def find_origins(model: Any) -> tuple[Origin, ...]:
    """Returns the origin of the model's adapter, if it had one, and then that of its weights."""
    if recorded := getattr(model, "origins", None):
        return tuple(recorded)
    # `from_pretrained` keeps none of its options, though older versions keep the commit.
    commit = getattr(model.config, "_commit_hash", None)
    return (Origin(model.name_or_path, commit),) if model.name_or_path else ()
