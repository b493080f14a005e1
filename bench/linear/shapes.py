"""The shapes of the layers that are timed."""

import math
import re
from argparse import ArgumentTypeError
from dataclasses import dataclass

BITS = {"f32": 32, "f16": 16, "bf16": 16, "int8": 8.5, "int4": 4.5}


@dataclass(frozen=True)
class Shape:
    name: str
    outputs: int
    inputs: int

    def __str__(self) -> str:
        return f"{self.name} {self.outputs}x{self.inputs}".strip()

    @property
    def size(self) -> int:
        return self.outputs * self.inputs

    def count_bytes(self, format: str) -> int:
        return math.ceil(self.size * BITS[format] / 8)


# Also the gate and the up projection of Llama 3.2 1B.
MAIN = Shape("", 8192, 2048)
LLAMA_HEAD = Shape("llama-head", 128256, 2048)
SHAPES = [
    MAIN,
    Shape("gpt2-qkv", 2304, 768),
    Shape("gpt2-out", 768, 768),
    Shape("gpt2-up", 3072, 768),
    Shape("gpt2-down", 768, 3072),
    Shape("gpt2-head", 50257, 768),
    Shape("llama-qkv", 3072, 2048),
    Shape("llama-out", 2048, 2048),
    Shape("llama-down", 2048, 8192),
    LLAMA_HEAD,
    # With the output's gate. The delta net's projection, 16384x5120, is much the same.
    Shape("qwen-qkv", 14336, 5120),
    Shape("qwen-out", 5120, 6144),
    Shape("qwen-up", 17408, 5120),
    Shape("qwen-down", 5120, 17408),
    Shape("qwen-head", 248320, 5120),
]


def parse_shapes(text: str) -> list[Shape]:
    if sizes := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", text):
        return [Shape("", int(sizes[1]), int(sizes[2]))]
    if shapes := [shape for shape in SHAPES if text in shape.name]:
        return shapes
    raise ArgumentTypeError(f"no name holds {text!r}: {', '.join(map(str, SHAPES))}")
