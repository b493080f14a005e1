"""Drop-in replacements for the functions with which inference engines verify drafts.

Each has its original's signature, output conventions and sampling law, on torch tensors. Two more
keywords are ours: `device`, as for `sk.accept`, and `status`, a [B] tensor that gets each request's
`sk.Status`.

They also run on the CPU, and take f16 and bf16, either width of ids, and any strides between rows.
Probabilities are taken as they are: nothing checks that they sum to 1. An engine feeds tokens back
unchecked, so a bad request still gets a token that exists. A bonus token passes through as it is.
"""

from spec_kernels.engines import flashinfer, sglang, vllm, vllm_v1

__all__ = ["flashinfer", "sglang", "vllm", "vllm_v1"]
