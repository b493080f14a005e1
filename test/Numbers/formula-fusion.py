# RUN: %python %s | FileCheck %s
"""A formula gives the same bits in its own kernel, in a linear op's, and in the sweeps."""

import random

from cache_harness import array, compare, noise
from linear_harness import LinearKernels, draw_parameters
from linear_sources import Layer

random.seed(0)

# Every intermediate is rounded to 16 bits, and a product feeds a sum.
CAP = """
  %caps = spec.broadcast %cap along [0] like %y : tensor<?x$T>, $Y -> $Y
  %ratio = arith.divf %y, %caps : $Y
  %tanh = math.tanh %ratio : $Y
  %capped = arith.mulf %tanh, %caps : $Y
  %sum = arith.addf %capped, %rest : $Y
  %ids = spec.iota along $LAST like %y : $Y
  %reals = arith.sitofp %ids : tensor<$SHAPExi32> to $Y
  %wave = math.sin %reals : $Y
  %z = arith.addf %sum, %wave : $Y
"""
OPERANDS = '%cap: tensor<?x$T> {spec.name = "cap"}, %rest: $Y {spec.name = "rest"}'
LINEAR = f"""
func.func @$NAME(%x: tensor<?x$INxf32>, %weight: !spec.packed<$OUTx$INxbf16>, {OPERANDS}) -> $Y {{
  %y = spec.linear %x, %weight : tensor<?x$INxf32>, !spec.packed<$OUTx$INxbf16> -> $Y
  {CAP}
  return %z : $Y
}}
"""
ACCEPT = f"""
func.func @$NAME(%y: $Y {{spec.name = "y"}}, {OPERANDS}, %t: tensor<?xf32>, %top_p: f32,
                 %drafts: tensor<?x?xi32>, %seeds: tensor<?xi64>, %positions: tensor<?xi64>)
    -> (tensor<?x?xi32>, tensor<?x?xf32>, tensor<?x?xf32>) {{
  {CAP}
  %scaled = spec.temperature %z, %t : $Y, tensor<?xf32>
  %p = spec.top_p %scaled, %top_p : tensor<$SHAPExf32>, f32
  %tokens, %counts, %path, %status, %raw, %processed = spec.accept match
      target(%p : tensor<$SHAPExf32>) drafts(%drafts : tensor<?x?xi32>)
      rng(%seeds, %positions : tensor<?xi64>, tensor<?xi64>)
      reporting [raw_logprobs, processed_logprobs]
  return %tokens, %raw, %processed : tensor<?x?xi32>, tensor<?x?xf32>, tensor<?x?xf32>
}}
"""


def spell(source, name, element, shape, **others):
    words = {"Y": f"tensor<{shape}x{element}>", "SHAPE": shape, "LAST": shape.count("x")}
    for word, text in {**words, "NAME": name, "T": element, **others}.items():
        source = source.replace(f"${word}", str(text))
    return source


# A GPU splits k in the first.
LAYERS = {"f16": Layer(70, 545, "bf16"), "f32": Layer(129, 32, "bf16")}
source = spell(ACCEPT, "accept", "bf16", "?x?x300")
for element, layer in LAYERS.items():
    sizes = {"IN": layer.inputs, "OUT": layer.outputs}
    source += spell(LINEAR, f"linear_{element}", element, f"?x{layer.outputs}", **sizes)
fused, unfused = (LinearKernels(source, depths=1, rows=2, fuse=fuse) for fuse in (True, False))


def run(entry, **inputs):
    results = []
    for kernels in fused, unfused:
        kernels.run(entry, entry=entry, **inputs)
        results.append(kernels.results(lambda arrays: arrays))
    compare(f"fusing {entry}", *results)


ROWS = 5
caps = array(lambda _: random.uniform(1, 3), ROWS)
for element, layer in LAYERS.items():
    inputs = {"x": noise(ROWS, layer.inputs), "rest": noise(ROWS, layer.outputs)}
    run(f"linear_{element}", cap=caps, **inputs, **draw_parameters(layer))
# CHECK: fusing linear_f16 changes: none
# CHECK: fusing linear_f32 changes: none

run(
    "accept",
    y=noise(ROWS, 2, 300),
    rest=noise(ROWS, 2, 300),
    cap=caps,
    temperature=[0.0, 0.7, 1.0, 1.3, 0.0],
    top_p=0.8,
    draft_tokens=[[0]] * ROWS,
    seeds=list(range(ROWS)),
    positions=[0] * ROWS,
)
# CHECK: fusing accept changes: none
