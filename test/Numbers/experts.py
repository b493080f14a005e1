# RUN: %python %s | FileCheck %s
"""Routing, the experts' matrices and their sum agree with the reference on every back end."""

import random
from math import inf, log, nan

from cache_harness import array, compare, noise, show
from linear_harness import LinearKernels, pack

random.seed(0)

EXPERTS, INPUTS, OUTPUTS = 5, 72, 70
FORMATS = ["f32", "f16", "bf16", "i8", "i4"]


def route(name, count, chosen, clause=""):
    results = f"tensor<?x{chosen}xi32>, tensor<?x{chosen}xf32>"
    scales = f", %scales: tensor<{count}xf32>" if clause else ""
    return f"""func.func @{name}(%logits: tensor<?x{count}xf32>{scales}) -> ({results}) {{
      %experts, %weights = spec.route %logits : tensor<?x{count}xf32> -> {results} {clause}
      return %experts, %weights : {results}
    }}"""


def grouped(name, format_, x, matrices, clause):
    weight = f"!spec.packed<{EXPERTS * matrices * 128}x{INPUTS}x{format_}>"
    y = f"tensor<?x2x{OUTPUTS}xf32>"
    bias = f", %bias: tensor<{EXPERTS}x{OUTPUTS}xf32>" if matrices == 1 else ""
    return f"""func.func @{name}(%x: {x}, %weight: {weight}, %experts: tensor<?x2xi32>{bias})
        -> {y} {{
      %y = spec.grouped_linear %x, %weight, %experts : {x}, {weight}, tensor<?x2xi32> -> {y}
          {clause}
      return %y : {y}
    }}"""


BIAS = f"bias(%bias : tensor<{EXPERTS}x{OUTPUTS}xf32>)"
kernels = LinearKernels(
    route("shares", 4, 2)
    + route("scaled", 4, 2, "renormalize scales(%scales : tensor<4xf32>)")
    + route("many", 515, 10)
    + "".join(
        grouped(f"gated_{own}", own, f"tensor<?x{INPUTS}xf32>", 2, "activation(silu) gated")
        for own in FORMATS
    )
    + grouped("biased", "f32", f"tensor<?x2x{INPUTS}xf32>", 1, BIAS)
    + """func.func @combine(%x: tensor<?x2x3xf32> {spec.name = "x"},
        %weights: tensor<?x2xf32> {spec.name = "weights"}) -> tensor<?x3xf32> {
      %y = spec.combine %x, %weights : tensor<?x2x3xf32>, tensor<?x2xf32> -> tensor<?x3xf32>
      return %y : tensor<?x3xf32>
    }""",
    rows="8,64",
)


def run(name, **inputs):
    return list(kernels.run(name, entry=name, **inputs).values())


# The lower number wins a tie, and a NaN is the greatest.
logits = [[log(1), log(4), log(2), log(1)], [0, 0, -inf, 0], [1, 2, nan, 0]]
for name, more in {"shares": {}, "scaled": {"scales": [1, 3, 6, 1]}}.items():
    experts, weights = run(name, router_logits=logits, **more)
    show("experts", experts)
    show(name, [[round(weight, 3) for weight in row] for row in weights])
# CHECK: experts: 1 2 0 1 2 1
# CHECK-NEXT: shares: 0.5 0.25 0.333 0.333 nan nan
# CHECK: scaled: 2 2 0.5 1.5 nan nan
logits = noise(3, 515)
experts, _ = run("many", router_logits=logits)
print("sorted:", experts == [sorted(range(515), key=lambda e, r=r: -r[e])[:10] for r in logits])
# CHECK: sorted: True

show("sum", run("combine", x=[[[1, 2, 3], [10, 20, 30]]], weights=[[2, 0.5]])[0])
# CHECK: sum: 7 14 21


def draw_inputs(format_, matrices):
    def draw(row, _):
        return random.gauss(0, INPUTS**-0.5) * (row % 128 < OUTPUTS)

    weight = pack(array(draw, EXPERTS * matrices * 128, INPUTS), format_)
    return {"weight": weight} | ({"bias": noise(EXPERTS, OUTPUTS)} if matrices == 1 else {})


def choose(rows):
    return [random.sample(range(EXPERTS), 2) for _ in range(rows)]


# A row comes alone, and then last, after NaNs and a number that is no expert.
for format_ in FORMATS:
    name, given, row = f"gated_{format_}", draw_inputs(format_, 2), noise(INPUTS)
    run(name, x=[row], experts=[[3, 0]], **given)
    alone = kernels.results(lambda arrays: arrays["y"][-1])
    others = 260 if format_ == "i4" else 5
    x, experts = [*noise(others, INPUTS), [nan] * INPUTS, row], [*choose(others), [3, 9], [3, 0]]
    run(name, x=x, experts=experts, **given)
    compare(name, alone, kernels.results(lambda arrays: arrays["y"][-1]))
# CHECK-COUNT-5: changes: none

given = draw_inputs("f32", 1)
(y,) = run("biased", x=array(lambda *_: 0, 2, 2, INPUTS), experts=[[4, 1], [-1, 0]], **given)
print("biases:", abs(y[0][0][69] - given["bias"][4][69]) < 1e-6, y[1][0][0])
# CHECK: biases: True nan
run("biased", x=noise(70, 2, INPUTS), experts=[[2, 2]] * 70, **given)
