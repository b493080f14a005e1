# RUN: %python %s | FileCheck %s
"""Arithmetic on logits inside the sweeps, with each kind of operand."""

import math
import random

from cache_harness import array, noise
from numbers_harness import Kernels

random.seed(0)
V, B, N = 300, 12, 2

# Caps the logits at each request's own bound, adds `%bias` and `%extra`, and bans ids from 290 on.
OWN = """
  %caps = spec.broadcast %cap along [request] like %in : tensor<?xf32>, !rows -> !rows
  %ratio = arith.divf %in, %caps : !rows
  %tanh = math.tanh %ratio : !rows
  %capped = arith.mulf %tanh, %caps : !rows
  %biases = spec.broadcast %bias along [$LAST] like %in : tensor<300xf32>, !rows -> !rows
  %wide = arith.extf %extra : !narrow to !rows
  %shift = arith.addf %biases, %wide : !rows
  %shifted = arith.addf %capped, %shift : !rows
  %ids = spec.iota along $LAST like %in : !rows
  %limits = spec.broadcast %limit like %in : i32, !rows -> !ids
  %allowed = arith.cmpi slt, %ids, %limits : !ids
  %least = arith.constant 0xFF800000 : f32
  %banned = spec.broadcast %least like %in : f32, !rows -> !rows
  %own = arith.select %allowed, %shifted, %banned : !flags, !rows
"""
ACCEPT = """
!rows = tensor<$ROWSx300xf32>
!narrow = tensor<$ROWSx300xbf16>
!ids = tensor<$ROWSx300xi32>
!flags = tensor<$ROWSx300xi1>
!drafts = tensor<$ROWSxi32>
func.func @accept(%target: !narrow, %drafts: !drafts, %t: tensor<?xf32>, %k: i32,
                  %cap: tensor<?xf32> {spec.name = "cap"}, %limit: i32 {spec.name = "limit"},
                  %bias: tensor<300xf32> {spec.name = "bias"},
                  %extra: !narrow {spec.name = "extra"},
                  %seeds: tensor<?xi64>, %positions: tensor<?xi64> $PARAMETERS)
    -> (tensor<?x?xi32>, tensor<?x?xf32>, tensor<?x?xf32>) {
  %in = spec.temperature %target, %t $PACKED : !narrow, tensor<?xf32>
  $OWN
  %p = spec.top_k %own, %k $PACKED : !rows, i32
  %tokens, %counts, %path, %status, %raw, %processed = spec.accept match
      target(%p : !rows) drafts(%drafts : !drafts)
      rng(%seeds, %positions : tensor<?xi64>, tensor<?xi64>) $COUNTED
      reporting [raw_logprobs, processed_logprobs]
  return %tokens, %raw, %processed : tensor<?x?xi32>, tensor<?x?xf32>, tensor<?x?xf32>
}
""".replace("$OWN", OWN)


def compile_(**replacements):
    source = ACCEPT
    for name, text in replacements.items():
        source = source.replace(f"${name}", text)
    return Kernels(source, depths=N)


def eighths(*shape):
    """A bf16 holds these exactly."""
    return array(lambda *_: random.randint(-24, 24) / 8, *shape)


target, extra, bias = eighths(B, N + 1, V), eighths(B, N + 1, V), noise(V)
caps = [random.uniform(1, 4) for _ in range(B)]
temperatures = [0.0, 0.5] * (B // 2)


def process(request, row):
    cap, scale = caps[request], 1 / (temperatures[request] or 1)
    logits = zip(target[request][row], bias, extra[request][row], strict=True)
    return [cap * math.tanh(z * scale / cap) + b + e for z, b, e in logits][:290]


def log_softmax_at(logits, token):
    return logits[token] - math.log(sum(map(math.exp, logits)))


best = [[max(range(290), key=process(b, r).__getitem__) for r in range(N + 1)] for b in range(B)]
common = {"temperature": temperatures, "top_k": 5, "cap": caps, "bias": bias, "limit": 290}
common |= {"seeds": list(range(B)), "positions": 0, "warp_orders": 1, "show": False}

dense = compile_(ROWS="?x?", LAST="2", PARAMETERS="", PACKED="", COUNTED="").run(
    "dense", target_logits=target, draft_tokens=[row[:N] for row in best], extra=extra, **common
)
print("greedy requests take the best:", dense["tokens"][::2] == best[::2])
# CHECK: greedy requests take the best: True
errors = []
for request in range(1, B, 2):
    logits, token = process(request, 0), dense["tokens"][request][0]
    kept = [z if z >= sorted(logits)[-5] else -math.inf for z in logits]
    errors.append(dense["processed_logprobs"][request][0] - log_softmax_at(kept, token))
    errors.append(dense["raw_logprobs"][request][0] - log_softmax_at(target[request][0], token))
print("the laws are right:", max(map(abs, errors)) < 1e-5)
# CHECK: the laws are right: True

packed = compile_(
    ROWS="?",
    LAST="1",
    PARAMETERS=", %offsets: tensor<?xi32>, %n: i32",
    PACKED="packed(%offsets : tensor<?xi32>)",
    COUNTED="packed(%offsets, %n : tensor<?xi32>)",
).run(
    "packed",
    target_logits=[row for rows in target for row in rows],
    draft_tokens=[token for row in best for token in [0, *row[:N]]],
    extra=[row for rows in extra for row in rows],
    row_offsets=list(range(0, (B + 1) * (N + 1), N + 1)),
    max_drafts=N,
    **common,
)
print("packed rows give the same:", packed == dense)
# CHECK: packed rows give the same: True
