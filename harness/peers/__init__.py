"""Runs the released code of FlashInfer, SGLang and vLLM on CPU tensors, to compare with ours.

Their CUDA kernels run in our simulator, and their Triton kernels in Triton's interpreter.
"""
