# REQUIRES: x86_64
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %S/../Inputs | FileCheck %s
"""An upgraded library of format 2 runs, with its seal or without. So does its source.

The commit that added it made it so:

    spec-compile version-2.mlir --target=x86-64,sm_80 --depths=2 --rows=8 --ptxas=none \
        -o version-2.so

Before libraries had seals, that gave the same bytes but for the last 16.
"""

import sys
from pathlib import Path

import npy
from numbers_harness import call, parse, succeed

stored, source = (Path(sys.argv[1], f"version-2.{suffix}") for suffix in ("so", "mlir"))
library = stored.read_bytes()
assert source.read_bytes() in library
assert library.endswith(b"SPECSUM1")
Path("unsealed.so").write_bytes(library[:-16])
succeed(call("spec-compile", "--upgrade", stored, "-o", "new.so"))
succeed(call("spec-compile", "--upgrade", "unsealed.so"))


def run(entry, **inputs):
    for name, value in inputs.items():
        npy.save(f"{name}.npy", value)
    options = ["--inputs=.", f"--entry={entry}", "--check"]
    (printed,) = {
        succeed(call("spec-run", program, f"--device={device}", *options))
        for program in ("new.so", "unsealed.so", source)
        for device in ("cpu", "sim")
    }
    print(printed)
    return parse(printed)


weight = [[(row * column % 5 - 2) / 4 for column in range(1, 5)] for row in range(6)]
packed = run("pack", weight=weight)["packed"]
# CHECK: reference: 1 requests agree

hidden = [[[1.0, 0.0, -1.0, 0.5]] * 3] * 3
drafts = [[2, 2], [1, 1], [2, 6]]
run("accept", x=hidden, weight=packed, draft_tokens=drafts, seeds=[1, 2, 3], positions=[0, 7, 9])
# CHECK{LITERAL}: tokens = [[2, 2, 2], [2, -1, -1], [-1, -1, -1]]
# CHECK-NEXT: status = [0, 0, 4]

keys, values = ([[[[sign * slot, 0.5]] for slot in range(1, 5)]] for sign in (1.0, -1.0))
run("commit", path=[[2, -1]], k=keys, v=values, context_lens=[1])
# CHECK: new_lens = [3]
# CHECK{LITERAL}: k = [[[[1, 0.5]], [[2, 0.5]], [[4, 0.5]], [[4, 0.5]]]]
# CHECK-NEXT{LITERAL}: v = [[[[-1, 0.5]], [[-2, 0.5]], [[-4, 0.5]], [[-4, 0.5]]]]
