"""The disk cache, as separate processes see it."""

import os
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

import spec_kernels as sk
from spec_kernels._support import files

PROGRAM = """
import numpy as np, spec_kernels as sk
def draft():
    logits = np.arange(40000, dtype=np.float32)[None]
    return sk.draft(logits, sampling=sk.Sampling(0), seeds=[0], positions=[0], slot=0)[0]
print(draft())
"""


def start(cache, program=PROGRAM):
    return subprocess.Popen(
        [sys.executable, "-c", program],
        env=os.environ | {"SPEC_KERNELS_CACHE": str(cache)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    output, errors = process.communicate(timeout=120)
    assert (process.returncode, set(output.split())) == (0, {"39999"}), errors
    return errors


def fail(process):
    """Returns the exception that ended it."""
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 1, errors
    return errors.partition("spec_kernels._jit.cache.")[2]


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """The TMPDIR of the test's processes, which must be empty in the end."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    cache = tmp_path_factory.mktemp("built")
    finish(start(cache))
    (library,) = cache.glob("*.so")
    return library


def test_racing_processes_share_one_library(tmp_path):
    for process in [start(tmp_path) for _ in range(4)]:
        finish(process)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".lock", ".so"]
    (library,) = tmp_path.glob("*.so")
    built = library.stat()
    finish(start(tmp_path))
    assert (library.stat().st_ino, library.stat().st_mtime_ns) == (built.st_ino, built.st_mtime_ns)


def flip_code(library):
    """Inverts the executable segment, which only the checksum covers."""
    (first,), (count,) = struct.unpack_from("Q", library, 32), struct.unpack_from("H", library, 56)
    segments = (struct.unpack_from("IIQQQQ", library, first + 56 * i) for i in range(count))
    start, size = next((offset, size) for _, flags, offset, _, _, size in segments if flags & 1)
    code = bytes(byte ^ 0xFF for byte in library[start : start + size])
    return library[:start] + code + library[start + size :]


DAMAGES = {
    "empty": lambda library: b"",
    "truncated": lambda library: library[: len(library) // 2],
    "flipped code": flip_code,
    "zeroed page": lambda library: library[:4096] + bytes(4096) + library[8192:],
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_library_is_rebuilt(built, tmp_path, damage):
    (tmp_path / built.name).write_bytes(DAMAGES[damage](built.read_bytes()))
    assert not finish(start(tmp_path))
    assert (tmp_path / built.name).read_bytes() == built.read_bytes()


# Root ignores a file's mode, unless it gives up its capabilities.
OBEY_MODES = """
import ctypes
assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()) == 0
"""


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_read_only_cache_serves_what_is_intact(built, tmp_path, is_damaged):
    contents = flip_code(built.read_bytes()) if is_damaged else built.read_bytes()
    (tmp_path / built.name).write_bytes(contents)
    tmp_path.chmod(0o500)
    errors = finish(start(tmp_path, "import spec_kernels" + OBEY_MODES + PROGRAM))
    tmp_path.chmod(0o700)
    assert ("cannot use the kernel cache ([Errno 13]" in errors) == is_damaged
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [contents]


def test_an_unusable_cache_warns_and_works(tmp_path):
    (tmp_path / "file").touch()
    assert "cannot use the kernel cache" in finish(start(tmp_path / "file" / "cache"))


def test_a_user_without_a_home_gets_a_warning():
    assert "no home folder" in finish(start("~no-such-user/cache"))


def during_compilation(statement):
    return f"""
import os, shutil, subprocess
cache, run = os.environ["SPEC_KERNELS_CACHE"], subprocess.run
def interfere(*arguments, **options):
    {statement}
    return run(*arguments, **options)
subprocess.run = interfere
{PROGRAM}"""


def test_the_cache_may_be_deleted_during_a_compilation(tmp_path):
    finish(start(tmp_path / "cache", during_compilation("shutil.rmtree(cache)")))
    assert len(list((tmp_path / "cache").glob("*.so"))) == 1


def test_a_child_forked_during_a_compilation_does_not_keep_the_lock(tmp_path):
    # The child lives until its parent has ended.
    fork = "r, w = os.pipe(); os.fork() or (os.close(w), os.read(r, 1), os._exit(0))"
    take_lock = """
import fcntl, glob
fcntl.flock(open(*glob.glob(cache + "/*.lock")), fcntl.LOCK_EX | fcntl.LOCK_NB)
"""
    finish(start(tmp_path, during_compilation(fork) + take_lock))


def test_a_forked_child_does_not_wait_for_its_parents_threads(tmp_path):
    fork = "import os, sys\nsys.stdout.flush()\nprint(draft()) if os.fork() == 0 else os.wait()"
    finish(start(tmp_path, PROGRAM + fork))


def list_suffixes(cache):
    return sorted(path.suffix for path in cache.iterdir())


def test_a_full_cache_warns_and_compiles_once(tmp_path):
    fill = """
import errno, logging, os
logging.basicConfig(level=logging.INFO)
def sync(file):
    if os.readlink(f"/proc/self/fd/{file}").startswith(os.environ["SPEC_KERNELS_CACHE"]):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
os.fsync = sync
"""
    errors = finish(start(tmp_path, fill + PROGRAM))
    assert "cannot use the kernel cache ([Errno 28] No space left" in errors
    assert errors.count("Compiling a kernel") == 1
    assert list_suffixes(tmp_path) == [".lock"]


LIMIT_FILES = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"


@pytest.mark.parametrize("room", [0, 1000])
def test_a_full_disk_stops_the_compiler_with_advice(tmp_path, room):
    error = fail(start(tmp_path, LIMIT_FILES.format(room) + PROGRAM))
    assert error.startswith("CompileError")
    assert "check that TMPDIR is writable and has room" in error
    assert list_suffixes(tmp_path) == [".lock"]


def test_a_disk_that_fills_after_the_compiler_has_run(tmp_path):
    fill = f"result = run(*arguments, **options); {LIMIT_FILES.format(1000)}; return result"
    error = fail(start(tmp_path, during_compilation(fill)))
    assert error.startswith("CompileError: cannot keep a kernel anywhere ([Errno 27]")
    assert list_suffixes(tmp_path) == [".lock"]


def kill_while_compiling(victim):
    """The compiler has its source, and cannot end before its input is closed."""
    return f"""
import os, subprocess
communicate = subprocess.Popen.communicate
def interfere(compiler, source, timeout):
    compiler.stdin.write(source)
    compiler.stdin.flush()
    print(compiler.pid, flush=True)
    os.kill({victim}, 9)
    return communicate(compiler)
subprocess.Popen.communicate = interfere
"""


def wait_for_orphan(pid):
    for _ in range(1200):
        try:
            if ") Z " in Path(f"/proc/{pid}/stat").read_text():
                return
        except OSError:
            return
        time.sleep(0.1)
    pytest.fail("the compiler outlives its caller")


def make_old(*folders):
    for folder in folders:
        for path in folder.iterdir():
            os.utime(path, (0, 0))


def test_a_killed_compiler_is_named(tmp_path):
    error = fail(start(tmp_path, kill_while_compiling("compiler.pid") + PROGRAM))
    assert error.startswith("CompileError: spec-compile was ended by signal 9")
    assert list_suffixes(tmp_path) == [".lock"]


KILL_WHILE_STORING = "import os\nos.fsync = lambda _: os.kill(os.getpid(), 9)\n"


@pytest.mark.parametrize(
    "kill", [kill_while_compiling("os.getpid()"), KILL_WHILE_STORING], ids=["compiling", "storing"]
)
def test_the_next_process_rebuilds_and_removes_what_a_killed_one_left(tmp_path, scratch, kill):
    killed = start(tmp_path, kill + PROGRAM)
    for compiler in killed.communicate(timeout=120)[0].split():
        wait_for_orphan(compiler)
    assert killed.returncode == -signal.SIGKILL
    assert [path for folder in (tmp_path, scratch) for path in folder.iterdir() if path.is_dir()]
    make_old(tmp_path, scratch)
    assert not finish(start(tmp_path))
    assert list_suffixes(tmp_path) == [".lock", ".so"]


def test_a_folder_in_use_is_never_removed(tmp_path):
    with files.scratch_folder(tmp_path) as used:
        make_old(tmp_path)
        files.store_file(b"", tmp_path / "file")
        assert used.is_dir()


PROFILE = sk.CostProfile([sk.CostCurve(1, 8, [1.0, 1.5])])


@pytest.mark.parametrize("damage", [b"", b'{"format": "spec-k', b"\xff\0" * 99, b"[]"])
def test_a_damaged_profile_is_measured_again(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("SPEC_KERNELS_CACHE", str(tmp_path))
    sk.CostProfile.cached("a model", lambda: PROFILE)
    (path,) = tmp_path.glob("profiles/*")
    whole = path.read_bytes()
    path.write_bytes(damage)
    assert sk.CostProfile.cached("a model", lambda: PROFILE) is PROFILE
    assert path.read_bytes() == whole


MEASURE = """
import spec_kernels as sk
profiles = iter([sk.CostProfile([sk.CostCurve(1, 39999, [1.0, 1.5])])])
for _ in range(2):
    print(sk.CostProfile.cached("a model", profiles.__next__).curves[0].context)
"""


@pytest.mark.parametrize(
    "obstacle", [OBEY_MODES, LIMIT_FILES.format(10)], ids=["read-only", "full"]
)
def test_a_profile_that_cannot_be_stored_warns_and_is_measured_once(tmp_path, obstacle):
    (tmp_path / "profiles").mkdir(0o500 if obstacle is OBEY_MODES else 0o700)
    errors = finish(start(tmp_path, "import spec_kernels\n" + obstacle + MEASURE))
    assert "cannot cache the cost profile" in errors
    assert not list(tmp_path.glob("profiles/*"))


def test_a_process_killed_while_it_stores_a_profile_leaves_none(tmp_path):
    killed = start(tmp_path, KILL_WHILE_STORING + MEASURE)
    killed.communicate(timeout=120)
    assert killed.returncode == -signal.SIGKILL
    assert not list(tmp_path.glob("profiles/*.json"))
    make_old(tmp_path / "profiles")
    finish(start(tmp_path, MEASURE))
    assert list_suffixes(tmp_path / "profiles") == [".json"]
