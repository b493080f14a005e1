# RUN: rm -rf %t && mkdir %t && cd %t && %python %s

# Updated arguments follow the results, and timing does not update them again.
# RUN: spec-run commit.mlir --inputs=. --bench --check | FileCheck %s
# CHECK: time:
# CHECK-NEXT: new_lens = [3]
# CHECK-NEXT: status = [0]
# CHECK-NEXT{LITERAL}: cache = [[[[0, 0]], [[2, 2]], [[3, 3]], [[3, 3]]]]
# CHECK-NEXT: reference: 1 requests agree, 0 differ at a near-tie

# RUN: spec-run commit.mlir --inputs=. --outputs=out
# RUN: grep -a -q "'<i8'" out/new_lens.npy
# RUN: grep -a -q "'<f4'" out/cache.npy

# A library whose source names other parents than its code has one wrong key in 40.
# RUN: spec-compile attention.mlir --target=sm_90 --ptxas=none -o good.so
# RUN: spec-run good.so --device=sim --inputs=. context_lens=37 --check
# RUN: sed 's/parents \[0, 0, 1\]/parents [0, 0, 2]/' good.so | head -c -16 > wrong.so
# RUN: not spec-run wrong.so --device=sim --inputs=. context_lens=37 --check 2>&1 \
# RUN:     | FileCheck %s --check-prefix=WRONG
# WRONG: error: 'output' at [0, 3, 0, {{[01]}}] is {{.*}}, but the reference gives

# RUN: not spec-run attention.mlir --inputs=. q=k_cache.npy 2>&1 | FileCheck %s --check-prefix=ROWS
# ROWS: error: a request has 0 to 3 drafts, not 40

from pathlib import Path

import cache_sources
import npy
from cache_harness import array, numbered, zeros

Path("commit.mlir").write_text(cache_sources.commit(size=2, cache="bf16", ids="i64"))
Path("attention.mlir").write_text(cache_sources.attention(query="bf16", tree=[0, 0, 1]))
inputs = {
    "path": [[2, 3]],
    "cache": numbered(1, 4),
    "context_lens": [0],
    "q": zeros(1, 4, 1, 2),
    "k_cache": zeros(1, 41, 1, 2),
    "v_cache": array(lambda page, slot, head, d: (-1) ** slot, 1, 41, 1, 2),
}
for name, value in inputs.items():
    npy.save(f"{name}.npy", value)
