"""Compiles a server's kernels before it serves."""

import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from spec_kernels._jit import cache
from spec_kernels._jit.cache import WARM_UPS, CompileError, WarmUp, compile_source, library_name
from spec_kernels._jit.calls import forget_libraries
from spec_kernels._jit.precompiled import Manifest, find_release, read_manifest, write_manifest
from spec_kernels._support.files import store_file

# Each holds a few hundred megabytes.
_MAX_COMPILERS = 8


@contextmanager
def _recording(is_general: bool) -> Iterator[WarmUp]:
    WARM_UPS.append(recorded := WarmUp(is_general))
    try:
        forget_libraries()
        yield recorded
    finally:
        WARM_UPS.remove(recorded)


@contextmanager
def warm_up() -> Iterator[None]:
    """Loads kernels for the calls in this block, on any thread, and for all calls like them.

    Such a call may have another batch size, fewer drafts, and any temperature and filters, as
    numbers or per request. If the block's call has a `history`, it may have any penalties.
    """
    with _recording(is_general=True):
        yield


def read_targets(targets: str | Iterable[str]) -> str:
    names = ",".join(sorted(targets.split(",") if isinstance(targets, str) else targets))
    if not names:
        raise ValueError("targets must name at least one, such as 'cpu' or 'sm_90'")
    # The compiler reads its targets before its source.
    probe = [str(cache.COMPILER), "-", f"--target={names}"]
    try:
        complaint = subprocess.run(probe, input="", capture_output=True, text=True).stderr
    except OSError as error:
        raise CompileError(f"cannot run spec-compile ({error})") from None
    if "unknown target" in complaint:
        raise ValueError(complaint.strip().removeprefix("spec-compile: error: "))
    return names


def compile_all(jobs: Mapping[Path, tuple[str, Sequence[str]]]) -> None:
    """Compiles each source with its flags into its file, several at a time."""

    def build(path: Path) -> None:
        store_file(compile_source(*jobs[path]), path)

    pool = ThreadPoolExecutor(min(_MAX_COMPILERS, len(os.sched_getaffinity(0))))
    try:
        for job in [pool.submit(build, path) for path in jobs]:
            job.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _claim(folder: Path, manifest: Manifest) -> None:
    """All libraries of a folder have one release and the same targets."""
    folder.mkdir(parents=True, exist_ok=True)
    found = read_manifest(folder)
    if found is None and any(folder.glob("*.so")):
        raise ValueError(f"{folder} holds libraries that precompile did not make; name another")
    if found and found._replace(version=manifest.version) != manifest:
        raise ValueError(
            f"{folder} holds kernels of release {found.release} for {found.targets}, not of "
            f"{manifest.release} for {manifest.targets}; empty it or name another"
        )
    write_manifest(folder, found or manifest)


@contextmanager
def precompile(
    folder: str | os.PathLike[str],
    targets: str | Iterable[str] = "cpu",
    *,
    cubins: bool = True,
    general: bool = True,
) -> Iterator[None]:
    """Like `warm_up`, and then compiles those kernels into a folder, for `use_precompiled`.

    The calls run where their arrays are, so a machine with no GPU makes them on the host.

    Args:
        folder: A new one, or one to add to.
        targets: `spec-compile`'s, such as "cpu" for every level of this architecture, or "sm_90".
        cubins: Assembles the PTX too, if this machine has ptxas. A driver then need not.
        general: False leaves out the kernels that the block's own calls do not need.
    """
    path, names = Path(folder).expanduser().absolute(), read_targets(targets)
    _claim(path, Manifest(find_release(), names))
    options = [f"--target={names}", *([] if cubins else ["--ptxas=none"])]

    with _recording(general) as recorded:
        yield
    compile_all(
        {
            path / library_name(source, *flags): (source, (*options, *flags))
            for source, flags in recorded.programs
        }
    )
