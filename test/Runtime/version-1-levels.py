# REQUIRES: x86-64-v4-vnni
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %S/../Inputs/version-1.so
# RUN: env SPEC_CPU_TARGET=x86-64-v4-vnni not spec-run bf16.so 2>&1 | FileCheck %s -check-prefix=NO
# RUN: %if x86-64-v4-bf16 %{ not spec-run bf16.so 2>&1 | FileCheck %s -check-prefix=OPENS %}
"""In format version 1, level 5 meant AVX512-BF16, so VNNI is not enough for it."""

# NO: none that this device runs
# OPENS: the input 'target_logits' is missing

import struct
import sys
from pathlib import Path

library = bytearray(Path(sys.argv[1]).read_bytes())
table = library.index(b"SPEC" + struct.pack("<I", 1))
# The first target is the CPU's.
(targets,) = struct.unpack_from("<I", library, table + 32)
assert struct.unpack_from("<II", library, table + targets + 8) == (1, 1)
struct.pack_into("<I", library, table + targets + 12, 5)
Path("bf16.so").write_bytes(library)
