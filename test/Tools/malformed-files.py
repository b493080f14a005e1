# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %examples | FileCheck %s
"""Files that once crashed a tool, or made it print nonsense."""

import json
import sys
from pathlib import Path

import npy
from numbers_harness import call, read_source


def refuse(contents, *command):
    Path("file").write_bytes(contents.encode() if isinstance(contents, str) else contents)
    result = call(*command)
    assert result.returncode == 1, result
    print(result.stderr.splitlines()[0])


Path("ngram.mlir").write_text(read_source("ngram.mlir", ID="i32"))
# CHECK: 'file': its shape is too large
refuse(npy.encode((0, 2**63 - 1), "<i4", b""), "spec-run", "ngram.mlir", "history=file")

# CHECK-NEXT: 'file' cannot be read as JSON: it nests more than 100 deep
refuse("[" * 1_000_000, "spec-plan", "file", "--device=h100", "--acceptance=0.8")

profile = json.loads((Path(npy.__file__).parent / "device-profile-1.json").read_text())
plan = ["spec-plan", f"{sys.argv[1]}/qwen3.5-27b.json", "--device=file", "--acceptance=0.8"]
# CHECK-NEXT: 'bytes_per_second' must be a positive number from 1e-30 to 1e30
refuse(json.dumps(profile | {"bytes_per_second": 1e-320}), *plan)
# CHECK-NEXT: 'attention[].seconds' must have a number from 1e-30 to 1e30
slow = [{"head_size": 128, "rows": [1], "seconds": [1e308]}]
refuse(json.dumps(profile | {"attention": slow}), *plan)
