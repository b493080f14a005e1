"""Importing this registers the tensor ops as `torch.ops.spec_kernels.*`.

A call of a public function under `torch.compile` imports it, and becomes one of them.
"""

from spec_kernels._support.extras import require_models

require_models(__name__, ["torch"])

import torch  # noqa: E402

from spec_kernels.torch_ops._descriptions import OPS  # noqa: E402

__all__ = ["OPS"]

_LIBRARY = torch.library.Library("spec_kernels", "DEF")
for _op in OPS.values():
    _op.register(_LIBRARY)
