"""Importing this registers the tensor ops as `torch.ops.spec_kernels.*`.

A call of a public function under `torch.compile` registers them too, and becomes one of them.
"""

from spec_kernels._support.extras import require_models

require_models(__name__, ["torch"])

from spec_kernels._custom_ops.registration import OPS  # noqa: E402

__all__ = ["OPS"]
