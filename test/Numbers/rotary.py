# RUN: %python %s | FileCheck %s
"""Rotary embedding is accurate at any position, with the same bits on every back end."""

import random
import struct
from math import cos, nan, pi, sin

from cache_harness import array, compare, flatten, noise, show
from linear_harness import LinearKernels
from norm_sources import Rotary, chain
from numbers_harness import parse

random.seed(0)

CASES = {
    "halves": ("?x1x6xf32", Rotary(2, scale=True)),
    "neighbours": ("?x1x6xf32", Rotary(2, interleaved=True, scale=True)),
    "sines": ("?x1x64xf32", Rotary(32, ids="i64")),
    "llama": ("?x11x128xbf16", Rotary(64)),
    "partial": ("?x?x3x40xf16", Rotary(5, scale=True)),
    "interleaved": ("?x?x5x48xbf16", Rotary(12, interleaved=True)),
}
kernels = LinearKernels("".join(chain(name, *case) for name, case in CASES.items()))


def run(name, **inputs):
    y = kernels.run(name, entry=name, **inputs)["y"]
    assert len(set(kernels.results(lambda arrays: arrays["y"]).values())) == 1, name
    return y


def to_f32(x):
    return struct.unpack("f", struct.pack("f", x))[0]


def list_frequencies(pairs):
    return [to_f32(10000 ** (-i / pairs)) for i in range(pairs)]


# A quarter turn and a half turn, forwards and then backwards.
turns = {"x": [[[1, 2, 3, 4, 5, 6]]] * 2, "positions": [1, -1], "frequencies": [pi / 2, pi]}
show("halves", run("halves", **turns, scale=2))
# CHECK: halves: -6 -4 2 -8 5 6 6 -4 -2 -8 5 6
show("neighbours", run("neighbours", **turns, scale=1))
# CHECK: neighbours: -2 1 -3 -4 5 6 2 -1 -3 -4 5 6

# A pair of 1 and 0 becomes the cosine and the sine.
positions = [0, 2**40, *(random.randrange(2**bits) for bits in range(1, 41) for _ in range(3))]
frequencies, unit = list_frequencies(32), [[1] * 32 + [0] * 32]
run("sines", x=[unit] * len(positions), positions=positions, frequencies=frequencies)
angles = [[to_f32(to_f32(position) * own) for own in frequencies] for position in positions]
right = [function(angle) for row in angles for function in (cos, sin) for angle in row]
found = flatten(parse(next(iter(kernels.printed.values())))["y"])
print("within 2^-22:", max(abs(a - b) for a, b in zip(found, right, strict=True)) < 2**-22)
# CHECK: within 2^-22: True
too_far = run("sines", x=[unit], positions=[2**40 + 2**17], frequencies=[1] + [0] * 31)
show("too far", too_far[0][0][:2])
# CHECK: too far: nan 1

# The last token comes alone, and then after a token of NaNs, in jobs that part a token's heads.
for name, tokens in {"llama": (3,), "partial": (2, 9), "interleaved": (2, 70)}.items():
    shape, rotary = CASES[name]
    heads, size = map(int, shape.split("x")[-3:-1])
    shared = {"frequencies": list_frequencies(rotary.pairs)}
    if rotary.scale:
        shared["scale"] = 1.2
    token = noise(heads, size)

    def find_last(x, positions, name=name, shared=shared, count=heads * size):
        run(name, x=x, positions=positions, **shared)
        return kernels.results(lambda arrays: flatten(arrays["y"])[-count:])

    ones = [1] * len(tokens)
    alone = find_last(array(lambda *_, own=token: own, *ones), array(lambda *_: 12345, *ones))
    x = array(lambda *_, shape=(heads, size): noise(*shape), *tokens)
    positions = array(lambda *_: random.randrange(2**20), *tokens)
    final, final_positions = (x, positions) if len(tokens) == 1 else (x[-1], positions[-1])
    final[-2:], final_positions[-1] = [[[nan] * size] * heads, token], 12345
    compare(name, alone, find_last(x, positions))
# CHECK-COUNT-3: changes: none
