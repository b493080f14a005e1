# REQUIRES: x86_64
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
# RUN: spec-compile --upgrade %S/../Inputs/version-1.so --fuse=false -o new.so
# RUN: spec-run new.so --inputs=. --check --bench | FileCheck %s
# RUN: spec-run new.so --inputs=. --check --bench --device=sim | FileCheck %s
"""A library of format version 1 gives the same results once it is upgraded.

Commit f010620 made it from Inputs/match.mlir, with a $V of 4 and a $FLOAT of f32:

    spec-compile match.mlir --target=x86-64,sm_80 --depths=2 --fuse=false --ptxas=none \
        -o version-1.so

Without fusion it needs a workspace.
"""

import math

import npy
from numbers_harness import only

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

# CHECK: workspace bytes: {{[1-9]}}
# CHECK{LITERAL}: tokens = [[3, 1, 2], [0, 2, -1], [0, 0, 1], [-1, -1, -1]]
# CHECK: status = [0, 0, 0, 1]
# CHECK: reference: 4 requests agree, 0 differ
