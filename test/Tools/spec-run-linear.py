# RUN: rm -rf %t && mkdir %t && cd %t && %python %s

# By default, one pass over the weights serves all five rows.
# RUN: spec-run small.mlir --inputs=small --device=sim --bench --check | FileCheck %s -DBYTES=4096
# RUN: spec-run small.mlir --inputs=small --device=sim --bench --check --rows=1,2 \
# RUN:     | FileCheck %s -DBYTES=12288
# CHECK: bytes read from weight: [[BYTES]]
# CHECK: reference: 5 requests agree

# RUN: not spec-run small.mlir --inputs=small --rows=65 2>&1 | FileCheck %s --check-prefix=RANGE
# RANGE: rows must be from 1 to 64, not 65

# In this library's source the weights change places. They differ in one group of 256.
# RUN: spec-compile deep.mlir --target=sm_90 --rows=1 --ptxas=none -o good.so
# RUN: spec-run good.so --device=sim --inputs=deep --check
# RUN: sed 's/%%x, %%w1 :/%%x, %%w2 :/; s/up(%%w2)/up(%%w1)/' good.so | head -c -16 > wrong.so
# RUN: not spec-run wrong.so --device=sim --inputs=deep --check 2>&1 \
# RUN:     | FileCheck %s --check-prefix=WRONG
# WRONG: error: 'y' at [0, {{[0-3]}}] is {{.*}}, but the reference gives

# RUN: not spec-run good.so --device=sim --inputs=deep --rows=8 2>&1 \
# RUN:     | FileCheck %s --check-prefix=LIBRARY
# LIBRARY: error: --rows needs a source

# A logit that f32 cannot tell from the greatest is excused, and counted.
# RUN: spec-run head.mlir --inputs=head --check | FileCheck %s --check-prefix=TIE
# TIE: tokens = [0, 1]
# TIE: reference: 1 requests agree, 1 differ at a near-tie

# RUN: spec-run pack.mlir weight=small/x.npy --check --outputs=out \
# RUN:     | FileCheck %s --check-prefix=PACK
# RUN: grep -a -q "'<i4'.*(1,288,)" out/packed.npy
# PACK: reference: 1 requests agree

import random
from pathlib import Path

import linear_sources
import npy
from cache_harness import noise
from linear_harness import draw_parameters, pack
from linear_sources import Layer


def write(name, source, **inputs):
    Path(f"{name}.mlir").write_text(source)
    Path(name).mkdir()
    for key, value in inputs.items():
        npy.save(f"{name}/{key}.npy", value)


random.seed(0)
small = Layer(64, 32, "bf16", "bf16")
write("small", small.linear(), x=noise(5, 32), **draw_parameters(small))
write("pack", linear_sources.pack(5, 32, "i4"))

# The great bias of the other factor leaves y in proportion to the first weights' sum.
deep = Layer(4, 8192, "bf16", "bf16", up=True, up_bias="f32")
weight = noise(4, 8192)
write(
    "deep",
    deep.linear().replace("%weight", "%w1").replace("%up:", "%w2:").replace("%up)", "%w2)"),
    x=noise(1, 8192),
    weight=pack([row[:-32] + [0.0] * 32 for row in weight], "bf16"),
    up=pack(weight, "bf16"),
    up_bias=[1e6] * 4,
)

# In f32, 2^25 + 1 - 2^25 is 0 if added in that order. Logit 0 is 0.5.
write(
    "head",
    Layer(2, 3, "f32").draft(),
    x=[[2**25, 1, -(2**25)], [0, 1, 0]],
    weight=pack([[0, 0.5, 0], [1, 1, 1]], "f32"),
    seeds=[0, 0],
    positions=[0, 0],
    slot=0,
)
