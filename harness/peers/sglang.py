"""SGLang's two tree verifiers: their Python and their kernels, with launchers between them that do
what `jit/csrc/speculative` does."""

import functools
import math
from ctypes import c_float, c_uint32
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from harness.peers import flashinfer
from harness.peers.cuda import Kernel
from harness.peers.modules import Package, unchanged
from harness.peers.releases import SGLANG

_FLAGS = ["-std=c++20", "-O3", "--expt-relaxed-constexpr"]
_TREE = {
    "predicts": torch.int32,
    "accept_index": torch.int32,
    "accept_token_num": torch.int32,
    "candidates": torch.int64,
    "retrive_index": torch.int64,
    "retrive_next_token": torch.int64,
    "retrive_next_sibling": torch.int64,
}
_LAWS = ("uniform_samples", "uniform_samples_for_final_sampling", "target_probs", "draft_probs")


def _header(name: str) -> Path:
    return SGLANG.fetch() / "sglang/kernels/jit/include/sgl_kernel/speculative" / name


@functools.cache
def _greedy_kernel() -> Kernel:
    instance = "sglang::speculative::VerifyTreeGreedy<int32_t, int64_t>"
    return Kernel(_header("eagle.cuh"), instance, _FLAGS)


@functools.cache
def _sampling_kernel(vector: int, deterministic: bool) -> Kernel:
    arguments = f"{flashinfer.ALGORITHMS}, {vector}, {int(deterministic)}, float, int32_t, int64_t"
    return Kernel(
        _header("sampling.cuh"),
        f"sglang::speculative_sampling::TreeSpeculativeSamplingTargetOnly<{arguments}>",
        _FLAGS + flashinfer.include_flags(),
        flashinfer.SHARED_BYTES,
        # Every thread stores the same value to this scratch, and reads it without a barrier.
        racy=["draft_probs"],
    )


def _launch(
    kernel: Kernel, threads: int, types: dict[str, Any], tensors: list[torch.Tensor], **rest: Any
) -> None:
    named = dict(zip(types, tensors, strict=True))
    for name, tensor in named.items():
        if tensor.dtype != types[name]:
            raise TypeError(f"{name} must be {types[name]}, not {tensor.dtype}")
    batch, nodes = named["candidates"].shape
    width = named["accept_index"].shape[1]
    sizes = {"batch": c_uint32(batch), "width": c_uint32(width), "nodes": c_uint32(nodes)}
    if batch:
        kernel.launch(batch, threads, **named, **sizes, **rest)


def _verify(*tensors: torch.Tensor) -> None:
    _launch(_greedy_kernel(), 1, _TREE | {"target_predict": torch.int64}, list(tensors))


def _sample(deterministic: bool, *arguments: Any) -> None:
    *tensors, threshold_single, threshold_acc = arguments
    vocabulary = tensors[-1].shape[-1]
    _launch(
        _sampling_kernel(math.gcd(4, vocabulary), deterministic),
        flashinfer.THREADS,
        _TREE | dict.fromkeys(_LAWS, torch.float32),
        tensors,
        vocabulary=c_uint32(vocabulary),
        threshold_single=c_float(threshold_single),
        threshold_acc=c_float(max(threshold_acc, 1e-9)),
    )


def _load_jit(name: str, *template: Any, **options: Any) -> SimpleNamespace:
    if name == "speculative_tree":
        return SimpleNamespace(verify_tree_greedy=_verify)
    _, deterministic = template
    return SimpleNamespace(sample=functools.partial(_sample, deterministic))


@functools.cache
def load() -> SimpleNamespace:
    """Returns `verify_tree_greedy` and `tree_speculative_sampling_target_only`, as attributes."""
    names = [f"sglang.kernels.ops.speculative.{name}" for name in ("tree", "sampling")]
    stand_ins = {"load_jit": _load_jit, "cache_once": unchanged, "debug_kernel_api": unchanged}
    tree, sampling = map(Package(SGLANG, names, stand_ins).load, names)
    return SimpleNamespace(
        verify_tree_greedy=tree.verify_tree_greedy,
        tree_speculative_sampling_target_only=sampling.tree_speculative_sampling_target_only,
    )
