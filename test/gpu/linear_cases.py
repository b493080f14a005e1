"""The GPU check's calls of pack and linear."""

from dataclasses import dataclass
from typing import Any

import inputs
import torch

import spec_kernels as sk

Tensors = dict[str, Any]


@dataclass(frozen=True)
class LinearCase:
    format: str
    outputs: int
    inputs: int
    dtype: torch.dtype
    """Of x, and of the weight before it is packed."""
    rows: tuple[int, ...]
    """The last is the case's own. Each of the others takes the first rows of the same x."""
    activation: str | None = None
    extras: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        parts = [self.format, f"{self.outputs}x{self.inputs}", self.activation, *self.extras]
        return "-".join(filter(None, parts))

    def generate(self, seed: int, where: str = "cpu") -> Tensors:
        random = inputs.Random(seed)
        arrays = {"x": random.within(2, self.rows[-1], self.inputs)}
        for name in ("weight", "up") if "up" in self.extras else ("weight",):
            arrays[name] = random.within(0.125, self.outputs, self.inputs)
        for name in ("bias", "up_bias"):
            if name in self.extras:
                arrays[name] = random.within(1, self.outputs)
        tensors = {name: torch.from_numpy(a).to(self.dtype).to(where) for name, a in arrays.items()}
        if "transposed" in self.extras:
            tensors["weight"] = tensors["weight"].T.contiguous().T
        return tensors

    def call(self, tensors: Tensors, device: str | None = None, rows: int | None = None) -> Tensors:
        return self.apply(self.pack(tensors, device), device, rows)

    def pack(self, tensors: Tensors, device: str | None = None) -> Tensors:
        weights = (name for name in ("weight", "up") if name in tensors)
        return tensors | {own: sk.pack(tensors[own], self.format, device=device) for own in weights}

    def apply(self, packed: Tensors, device: str | None = None, rows: int | None = None) -> Tensors:
        others = dict(packed)
        x, weight = others.pop("x")[:rows], others.pop("weight")
        y = sk.linear(x, weight, **others, activation=self.activation, device=device)
        return {"packed": weight.data, "y": y}


# Layers of under 8192 outputs split over k. A variant serves 8, 16, 32 or 64 rows in one pass.
LINEAR_CASES = [
    LinearCase("bf16", 200, 2080, torch.bfloat16, (1, 16, 70)),
    LinearCase("f16", 8200, 40, torch.float16, (1, 5), "gelu_tanh", ("bias", "transposed")),
    LinearCase("f32", 65, 1001, torch.float32, (1, 8), "gelu", ("bias",)),
    LinearCase("int8", 8193, 96, torch.float32, (3, 16), "relu"),
    LinearCase("int4", 130, 1100, torch.float32, (1, 20), "silu", ("up", "up_bias")),
]

_VOCABULARY, _HIDDEN_SIZE = 8201, 64
# The first token, the last, which ends a partial panel, and one that a later token ties with.
WINNERS = [[0, 8200, 77], [4095, 64, 77]]
_TWIN = 5000


def run_greedy_head(memory: str) -> tuple[list[int], list[list[int]]]:
    """Returns a draft from each request's last row, and the outcome of two drafts, of which
    request 1 has the second wrong. Each hidden state is the weights of one of WINNERS."""
    signs = torch.from_numpy(inputs.Random(0).below(2, _VOCABULARY, _HIDDEN_SIZE))
    weight = (2 * signs - 1).bfloat16().to(memory)
    weight[_TWIN] = weight[77]
    winners = torch.tensor(WINNERS, device=memory)
    hidden, drafts, ids = weight[winners], winners[:, :2].clone(), winners[:, 0].clone()
    drafts[1, 1] += 1

    head = sk.pack(weight, "bf16")
    shared = {"sampling": sk.Sampling(0), "seeds": ids, "positions": ids}
    drafted = sk.draft(hidden[:, -1], slot=0, head=head, **shared)
    return drafted.tolist(), sk.accept(hidden, drafts, head=head, **shared).tokens.tolist()
