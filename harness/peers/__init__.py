"""Runs the released code of FlashInfer, SGLang and vLLM on CPU tensors, to compare with ours.

Their CUDA kernels run in our simulator, and their Triton kernels in Triton's interpreter.
Their code is unchanged, except that Python replaces the C++ launchers, and that imports from the
rest of an engine are stubs which raise if they are called.

No cache is modelled. The counts of Triton kernels and torch ops are lower bounds, since an element
that several warps load counts once.
"""
