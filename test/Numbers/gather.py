# RUN: %python %s | FileCheck %s
"""Rows are copied on every back end, and one that the table lacks is marked."""

from cache_harness import show
from linear_harness import LinearKernels


def gather(element):
    rows = f"tensor<?x2x{element}>"
    return f"""func.func @{element}s(%ids: tensor<?xi32>, %table: {rows}) -> {rows} {{
      %y = spec.gather %ids, %table : tensor<?xi32>, {rows} -> {rows}
      return %y : {rows}
    }}"""


kernels = LinearKernels(gather("f32") + gather("i32"))
table = [[1, 2], [3, 4], [5, 6]]
for entry in "f32s", "i32s":
    show(entry, kernels.run(entry, entry=entry, ids=[2, 3, 0, -1], table=table)["y"])
# CHECK: f32s: 5 6 nan nan 1 2 nan nan
# CHECK: i32s: 5 6 -1 -1 1 2 -1 -1
