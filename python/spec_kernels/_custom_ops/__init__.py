"""Makes an op's function a custom op of torch too. Importing this does not import torch."""

from spec_kernels._custom_ops.op import Op, Result, floats, ints, like_lengths, with_status
from spec_kernels._custom_ops.tracing import custom_op, is_traced

__all__ = [
    "Op",
    "Result",
    "custom_op",
    "floats",
    "ints",
    "is_traced",
    "like_lengths",
    "with_status",
]
