"""Drop-in replacements for the functions with which inference engines verify drafts.

Each has its original's signature, output conventions and sampling law, on torch tensors. Two more
keywords are ours: `device`, as for `sk.accept`, and `status`, a [B] tensor that gets each request's
`sk.Status`.
"""

from spec_kernels.engines import flashinfer, sglang, vllm, vllm_v1

__all__ = ["flashinfer", "sglang", "vllm", "vllm_v1"]
