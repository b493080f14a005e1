# RUN: %python %s | FileCheck %s
"""Norms and rotary embedding fuse into their consumers, and no bit changes."""

import random
from math import nan

from cache_harness import array, compare, noise, zeros
from linear_harness import LinearKernels, draw_parameters
from linear_sources import Layer
from norm_sources import Norm, Rotary, append, chain, norm_and_linear
from numbers_harness import call

random.seed(0)

LLAMA = Norm(weight="bf16", clause="round_first")
GEMMA = Norm(weight="f16", clause="plus_one")
# x's type, its norm and the layer. Inputs end within a group, and a GPU splits k in the first two.
PROLOGUES = {
    "bf16": ("bf16", LLAMA, Layer(9, 552, "bf16", "bf16")),
    "i4": ("f32", Norm(y="bf16", weight="f32"), Layer(9, 545, "i4", "bf16", up=True)),
    "i8": ("f16", GEMMA, Layer(70, 64, "i8", "f16")),
    "f16": ("f16", Norm("layer_norm", bias="f32"), Layer(9, 75, "f16", "f16")),
    "f32": ("f32", Norm("layer_norm", weight="f32", bias="f32"), Layer(9, 161, "f32")),
}
source = "".join(norm_and_linear(name, *case) for name, case in PROLOGUES.items())
source += chain("queries", "?x11x128xbf16", LLAMA, Rotary(64))
source += append("padded", "?x?x3x24xf16", "f16", [GEMMA, Rotary(3, scale=True)], [Norm()])
source += append("packed", "?x5x64xbf16", "f8E4M3FN", [Rotary(16, interleaved=True)])
fused, unfused = (LinearKernels(source, rows=3, fuse=fuse) for fuse in (True, False))

for fuse in "true", "false":
    remarks = call("spec-opt", fused.source, f"--spec-to-kernels=remarks fuse={fuse}").stderr
    print(f"fuse={fuse}:", remarks.count(" is fused into "))
# CHECK: fuse=true: 10
# CHECK: fuse=false: 0


def check(name, **inputs):
    results = []
    for kernels in fused, unfused:
        kernels.run(name, entry=name, **inputs)
        results.append(kernels.results(lambda arrays: arrays))
    compare(name, *results)


def positions(*shape):
    return array(lambda *_: random.randrange(2**17), *shape)


for name, (_, norm, layer) in PROLOGUES.items():
    own = {
        f"norm_{part}": noise(layer.inputs) for part in ("weight", "bias") if getattr(norm, part)
    }
    x = noise(5, layer.inputs)
    x[1][0] = nan
    check(name, x=x, **own, **draw_parameters(layer))

check(
    "queries",
    x=noise(2, 11, 128),
    norm_weight=noise(128),
    positions=positions(2),
    frequencies=noise(64),
)
check(
    "padded",
    keys=noise(2, 4, 3, 24),
    values=noise(2, 4, 3, 24),
    norm_weight=noise(24),
    positions=positions(2, 4),
    frequencies=noise(3),
    scale=1.25,
    k_cache=zeros(2, 6, 3, 24),
    v_cache=zeros(2, 6, 3, 24),
    context_lens=[2, 0],
)
# The second request is padding, and the last one has no room.
check(
    "packed",
    keys=noise(8, 5, 64),
    values=noise(8, 5, 64),
    positions=positions(8),
    frequencies=noise(16),
    k_cache=zeros(4, 5, 5, 64),
    v_cache=zeros(4, 5, 5, 64),
    context_lens=[0, 0, 3, 5],
    row_offsets=[0, 5, 5, 7, 8],
    max_drafts=4,
)
# CHECK-COUNT-8: changes: none
