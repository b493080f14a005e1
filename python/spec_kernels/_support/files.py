"""Writes files so that a crash leaves none half written, and reads JSON within a limit."""

import fcntl
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_SCRATCH_PREFIX = ".spec-kernels-scratch-"
# A younger folder's owner may be about to lock it, or be on another host of a shared disk.
_ABANDONED_SECONDS = 60
_MAX_NESTING = 100


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError), _opened(folder) as descriptor:
            if time.time() - os.fstat(descriptor).st_mtime > _ABANDONED_SECONDS:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Makes a folder, by default in TMPDIR, and removes those that killed processes have left.

    Its owner holds a lock on it, which dies with the owner.
    """
    parent = parent or Path(tempfile.gettempdir())
    _remove_abandoned(parent)
    folder, owner = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=parent)), os.getpid()
    try:
        with _opened(folder) as descriptor:
            # Where nobody can lock, nobody removes the folder either.
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield folder
    finally:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)


def store_file(contents: bytes, path: Path) -> None:
    """Writes a file whole, or not at all."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with scratch_folder(path.parent) as folder:
        written = folder / path.name
        with written.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        written.replace(path)


def _nests_within(value: object, levels: int) -> bool:
    items = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(items, list):
        return True
    return levels > 0 and all(_nests_within(item, levels - 1) for item in items)


def parse_json(text: bytes) -> Any:
    """Raises ValueError for what is no JSON, or nests deeper than `spec-plan` allows too."""
    with suppress(RecursionError):
        if _nests_within(data := json.loads(text), _MAX_NESTING):
            return data
    raise ValueError(f"it nests more than {_MAX_NESTING} deep")
