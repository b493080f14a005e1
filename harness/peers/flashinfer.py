"""FlashInfer's `chain_speculative_sampling`: its Python and its kernel, with a launcher between
them that does what `csrc/sampling.cu` does."""

import functools
import math
from ctypes import c_uint32, c_uint64
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch

from harness.peers.cuda import Kernel
from harness.peers.modules import Package, no_decorator, unchanged
from harness.peers.releases import FLASHINFER

_FLAGS = ["-std=c++17", "-O3", "-DNDEBUG", "-use_fast_math", "--expt-relaxed-constexpr"]
THREADS = 1024
ALGORITHMS = f"{THREADS}, flashinfer::sampling::SCAN_ALGO, flashinfer::sampling::REDUCE_ALGO"
SHARED_BYTES = f"sizeof(flashinfer::sampling::SamplingTempStorage<{ALGORITHMS}>)"


@dataclass
class PhiloxGenerator:
    """The state of a CUDA `torch.Generator`. A CPU one has no offset."""

    seed: int = 0
    offset: int = 0

    def initial_seed(self) -> int:
        return self.seed

    def get_offset(self) -> int:
        return self.offset

    def set_offset(self, offset: int) -> None:
        self.offset = offset


def _data() -> Path:
    return FLASHINFER.fetch() / "flashinfer" / "data"


def include_flags() -> list[str]:
    folders = ("include", "cccl/cub", "cccl/libcudacxx/include", "cccl/thrust")
    return [f"-I{_data() / folder}" for folder in folders]


@functools.cache
def _kernel(vector: int, deterministic: bool) -> Kernel:
    arguments = f"{ALGORITHMS}, {vector}, {int(deterministic)}, float, int"
    return Kernel(
        _data() / "include" / "flashinfer" / "sampling.cuh",
        f"flashinfer::sampling::ChainSpeculativeSampling<{arguments}>",
        _FLAGS + include_flags(),
        SHARED_BYTES,
    )


def _launch(
    draft_probs: torch.Tensor,
    draft_token_ids: torch.Tensor,
    target_probs: torch.Tensor,
    tokens: torch.Tensor,
    accepted: torch.Tensor,
    emitted: torch.Tensor,
    deterministic: bool,
    seeds: torch.Tensor | None,
    seed: int,
    offsets: torch.Tensor | None,
    offset: int,
) -> None:
    batch, depth, vocabulary = draft_probs.shape
    _kernel(math.gcd(4, vocabulary), deterministic).launch(
        batch,
        THREADS,
        draft_probs=draft_probs,
        draft_token_ids=draft_token_ids,
        target_probs=target_probs,
        tokens=tokens,
        accepted=accepted,
        emitted=emitted,
        depth=c_uint32(depth),
        vocabulary=c_uint32(vocabulary),
        seeds=seeds,
        seed=c_uint64(seed),
        offsets=offsets,
        offset=c_uint64(offset),
        seed_stride=c_uint32(seeds is not None and len(seeds) > 1),
        offset_stride=c_uint32(offsets is not None and len(offsets) > 1),
    )


def _no_capture() -> bool:
    return False


@functools.cache
def load() -> Any:
    """Returns `chain_speculative_sampling`."""
    compiled = SimpleNamespace(chain_speculative_sampling=_launch)
    default_generator = PhiloxGenerator()
    stand_ins = {
        "gen_sampling_module": lambda: SimpleNamespace(build_and_load=lambda: compiled),
        "get_default_generators": lambda device: default_generator,
        "flashinfer_api": lambda function=None, trace=None: function or unchanged,
        "backend_requirement": no_decorator,
        "supported_compute_capability": no_decorator,
        "register_custom_op": no_decorator,
        "register_fake_op": no_decorator,
    }
    name = "flashinfer.sampling"
    function = Package(FLASHINFER, [name], stand_ins).load(name).chain_speculative_sampling
    # A build of torch without CUDA raises, where it should say no.
    return mock.patch.object(torch.cuda, "is_current_stream_capturing", _no_capture)(function)
