# RUN: %python %s | FileCheck %s
"""The norms follow their formulas, and a row's bits depend on that row alone."""

import os
import random
import statistics
from math import hypot, inf, isnan, nan, sqrt

from cache_harness import array, compare, flatten, noise, show
from linear_harness import LinearKernels
from norm_sources import Norm, chain
from npy import Empty
from numbers_harness import parse

random.seed(0)

# Widths that are odd, that end within a run, and that take several steps of each GPU thread.
CASES = {
    "plain": ("?x3xf32", Norm(epsilon=0)),
    "weighted": ("?x1100xf32", Norm(weight="f32")),
    "llama": ("?x?x72xbf16", Norm(weight="bf16", clause="round_first")),
    "gemma": ("?x?x3x20xf16", Norm(y="f32", weight="f16", clause="plus_one")),
    "heads": ("?x19x64xbf16", Norm(y="f16", weight="f32")),
    "layer": ("?x2051xf32", Norm("layer_norm", weight="f32", bias="f32")),
    "narrow_layer": ("?x?x13xf16", Norm("layer_norm", y="bf16", bias="bf16")),
    "one": ("?x1xf32", Norm("layer_norm")),
    "rounded": ("?x2xbf16", Norm(y="f32", weight="f32", clause="round_first", epsilon=0)),
    "unrounded": ("?x2xbf16", Norm(y="f32", weight="f32", clause="plus_one", epsilon=0)),
}
kernels = LinearKernels("".join(chain(name, *case) for name, case in CASES.items()))


def run(name, x, threads=2, **parameters):
    os.environ["OMP_NUM_THREADS"] = str(threads)
    return kernels.run(name, entry=name, x=x, **parameters)["y"]


def report_error(label, right, bound):
    """Prints the back ends whose last result is further than `bound` from `right`."""
    wrong = []
    for name, text in kernels.printed.items():
        pairs = zip(flatten(parse(text)["y"]), right, strict=True)
        if not all(abs(a - b) <= bound for a, b in pairs):
            wrong.append(name)
    print(f"{label} is wrong on:", *wrong or ["none"])


show("plain", run("plain", [[2, -4, 4], [1, nan, 1], [inf, 1, 1], [1e30, 1, 1], [0, 0, 0]]))
# CHECK: plain: 0.5774 -1.1547 1.1547 nan nan nan nan 0 0 0 0 0 nan nan nan
show("one", run("one", [[5.0], [inf]]))
# CHECK: one: 0 nan

# 3 and 4 become 0.84853 and 1.13137, whose nearest bf16s are 217/256 and 145/128.
show("rounded", run("rounded", [[3, 4]], norm_weight=[256, 128]))
# CHECK: rounded: 217 145
show("unrounded", run("unrounded", [[3, 4]], norm_weight=[255, 127]))
# CHECK: unrounded: 217.2232 144.8155

row, weight = noise(1100), noise(1100)
run("weighted", [row], norm_weight=weight)
root = sqrt(hypot(*row) ** 2 / len(row) + 1e-5)
report_error("the RMS norm", [x / root * w for x, w in zip(row, weight, strict=True)], 2e-6)
# CHECK: the RMS norm is wrong on: none

# These numbers are f32s, and the last ones differ by just a few of an f32's steps.
for mean in 0, 1000, 2**20:
    row = [mean + round(8 * x) / 8 for x in noise(2051)]
    run("layer", [row], norm_weight=[2] * 2051, norm_bias=[0.5] * 2051)
    center, spread = statistics.mean(row), sqrt(statistics.pvariance(row) + 1e-5)
    report_error(f"a mean of {mean}", [(x - center) / spread * 2 + 0.5 for x in row], 4e-6)
# CHECK-COUNT-3: is wrong on: none


def last_row(name, x, threads, parameters):
    width = int(CASES[name][0].split("x")[-2])
    assert not any(map(isnan, flatten(run(name, x, threads, **parameters))[-width:]))
    return kernels.results(lambda arrays: flatten(arrays["y"])[-width:])


# The fewest rows of each case, and enough for several jobs and for more than a GPU's grid holds.
SHAPES = {
    "weighted": ((1,), (5,)),
    "llama": ((1, 1), (2, 240)),
    "gemma": ((1, 1, 3), (2, 7, 3)),
    "heads": ((1, 19), (2, 19)),
    "layer": ((1,), (3,)),
    "narrow_layer": ((1, 1), (2, 90)),
}
for name, (few, many) in SHAPES.items():
    shape, norm = CASES[name]
    width = int(shape.split("x")[-2])
    parameters = {f"norm_{own}": noise(width) for own in ("weight", "bias") if getattr(norm, own)}
    row = noise(width)

    def place(sizes, row=row, width=width):
        """The row comes last, after one that has a NaN."""
        last = tuple(size - 1 for size in sizes)
        special = {last: row, (*last[:-1], last[-1] - 1): [nan] * width}
        return array(lambda *at: special.get(at) or noise(width), *sizes)

    alone = last_row(name, place(few), 1, parameters)
    compare(name, alone, last_row(name, place(many), 3, parameters))
# CHECK-COUNT-6: changes: none

print("no rows:", run("llama", Empty(2, 0, 72), norm_weight=noise(72)))
# CHECK: no rows: {{\[\[\], \[\]\]}}
