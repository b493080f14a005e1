# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %S/../Inputs
"""An upgrade gives what compiling the source again would, or an error and no change."""

import json
import random
import shutil
import struct
import sys
from pathlib import Path

from numbers_harness import call, succeed

INPUTS = Path(sys.argv[1])
OLD = (INPUTS / "version-2.so").read_bytes()
UNSEALED = OLD[:-16]
TABLE = OLD.index(b"SPEC" + struct.pack("<I", 2))


def upgrade(*arguments, **environment):
    return call(shutil.which("spec-compile"), "--upgrade", *arguments, **environment)


def read_tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def check_refused(message, *arguments, **environment):
    before = read_tree()
    result = upgrade(*arguments, **environment)
    assert result.returncode == 1, result
    assert message in result.stderr, result.stderr
    assert read_tree() == before


def with_word(offset, value):
    return UNSEALED[: TABLE + offset] + struct.pack("<I", value) + UNSEALED[TABLE + offset + 4 :]


def check_same_as_compiled(stored, source, *flags):
    for folder in ("compiled", "upgraded"):
        Path(folder).mkdir(exist_ok=True)
    succeed(call("spec-compile", source, *flags, "--ptxas=none", "-o", "compiled/x.so"))
    succeed(upgrade(stored, "-o", "upgraded/x.so"))
    for name in ("x.so", "x.h"):
        assert Path("upgraded", name).read_bytes() == Path("compiled", name).read_bytes(), stored


# The targets, depths and rows are kept, and a second upgrade changes nothing.
for stored in (INPUTS / "version-2.so", "upgraded/x.so"):
    flags = ["--target=x86-64,sm_80", "--depths=2", "--rows=8"]
    check_same_as_compiled(stored, INPUTS / "version-2.mlir", *flags)
# A variant whose depth or rows the source fixes says nothing of the options.
flags = ["--target=x86-64,sm_80", "--depths=1,3"]
check_same_as_compiled(INPUTS / "version-2-mixed.so", INPUTS / "version-2-mixed.mlir", *flags)

(targets,) = struct.unpack_from("<I", OLD, TABLE + 32)
(variants,) = struct.unpack_from("<I", OLD, TABLE + targets + 32)
for message, contents in [
    ("is no kernel library", b"func.func"),
    ("is no kernel library", UNSEALED.replace(b"spec_library_table", b"some_other_symbols")),
    ("is damaged", OLD[: len(OLD) // 2]),
    ("its checksum is wrong", OLD.replace(b"spec.accept", b"spec.reject")),
    ("its checksum is wrong", OLD[:-1] + b"?"),
    ("has format version 99", with_word(4, 99)),
    ("has a damaged table", with_word(4, 0)),
    ("has a damaged table", with_word(20, 2**32 - 1)),
    ("has a damaged table", with_word(36, 0)),
    ("a variant has no entry point", with_word(variants, 1000)),
    ("the unknown target 'sm_13'", UNSEALED.replace(b"sm_80\0", b"sm_13\0")),
    ("the source in bad.so", UNSEALED.replace(b"spec.accept", b"spec.reject")),
]:
    Path("bad.so").write_bytes(contents)
    check_refused(message, "bad.so")
check_refused("No such file", "absent.so")
check_refused("it takes no --target, --depths", "bad.so", "--depths=3")

# Cubins are not dropped unasked. This is the size of the second target's.
Path("cubins.so").write_bytes(with_word(targets + 40 + 28, 1))
check_refused("--ptxas=none", "cubins.so", PATH="", CUDA_HOME="absent")
succeed(upgrade("cubins.so", "--ptxas=none"))

# No damage to the headers of the file or of the table ends in a crash.
generator = random.Random(17)
(sections,) = struct.unpack_from("<Q", OLD, 40)
places = [*range(16, 64), *range(TABLE, TABLE + 40), *range(sections, len(UNSEALED))]
for _ in range(40):
    damaged = bytearray(UNSEALED.replace(b"spec.accept", b"spec.reject"))
    for place in generator.sample(places, 6):
        damaged[place] = generator.randrange(256)
    Path("bad.so").write_bytes(damaged)
    check_refused("error: ", "bad.so")

# One bad library leaves a whole folder as it was.
shutil.copytree(INPUTS / "precompiled-1", "folder")
names = sorted(path.name for path in Path("folder").iterdir())
Path("folder/z.so").write_bytes(OLD[:100])
check_refused("'folder/z.so' is damaged", "folder")
check_refused("'folder/z.so' is damaged", "folder", "-o", "copy")
Path("folder/z.so").unlink()
check_refused("'compiled' is not empty", "folder", "-o", "compiled")
Path("empty").mkdir()
check_refused("'empty' holds no kernel library", "empty")

succeed(upgrade("folder", "-o", "copy"))
succeed(upgrade("folder"))
assert sorted(path.name for path in Path("copy").iterdir()) == sorted([*names, "sources.json"])
for path in Path("copy").iterdir():
    assert path.read_bytes() == Path("folder", path.name).read_bytes(), path
for source, generic in json.loads(Path("folder/sources.json").read_text()).items():
    assert any(source.encode() in path.read_bytes() for path in Path("folder").glob("*.so"))
    assert '"func.return"' in generic
