"""A folder of kernel libraries that were compiled ahead of time.

Each is named by its source and flags, so no release can take one for another kernel. A manifest
says who made them. A folder without one is of an earlier release.

In version 1 those sources are in the dialect's own syntax. `spec-compile --upgrade` keeps their
names, and lists each source's generic form, from which the text that we would write follows.
"""

import functools
import importlib.metadata
import json
import os
import re
import warnings
from pathlib import Path
from typing import NamedTuple

from spec_kernels import _native
from spec_kernels._arrays import Device
from spec_kernels._support.files import parse_json, store_file

_FORMAT, _VERSION = "spec-kernels precompiled folder", 2
_MANIFEST, _SOURCES = "manifest.json", "sources.json"
_VARIABLE = "SPEC_KERNELS_PRECOMPILED"


class Manifest(NamedTuple):
    release: str
    targets: str
    """As `--target` takes them."""
    version: int = _VERSION


def find_release() -> str:
    try:
        return importlib.metadata.version("spec-kernels")
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / _MANIFEST
    try:
        data = parse_json(path.read_bytes())
        if data["format"] != _FORMAT:
            raise ValueError(f"its 'format' is not {_FORMAT!r}")
        if data["version"] > _VERSION:
            raise ValueError(f"it has version {data['version']}, and this release reads {_VERSION}")
        return Manifest(str(data["release"]), str(data["targets"]), data["version"])
    except FileNotFoundError:
        return None
    except KeyError as error:
        raise ValueError(f"cannot read {path}: it has no {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    data = {"format": _FORMAT, **manifest._asdict()}
    store_file(json.dumps(data, indent=1).encode() + b"\n", folder / _MANIFEST)


def respell(source: str, generic: str) -> str:
    """Returns what `build_source` writes for a source of version 1, given MLIR's generic print."""
    header = source.partition("\n")[0]
    arguments = re.findall(r"%\w+(?=:)", header)
    body = "".join(f"  {line}\n" for line in re.findall(r'(?m)^ +(%.*|"func\.return".*)', generic))
    return f"{header}\n{re.sub(r'%arg([0-9]+)', lambda n: arguments[int(n[1])], body)}}}\n"


def _read_old_sources(path: Path) -> dict[str, str]:
    """Returns each source of an upgraded folder, by the text that has taken its place."""
    try:
        return {respell(old, new): old for old, new in parse_json(path.read_bytes()).items()}
    except FileNotFoundError:
        return {}
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cannot read {path} ({error}); upgrade the folder again") from None


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).expanduser().absolute()
        self._manifest = manifest = read_manifest(self._path)
        self._old_sources = _read_old_sources(self._path / _SOURCES)
        if manifest and manifest.version < _VERSION and not (self._path / _SOURCES).exists():
            warnings.warn(
                f"the kernels in {self._path} are of an earlier format, and serve no call until "
                f"you run: spec-compile --upgrade {self._path}",
                stacklevel=3,
            )

    def list_spellings(self, source: str) -> list[str]:
        """Returns the texts by which a library of `source` may be named."""
        return [source, old] if (old := self._old_sources.get(source)) else [source]

    def __str__(self) -> str:
        """Says why it may lack a kernel."""
        if not self._path.is_dir():
            return f"{self._path}, which is no folder"
        if self._manifest and self._manifest.release == find_release():
            return str(self._path)
        maker = f"release {self._manifest.release}" if self._manifest else "an earlier release"
        return f"{self._path}, which {maker} made (this is {find_release()})"

    def open(self, name: str, device: Device) -> _native.Library | None:
        path = self._path / name
        return _native.Library(str(path), *device) if path.exists() else None


_chosen: Folder | None = None


def use_precompiled(folder: str | os.PathLike[str] | None) -> None:
    """Looks for kernels in a folder from `precompile` first. That needs no compiler.

    It takes the place of `$SPEC_KERNELS_PRECOMPILED` in the whole process, until it is given None.
    """
    global _chosen
    if folder is not None and not Path(folder).expanduser().is_dir():
        raise FileNotFoundError(f"there is no folder of precompiled kernels at {os.fspath(folder)}")
    _chosen = None if folder is None else Folder(folder)


@functools.lru_cache(maxsize=1)
def _open_folder_of_variable(path: str) -> Folder:
    if not Path(path).expanduser().is_dir():
        warnings.warn(f"{_VARIABLE} is '{path}', which is no folder", stacklevel=1)
    return Folder(path)


def find_folder() -> Folder | None:
    if _chosen is None and (path := os.environ.get(_VARIABLE)):
        return _open_folder_of_variable(path)
    return _chosen
