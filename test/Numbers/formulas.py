# RUN: %python %s | FileCheck %s
"""Each op of a formula, on ordinary numbers and on those at the edges of its type."""

import itertools
import random
from math import inf, nan

from cache_harness import CacheKernels
from formula_sources import binary, table, unary

random.seed(0)

FUNCTIONS = "exp exp2 expm1 log log2 log10 log1p tanh erf sin cos sqrt rsqrt"
EXACT = "absf floor ceil trunc round roundeven"
FLOAT_OPS = {name: unary(f"math.{name}") for name in f"{FUNCTIONS} {EXACT}".split()}
FLOAT_OPS |= {name: binary(f"math.{name}") for name in ("powf", "copysign")}
ARITHMETIC = "addf subf mulf divf maximumf minimumf maxnumf minnumf"
FLOAT_OPS |= {name: binary(f"arith.{name}") for name in ARITHMETIC.split()}
FLOAT_OPS |= {"negf": unary("arith.negf"), "fma": "%r = math.fma %a, %b, %a : !in"}
for test in "isnan", "isinf", "isfinite":
    FLOAT_OPS[test] = f"%t = math.{test} %a : !in\n%r = arith.uitofp %t : !flags to !out"
NARROW_OPS = {name: FLOAT_OPS[name] for name in ("addf", "divf", "sqrt", "exp", "maxnumf", "negf")}
NARROW_OPS["rounded twice"] = "%t = arith.mulf %a, %b : !in\n%r = arith.subf %t, %a : !in"

INTEGER = "divsi remsi divui remui shli shrsi shrui addi subi muli andi ori xori maxsi minui"
INTEGER_OPS = {name: binary(f"arith.{name}") for name in INTEGER.split()}
INTEGER_OPS["absi"] = unary("math.absi")
TO_INTEGERS = {
    "fptosi": "%r = arith.fptosi %a : !in to !out",
    "fptoui": "%r = arith.fptoui %b : !in to !out",
}
TO_FLOATS = {
    "sitofp": "%r = arith.sitofp %a : !in to !out",
    "uitofp": "%r = arith.uitofp %b : !in to !out",
}

TABLES = {
    "f32": ("f32", FLOAT_OPS, None),
    "f16": ("f16", NARROW_OPS, None),
    "bf16": ("bf16", NARROW_OPS, None),
    "i32": ("i32", INTEGER_OPS, None),
    "i64": ("i64", INTEGER_OPS, None),
    "f32_i32": ("f32", TO_INTEGERS, "i32"),
    "f16_i64": ("f16", TO_INTEGERS, "i64"),
    "i32_f16": ("i32", TO_FLOATS, "f16"),
    "i64_bf16": ("i64", TO_FLOATS, "bf16"),
}
source = "".join(
    table(f"on_{name}", element, list(ops.values()), result)
    for name, (element, ops, result) in TABLES.items()
)
kernels = CacheKernels(source)


def run(name, shown, pairs):
    """Checks all pairs on every back end, and prints the reference's results for the first few."""
    ops, (x, y) = TABLES[name][1], map(list, zip(*shown, *pairs, strict=True))
    (rows,) = kernels.run(name, entry=f"on_{name}", warp_orders=1, x=[x] * len(ops), y=y).values()
    for op, row in zip(ops, rows, strict=True):
        print(f"{op}:", *(f"{v:.6g}" if isinstance(v, float) else v for v in row[: len(shown)]))


edges = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 1e-40, 2.0**23 + 1, 3e38, inf, -inf, nan]
pairs = list(itertools.product(edges, [0.0, -0.0, -3.0, 0.5, inf, -inf, nan]))
pairs += [(random.gauss(0, 2 ** random.uniform(-8, 7)), random.gauss(0, 3)) for _ in range(60)]
run("f32", [(-inf, 3.0), (-2.5, 2.0), (0.0, nan), (2.0, -inf)], pairs)
# CHECK-LABEL: case f32
# CHECK: exp: 0 0.082085 1 7.38906
# CHECK: log: nan nan -inf 0.693147
# CHECK: tanh: -1 -0.986614 0 0.964028
# CHECK: round: -inf -3 0 2
# CHECK: roundeven: -inf -2 0 2
# CHECK: powf: -inf 6.25 nan 0
# CHECK: maximumf: 3 2 nan 2
# CHECK: maxnumf: 3 2 0 2

# The product is 9 + 3/32 + 1/4096, which a bf16 holds as 9.125.
run("bf16", [(3 + 1 / 64, 3 + 1 / 64)], pairs)
# CHECK-LABEL: case bf16
# CHECK: rounded twice: 6.125
run("f16", [(65504.0, 16.0)], pairs)
# CHECK-LABEL: case f16
# CHECK: addf: inf

for bits in 32, 64:
    least = -(2 ** (bits - 1))
    integers = [0, 1, -1, 7, -7, bits - 1, bits, least, ~least]
    run(f"i{bits}", [(-7, 0), (-7, 2), (-7, bits)], list(itertools.product(integers, repeat=2)))
    run("i32_f16" if bits == 32 else "i64_bf16", [(2049, 0)], [(n, n) for n in integers])
# CHECK-LABEL: case i32
# CHECK: divsi: 0 -3 0
# CHECK: remsi: 0 -1 -7
# CHECK: shli: -7 -28 0
# CHECK: shrsi: -7 -2 -1
# CHECK: shrui: -7 1073741822 0
# CHECK-LABEL: case i32_f16
# CHECK: sitofp: 2048

for name in "f32_i32", "f16_i64":
    run(name, [(x, x) for x in (nan, -2.75, inf, -inf)], [(x, x) for x, _ in pairs])
# CHECK-LABEL: case f32_i32
# CHECK: fptosi: 0 -2 2147483647 -2147483648
# CHECK: fptoui: 0 0 -1 0
