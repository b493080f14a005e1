"""Random layers, and what they should give, in float64."""

import torch

FORMATS = ["f32", "f16", "bf16", "int8", "int4"]
FLOATS = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
# A weight changes by less than this share of the largest in its group.
WEIGHT_ERRORS = {"int8": 1 / 253, "int4": 1 / 14.8}
# Both end in a partial panel or group. Tests share this shape, so that they share kernels.
OUT, IN = 130, 100


def draw(*shape, seed=0, dtype=torch.float32):
    generator = torch.Generator().manual_seed(hash((seed, *shape)) % 2**32)
    return torch.randn(shape, generator=generator).to(dtype)


def group_peaks(rows):
    """Returns, for each element, the largest magnitude among its 32."""
    peaks = [group.abs().amax(-1, keepdim=True).expand_as(group) for group in rows.split(32, -1)]
    return torch.cat(peaks, -1)


def product(x, packed):
    x = x.float()
    if packed.format in WEIGHT_ERRORS:
        peaks = group_peaks(x)
        x = (x * (torch.tensor(127.0) / peaks)).round().double() * (peaks / 127)
    return x.double() @ packed.unpack().double().T


def assert_close(y, expected):
    """Allows one rounding to y's type, and the error of sums in float32."""
    slack = 2e-6 * expected.abs().max().item()
    torch.testing.assert_close(y.double(), expected, rtol=torch.finfo(y.dtype).eps, atol=slack)
