# REQUIRES: ptxas
# RUN: %python %s %examples | FileCheck %s
"""ptxas assembles every kind of kernel for every GPU, with next to no spills."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cache_sources
import sources
from linear_sources import Layer, pack
from norm_sources import Norm, Rotary, append, chain, norm_and_linear
from numbers_harness import read_source, succeed

GPUS = ["sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"]
TOP_P = ["temperature", "top_p"]
SERVING = ["bias", "repetition_penalty", "frequency_penalty", "mask", "temperature", "min_p"]
ATTENTION = ["page_indices", "last_page_lens", "packed", "parents", "window", "softcap", "sinks"]
FP8 = "f8E4M3FN"
RMS_NORM = Norm(weight="bf16", clause="round_first")
LAYER_NORM = Norm("layer_norm", weight="f32", bias="f32")

# f32 and a ragged last chunk take the most registers.
SOURCES = [
    Path(sys.argv[1], "accept.mlir").read_text(),
    Path(sys.argv[1], "tree.mlir").read_text(),
    read_source("rejection.mlir", V=50257, FLOAT="f32"),
    read_source("packed.mlir", V=128256, FLOAT="f16"),
    read_source("probs.mlir", V=32000, FLOAT="f32"),
    read_source("match.mlir", V=201087, FLOAT="f32"),
    read_source("ngram.mlir", ID="i64"),
    sources.accept("rejection", 151936, TOP_P, TOP_P, type_="bf16"),
    sources.accept("rejection without_replacement", 32000, SERVING, SERVING, parents="padded"),
    sources.accept("traversal without_replacement", 50257, TOP_P, TOP_P, parents="padded"),
    sources.accept("target_only", 32768, tree=[0, 0, 1, 1], stopping=True, reports=sources.REPORTS),
    sources.draft(32768, [("vocabulary", 32000, 33000), "top_a"], siblings=4, distinct=True),
    Path(sys.argv[1], "verify.mlir").read_text(),
    cache_sources.attention(*ATTENTION, heads=(28, 4), size=128, query="f16", cache=FP8, ids="i64"),
    cache_sources.attention("packed", "window", "hnd", heads=(24, 4), size=256, query="bf16"),
    cache_sources.attention("page_table", heads=(32, 8), size=96, query="bf16", tree=[0, 0, 1, 2]),
    cache_sources.attention("page_table", heads=(12, 12), size=64, query="f32"),
    Path(sys.argv[1], "step.mlir").read_text(),
    read_source("confidences.mlir"),
    Layer(8192, 2048, "bf16", "bf16", "bf16", activation="silu", up=True).linear(),
    Layer(768, 3072, "f32", bias="f32", activation="gelu").linear(),
    Layer(2048, 8191, "i8", "f16", "f16").linear(),
    Layer(50257, 768, "i4", "bf16", "bf16").draft(),
    pack(50257, 767, "i4", "f16") + pack(3072, 768, "bf16", transposed=True, name="transposed"),
    chain("layer", "?x?x771xf32", LAYER_NORM)
    + chain("queries", "?x32x128xbf16", RMS_NORM, Rotary(64, ids="i64"))
    + append("keys", "?x4x256xf16", FP8, [RMS_NORM, Rotary(32, interleaved=True)], [Norm()])
    + norm_and_linear("quantized", "f32", LAYER_NORM, Layer(8192, 2047, "i8"))
    + norm_and_linear("narrow", "bf16", RMS_NORM, Layer(8192, 4096, "bf16", "bf16")),
]


def pipe(text, *command):
    return subprocess.run(command, input=text, capture_output=True, text=True)


def assemble(gpu, texts=SOURCES):
    spills = []
    for text in texts:
        flags = [f"--target={gpu}", "--depths=4", "--rows=8,64", "--emit=ptx"]
        ptx = succeed(pipe(text, "spec-compile", "-", *flags))
        result = pipe(ptx, "ptxas", "-v", f"-arch={gpu}", "-", "-o", "/dev/null")
        succeed(result)
        spills += map(int, re.findall(r"(\d+) bytes spill stores", result.stderr))
    return spills


with ThreadPoolExecutor(2) as pool:
    for gpu, spills in zip(GPUS, pool.map(assemble, GPUS), strict=True):
        print(f"{gpu}: {len(spills)} kernels, {sum(spills)} bytes spilled", *filter(None, spills))

# CHECK-COUNT-6: 121 kernels, 0 bytes spilled

# Beside a state's column, ptxas loads keys ahead until it is a register or two over any limit.
recurrent = [Path(sys.argv[1], "recurrent.mlir").read_text()]
print("recurrent:", *(sum(assemble(gpu, recurrent)) for gpu in GPUS))
# CHECK: recurrent:{{( [048]){6}$}}

# A whole pass, whose heads have the greatest size.
config = Path(sys.argv[1], "tiny-mixtral.json").read_text().replace("{", '{"head_dim": 512,')
for weights in "bf16", "int4":
    text = succeed(pipe(config, "spec-translate", "--import-model", "-", f"--weights={weights}"))
    with ThreadPoolExecutor(2) as pool:
        print("mixture:", *map(sum, pool.map(assemble, ["sm_80", "sm_90"], [[text]] * 2)))
# At that size attention's queries and sums are a little more than a thread's registers hold.
# CHECK-COUNT-2: mixture:{{( [0-9]?[0-9]?[0-9]){2}$}}

# These kernels are built from the same sweeps, so the oldest GPU and the newest stand for all.
for name in ("engines", "sharded"):
    texts = [Path(sys.argv[1], f"{name}.mlir").read_text()]
    with ThreadPoolExecutor(2) as pool:
        print(f"{name}:", *map(sum, pool.map(assemble, [GPUS[0], GPUS[-1]], [texts] * 2)))
# CHECK: engines: 0 0
# The one-block form holds every round, and on sm_80 runs out of registers by under 100 bytes.
# CHECK: sharded: {{[0-9]?[0-9]}} 0
