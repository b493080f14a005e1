"""A linear layer by our kernel and by cuBLAS, each on enough copies of its weights to miss L2."""

import math

import torch

import spec_kernels as sk

# Outputs, inputs and our format.
TIMED_LAYERS = [
    (8192, 2048, "bf16"),
    (5120, 17408, "bf16"),
    (17408, 5120, "bf16"),
    (17408, 5120, "int8"),
    (17408, 5120, "int4"),
]
TIMED_ROWS = (1, 5, 16)
# Bounds on the relative difference from bf16 weights.
_ERRORS = {"bf16": 0.01, "int8": 0.02, "int4": 0.15}


class Stack:
    def __init__(
        self, outputs: int, inputs: int, format: str, memory: str, ring_bytes: int
    ) -> None:
        self.format = format
        weight = torch.randn(outputs, inputs, dtype=torch.bfloat16, device=memory)
        self.weights, self.packed = [weight], [sk.pack(weight, format)]
        for _ in range(1, math.ceil(ring_bytes / weight.nbytes)):
            self.weights.append(weight.clone())
        for _ in range(1, math.ceil(ring_bytes / self.packed[0].nbytes)):
            self.packed.append(sk.pack(weight, format))

    def make_inputs(self, rows: int) -> torch.Tensor:
        return self.weights[0].new_empty(rows, self.weights[0].shape[1]).normal_()

    def ours(self, x: torch.Tensor) -> list[torch.Tensor]:
        return [sk.linear(x, packed) for packed in self.packed]

    def cublas(self, x: torch.Tensor) -> list[torch.Tensor]:
        """Its weights are bf16, whatever ours are."""
        return [torch.nn.functional.linear(x, weight) for weight in self.weights]

    def assert_agree(self, x: torch.Tensor) -> None:
        first, *others = (y.float() for y in self.cublas(x) + self.ours(x))
        error = float(torch.stack([(y - first).norm() for y in others]).max() / first.norm())
        assert error < _ERRORS[self.format], f"a relative difference of {error:.2g}"
