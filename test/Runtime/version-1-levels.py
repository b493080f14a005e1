# REQUIRES: x86-64-v4-vnni
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %S/../Inputs/version-1.so
# RUN: spec-compile --upgrade bf16.so
# RUN: env SPEC_CPU_TARGET=x86-64-v4-vnni not spec-run bf16.so 2>&1 | FileCheck %s -check-prefix=NO
# RUN: %if x86-64-v4-bf16 %{ not spec-run bf16.so 2>&1 | FileCheck %s -check-prefix=OPENS %}
"""In format version 1, level 5 meant AVX512-BF16. An upgrade does not take it for VNNI."""

# NO: has code for x86-64-v4-bf16, sm_80, but none that this device runs
# OPENS: the input 'target_logits' is missing

import struct
import sys
from pathlib import Path

NAME = b"x86-64-v4-bf16"

library = bytearray(Path(sys.argv[1]).read_bytes())
table = library.index(b"SPEC" + struct.pack("<I", 1))
# The first target is the CPU's. Its name has room for 15 bytes.
(targets,) = struct.unpack_from("<I", library, table + 32)
name, *fields = struct.unpack_from("<IIII", library, table + targets)
assert fields == [len("x86-64"), 1, 1]
library[table + name : table + name + len(NAME)] = NAME
struct.pack_into("<III", library, table + targets + 4, len(NAME), 1, 5)
Path("bf16.so").write_bytes(library)
