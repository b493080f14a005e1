"""vLLM's two functions named `rejection_sample`, with their Python and their Triton kernels."""

import functools
import logging
from types import SimpleNamespace
from typing import Any

import torch

from harness.peers.interpreter import STAND_INS
from harness.peers.modules import Package
from harness.peers.releases import VLLM, VLLM_V1


@functools.cache
def _package() -> Package:
    names = ("spec_decode.rejection_sampler_utils", "spec_decode.draft_logits", "sample.gumbel")
    return Package(VLLM, [f"vllm.v1.worker.gpu.{name}" for name in names], STAND_INS)


def load() -> Any:
    """Returns today's `rejection_sample`, which takes logits."""
    name = "vllm.v1.worker.gpu.spec_decode.rejection_sampler_utils"
    return _package().load(name).rejection_sample


def load_apply_temperature() -> Any:
    return _package().load("vllm.v1.worker.gpu.sample.gumbel").apply_temperature


def draft_logits_cache(values: torch.Tensor, row_mapping: torch.Tensor | None = None) -> Any:
    """Returns vLLM's `DraftLogitsCache` around `values`, of shape [slots, K, V]."""
    module = _package().load("vllm.v1.worker.gpu.spec_decode.draft_logits")
    cache = module.DraftLogitsCache(0, 0, 0, dtype=values.dtype, fill=0, device="cpu")
    cache.values, cache.row_mapping = values, row_mapping
    return cache


@functools.cache
def load_v1() -> Any:
    """Returns the first model runner's `rejection_sample`, which takes draft probabilities."""
    name = "vllm.v1.sample.rejection_sampler"
    warmup = "vllm.model_executor.warmup.jit_warmup"
    stand_ins = STAND_INS | {"init_logger": logging.getLogger}
    package = Package(VLLM_V1, [name, warmup, f"{warmup}_triton_helper"], stand_ins)
    return package.load(name).rejection_sample


def sampling_metadata(temperature: torch.Tensor, generators: dict[int, torch.Generator]) -> Any:
    """Returns the fields of the first runner's `SamplingMetadata` that its function reads."""
    all_greedy = bool((temperature == 0).all())
    return SimpleNamespace(
        temperature=None if all_greedy else temperature,
        all_greedy=all_greedy,
        all_random=bool((temperature != 0).all()),
        generators=generators,
    )
