"""Reads timings and probabilities."""

import numpy as np

from spec_kernels._arrays import NUMPY, Framework, Operand, as_float32, is_torch_tensor


def adopt_numbers(framework: Framework, name: str, value: object) -> Operand:
    """Takes numbers as they are usually computed: in f64, or as integers."""
    if isinstance(value, list | tuple | np.ndarray):
        value = NUMPY.adopt(name, value)
    if isinstance(value, np.ndarray) or is_torch_tensor(value):
        value = as_float32(value)
    return framework.adopt_rows(name, value)
