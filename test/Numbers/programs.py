# RUN: %python %s %S/../Inputs/programs | FileCheck %s
"""Programs of a few ops compile for every target, and agree with the reference."""

import random
import re
import sys
from pathlib import Path

from cache_harness import array, noise
from linear_harness import LinearKernels, pack
from numbers_harness import call, succeed

random.seed(0)
BATCH, ROWS, PAGES, PAGE_SIZE = 2, 3, 4, 8


def draw_input(name, type_):
    if type_ in ("f32", "i32"):
        return 1
    *sizes, element = re.fullmatch(r".*<(.*)>", type_)[1].split("x")
    static = [int(size) for size in sizes if size != "?"]
    if type_.startswith("!spec.packed"):
        return pack(array(lambda *_: random.gauss(0, static[1] ** -0.5), *static), element)
    if name == "pages":
        return [[3, 0], [1, 2]]
    if element != "f32":
        return random.sample(range(12), BATCH)
    leading = [PAGES, PAGE_SIZE] if name in ("k", "v") else [BATCH, ROWS]
    return noise(*leading[: len(sizes) - len(static)], *static)


def draw_inputs(path):
    """The checker gives each argument the name by which spec-run knows it."""
    source = path.read_text()
    names = re.findall(r"%(\w+):", re.search(r"func.func @.*", source)[0])
    checked = succeed(call("spec-opt", path, "--spec-to-kernels"))
    signature = re.search(r"func.func @.*", checked)[0]
    arguments = re.findall(r'%arg\d+: (\S+) \{spec.name = "(\w+)"', signature)
    pairs = zip(names, arguments, strict=True)
    return {given: draw_input(name, type_) for name, (type_, given) in pairs}


for path in sorted(Path(sys.argv[1]).glob("*.mlir")):
    kernels = LinearKernels(path.read_text(), depths=2, rows=4)
    flags = ["--target=gpu", "--depths=2", "--rows=8", "--ptxas=none"]
    succeed(call("spec-compile", path, *flags, "-o", kernels.library("all")))
    kernels.run(path.stem, **draw_inputs(path))
# CHECK-COUNT-7: case
