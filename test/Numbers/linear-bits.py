# RUN: %python %s | FileCheck %s
"""On each back end, a row's bits depend on that row of x alone."""

import os
import random
from math import inf, isnan, nan

from cache_harness import compare, noise
from linear_harness import LinearKernels, draw_parameters
from linear_sources import Layer

random.seed(0)

# A GPU splits k in the first two.
layers = {
    "bf16": Layer(17, 545, "bf16", "bf16"),
    "i4": Layer(17, 545, "i4", activation="silu", up=True),
    "f16": Layer(130, 161, "f16"),
    "gated_f16": Layer(70, 161, "f16", up=True),
    "f32": Layer(130, 70, "f32", bias="f32"),
}
source = "".join(layer.linear(name) for name, layer in layers.items())
narrow, wide = (LinearKernels(source, rows=rows) for rows in ("2,3", "16,33"))


def last_row(kernels, entry, x, parameters, threads=2):
    os.environ["OMP_NUM_THREADS"] = str(threads)
    y = kernels.run(entry, entry=entry, x=x, **parameters)["y"]
    assert not any(map(isnan, y[-1]))
    return kernels.results(lambda arrays: arrays["y"][-1])


for name, layer in layers.items():
    parameters, row = draw_parameters(layer), noise(layer.inputs)
    alone = last_row(narrow, name, [row], parameters, threads=1)
    bad = [[value] * layer.inputs for value in (nan, inf, -inf, nan)]
    compare("a NaN row", alone, last_row(narrow, name, [*bad, row], parameters))
    compare("two rows", alone, last_row(narrow, name, [bad[0], row], parameters))
    for count in 11, 31:
        x = [*noise(count - 1, layer.inputs), row]
        compare("another variant", alone, last_row(wide, name, x, parameters, threads=3))

# CHECK-COUNT-20: changes: none
