"""Compiles kernel libraries into a disk cache that processes can share.

A library appears under its final name only by a rename, so no reader sees half of one, and the
runtime checks its seal before loading any of its code. A lock makes processes that want the same
library wait for one compiler, and dies with its holder.

Libraries that a warm-up has loaded, or that are precompiled, come before the cache.
"""

import atexit
import fcntl
import functools
import hashlib
import logging
import os
import re
import signal
import subprocess
import textwrap
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from spec_kernels import _native
from spec_kernels._arrays import Device
from spec_kernels._jit.precompiled import find_folder
from spec_kernels._support.files import scratch_folder, store_file

COMPILER = Path(_native.__file__).parent / "bin" / "spec-compile"
LOADING_SECONDS = ContextVar("loading_seconds", default=0.0)
"""How long this thread has spent compiling and opening libraries."""

_SCRATCH_ADVICE = "check that TMPDIR is writable and has room"


class CompileError(RuntimeError):
    """`spec-compile` could not build a kernel library."""


class MissingKernelError(CompileError):
    """A call needs a kernel that has not been compiled, and compiling is forbidden."""


@dataclass(eq=False)
class WarmUp:
    is_general: bool
    """Whether its kernels are to serve other options and batch sizes too."""
    programs: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)
    """The source and the flags of each library that it has loaded."""


WARM_UPS: list[WarmUp] = []
"""Those in progress, on any thread."""
_warmed: dict[tuple[str, Device], _native.Library] = {}


def wants_general_kernels() -> bool:
    return any(warm_up.is_general for warm_up in WARM_UPS)


class forbid_compiling:
    """Makes a call that would compile raise `MissingKernelError`, on every thread.

    Called as a function, it lasts. In a `with`, it ends with the block. It overrides
    `SPEC_KERNELS_FORBID_COMPILING=1`, which does the same, and `False` allows compiling again.
    """

    _choice: bool | None = None

    def __init__(self, forbidden: bool = True) -> None:
        self._before, forbid_compiling._choice = forbid_compiling._choice, bool(forbidden)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        forbid_compiling._choice = self._before


def _check_may_compile(source: str, flags: Sequence[str]) -> None:
    is_forbidden = forbid_compiling._choice
    if is_forbidden is None:
        is_forbidden = os.environ.get("SPEC_KERNELS_FORBID_COMPILING", "") not in ("", "0")
    if is_forbidden:
        entries = ", ".join(re.findall(r"func\.func @(\w+)", source))
        searched = f" It is not in {folder}." if (folder := find_folder()) else ""
        raise MissingKernelError(
            f"compiling is forbidden, but a call needs a new kernel for {entries} "
            f"({' '.join(flags)}).{searched} Make such a call in sk.warm_up() or sk.precompile(). "
            f"The kernel is:\n{textwrap.indent(source.rstrip(), '  ')}"
        )


def raise_if_biased(diagnostics: str) -> None:
    """A biased pairing of rule and drafts is the caller's mistake, which the verifier explains."""
    if found := re.search(r"error: 'spec\.accept' op (would bias the output.*)", diagnostics):
        raise ValueError(f"accept {found[1]} (lossy=True)")


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "spec-kernels")
    try:
        return Path(os.environ.get("SPEC_KERNELS_CACHE") or default).expanduser()
    except RuntimeError:
        raise OSError("this user has no home folder") from None


@functools.cache
def compiler_digest() -> str:
    try:
        return hashlib.sha256(COMPILER.read_bytes()).hexdigest()
    except OSError as error:
        raise CompileError(f"cannot read the compiler: {error}") from None


@functools.cache
def _private_folder() -> Path:
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(scratch_folder())


def _explain_failure(code: int, diagnostics: str) -> str:
    ending = f"exited with {code}"
    if code < 0:
        ending = f"was ended by signal {-code} ({signal.strsignal(-code)})"
    # The linker maps its output, so to it a full disk can be a bus error.
    lacks_room = re.search("No space left|File too large|quota exceeded", diagnostics)
    if lacks_room or -code in (signal.SIGBUS, signal.SIGXFSZ):
        ending += f"; {_SCRATCH_ADVICE}"
    return f"spec-compile {ending}:\n{diagnostics}" if diagnostics else f"spec-compile {ending}"


def compile_source(source: str, flags: Sequence[str]) -> bytes:
    """Works outside the cache, so that a full or deleted cache is no error of the compiler's."""
    _check_may_compile(source, flags)
    logging.getLogger("spec_kernels.compiler").info("Compiling a kernel: %s", " ".join(flags))
    try:
        with scratch_folder() as folder:
            built = folder / "library.so"
            command = [str(COMPILER), "-", *flags, "-o", str(built)]
            # What a killed compiler leaves behind then goes with the folder.
            environment = os.environ | {"TMPDIR": str(folder)}
            result = subprocess.run(
                command, input=source.encode(), capture_output=True, env=environment
            )
            if result.returncode == 0:
                return built.read_bytes()
    except OSError as error:
        advice = "" if error.filename == str(COMPILER) else f"; {_SCRATCH_ADVICE}"
        raise CompileError(f"cannot run spec-compile ({error}){advice}") from None
    diagnostics = os.fsdecode(result.stderr)
    raise_if_biased(diagnostics)
    raise CompileError(_explain_failure(result.returncode, diagnostics))


def _open_if_intact(path: Path, device: Device) -> _native.Library | None:
    with suppress(_native.LibraryError):
        return _native.Library(str(path), *device)
    return None


def _build_once(build: Callable[[], bytes], path: Path, device: Device) -> _native.Library:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if library := _open_if_intact(path, device):
                return library
            store_file(build(), path)
        finally:
            # Closing would leave the lock with any child that was forked meanwhile.
            fcntl.flock(lock, fcntl.LOCK_UN)
    return _native.Library(str(path), *device)


def digest(*ingredients: str) -> str:
    return hashlib.sha256("\0".join(ingredients).encode()).hexdigest()[:32]


def library_name(*ingredients: str) -> str:
    """Names a library. A precompiled one is named by its source and flags, whatever its targets."""
    return digest(*ingredients) + ".so"


@contextmanager
def _counting_time() -> Iterator[None]:
    start = time.perf_counter()
    yield
    LOADING_SECONDS.set(LOADING_SECONDS.get() + time.perf_counter() - start)


def has_prepared_libraries() -> bool:
    return bool(_warmed or find_folder())


def find_prepared(
    source: str, choices: Iterable[Sequence[str]], device: Device
) -> _native.Library | None:
    """Returns a warmed or precompiled library with the first of these flags that has one."""
    folder = find_folder()
    spellings = folder.list_spellings(source) if folder else [source]
    for name in (library_name(text, *flags) for flags in choices for text in spellings):
        if library := _warmed.get((name, device)):
            return library
        with _counting_time():
            if folder and (library := folder.open(name, device)):
                _warmed[name, device] = library
        if library:
            return library
    return None


def load_library(source: str, flags: Sequence[str], device: Device) -> _native.Library:
    """Returns `source` compiled for `device`. A missing or damaged cached one is built again."""
    library = find_prepared(source, [flags], device) if has_prepared_libraries() else None
    if library is None:
        with _counting_time():
            library = _find_or_build(source, flags, device)
    for warm_up in WARM_UPS:
        warm_up.programs.add((source, tuple(flags)))
        _warmed[library_name(source, *flags), device] = library
    return library


def _find_or_build(source: str, flags: Sequence[str], device: Device) -> _native.Library:
    # The driver compiles PTX for its own GPU and caches the result, so ptxas adds nothing here.
    flags = [f"--target={_native.device_target(*device)}", "--ptxas=none", *flags]
    with suppress(CompileError, OSError):
        path = cache_folder() / library_name(compiler_digest(), source, *flags)
        if library := _open_if_intact(path, device):
            return library

    _check_may_compile(source, flags)
    name = library_name(compiler_digest(), source, *flags)
    build = functools.cache(lambda: compile_source(source, flags))
    try:
        return _build_once(build, cache_folder() / name, device)
    except (OSError, _native.LibraryError) as error:
        warnings.warn(
            f"cannot use the kernel cache ({error}), so each process compiles its own kernels; "
            "set SPEC_KERNELS_CACHE to a writable folder",
            stacklevel=2,
        )
    try:
        return _build_once(build, _private_folder() / name, device)
    except (OSError, _native.LibraryError) as error:
        raise CompileError(f"cannot keep a kernel anywhere ({error}); {_SCRATCH_ADVICE}") from None
