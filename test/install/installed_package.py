"""Run in a fresh environment with no torch. Compiles and runs kernels, as a user would."""

import sys
from importlib.util import find_spec

import numpy as np

import spec_kernels as sk

assert sk.__file__.startswith(sys.prefix)
assert find_spec("torch") is None

logits = np.zeros((1, 4, 300), np.float32)
logits[0, range(4), range(100, 104)] = 32
noise = {"sampling": sk.Sampling(0.8, top_p=0.9), "seeds": [0], "positions": [0]}
for device in "cpu", "sim", "reference":
    result = sk.accept(logits, np.int32([[100, 101, 7]]), **noise, device=device)
    assert result.tokens.tolist() == [[100, 101, 102, -1]]
assert sk.simulator_counts()["launches"] > 0

# Small integers make every product and sum exact.
random = np.random.default_rng(0)
weight, x = (np.float32(random.integers(-4, 5, shape)) for shape in [(32, 64), (2, 64)])
assert (sk.linear(x, sk.pack(weight)) == x @ weight.T).all()

complaint = ""
try:
    import spec_kernels.torch_ops  # noqa: F401
except ImportError as error:
    complaint = str(error)
assert "spec-kernels[models]" in complaint
