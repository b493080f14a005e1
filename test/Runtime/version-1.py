# REQUIRES: x86_64
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %S/../Inputs/version-1.so
# RUN: spec-run %S/../Inputs/version-1.so --inputs=. --check --bench | FileCheck %s
# RUN: spec-run %S/../Inputs/version-1.so --inputs=. --check --bench --device=sim | FileCheck %s
"""A library of format version 1 still runs.

Commit f010620 made it from Inputs/match.mlir, with a $V of 4 and a $FLOAT of f32:

    spec-compile match.mlir --target=x86-64,sm_80 --depths=2 --fuse=false --ptxas=none \
        -o version-1.so

Without fusion it needs a workspace, whose field version 2 has narrowed.
"""

import math
import struct
import sys
from pathlib import Path

import npy
from numbers_harness import call, only

library = bytearray(Path(sys.argv[1]).read_bytes())
table = library.index(b"SPEC" + struct.pack("<I", 1))
inputs = {
    "target_logits": [[only(token, 4) for token in row] for row in ([3, 1, 2], [0, 2, 1])]
    # The seed alone decides the third request, and the last one fails.
    + [[[0.0] * 4] * 3, [[math.nan] * 4] * 3],
    "draft_tokens": [[3, 1], [0, 3], [0, 0], [0, 0]],
    "temperature": [0.0, 0.7, 1.0, 1.0],
    "seeds": [1, 2, 3, 4],
    "positions": [0, 0, 9, 0],
}
for name, value in inputs.items():
    npy.save(f"{name}.npy", value)

# Level 5 meant AVX512-BF16 then, so VNNI is not enough for it. The first target is the CPU's.
(targets,) = struct.unpack_from("<I", library, table + 32)
assert struct.unpack_from("<II", library, table + targets + 8) == (1, 1)
struct.pack_into("<I", library, table + targets + 12, 5)
Path("bf16.so").write_bytes(library)
for level, is_refused in {"x86-64-v4-vnni": True, "x86-64-v4-bf16": False}.items():
    errors = call("spec-run", "bf16.so", "--inputs=.", SPEC_CPU_TARGET=level).stderr
    if "this CPU runs only" not in errors:
        assert ("none that this device runs" in errors) == is_refused, errors

# CHECK: workspace bytes: {{[1-9]}}
# CHECK{LITERAL}: tokens = [[3, 1, 2], [0, 2, -1], [0, 0, 1], [-1, -1, -1]]
# CHECK: status = [0, 0, 0, 1]
# CHECK: reference: 4 requests agree, 0 differ
