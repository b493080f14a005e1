"""`vllm.v1.sample.rejection_sampler.rejection_sample`, as of vLLM 0.33.0, the last to have it."""

import sys
from typing import Any

from spec_kernels._arrays import Tensor
from spec_kernels._jit.variants import variant_depth
from spec_kernels._support.limits import MAX_DRAFTS, check_integer
from spec_kernels.engines._call import read_framework, refuse_lossy_options, run


def rejection_sample(
    draft_token_ids: Tensor,
    num_draft_tokens: list[int],
    max_spec_len: int,
    cu_num_draft_tokens: Tensor,
    draft_probs: Tensor,
    target_logits: Tensor,
    bonus_token_ids: Tensor,
    sampling_metadata: Any,
    synthetic_mode: bool = False,
    synthetic_conditional_rates: Tensor | None = None,
    use_fp64_gumbel: bool = False,
    fly_window_size: int | None = None,
    fly_entropy_threshold: float | None = None,
    fly_entropy_top_k: int = 3,
    *,
    device: str | None = None,
    status: Tensor | None = None,
) -> Tensor:
    """Verifies packed chains, and returns int32 tokens [B, max_spec_len + 1], padded with -1.

    Args:
        draft_token_ids: [T]. Request b has `num_draft_tokens[b]`, up to `cu_num_draft_tokens[b]`.
        draft_probs: [T, V], or None for chosen drafts.
        target_logits: [T, V], processed already.
        bonus_token_ids: [B, 1], emitted after a request's drafts if they all pass.
        sampling_metadata: Has `all_greedy`, `temperature` [B], of which only 0 matters, and
            `generators`, a dict of those that some requests have of their own.

    Synthetic rates and FLy raise NotImplementedError. `use_fp64_gumbel` has no effect.
    """
    refuse_lossy_options(synthetic_mode=synthetic_mode, fly_window_size=fly_window_size is not None)
    framework = read_framework("target_logits", target_logits)
    depth = check_integer("max_spec_len", max_spec_len, 0, MAX_DRAFTS)
    batch = len(num_draft_tokens)
    arguments = {
        "draft_token_ids": draft_token_ids,
        "max_spec_len": depth,
        "cu_num_draft_tokens": cu_num_draft_tokens,
        "target_logits": target_logits,
        "bonus_token_ids": bonus_token_ids.reshape(-1),
    }
    if not sampling_metadata.all_greedy:
        arguments["draft_probs"] = draft_probs
        arguments["temperature"] = sampling_metadata.temperature
        arguments["seeds"] = _draw_seeds(
            num_draft_tokens, sampling_metadata.generators, target_logits.device
        )
    outputs = {"tokens": framework.empty((batch, depth + 1))}
    (tokens,) = run(
        "vllm_v1", framework, arguments, outputs, batch, device, status, variant_depth(depth)
    )
    return tokens


def _draw_seeds(num_draft_tokens: list[int], generators: dict[int, Any], device: Any) -> Tensor:
    torch = sys.modules["torch"]
    seeds = torch.empty(len(num_draft_tokens), dtype=torch.int64, device=device).random_()
    for request, generator in generators.items():
        # As in vLLM, a request without drafts leaves its generator alone.
        if num_draft_tokens[request] > 0:
            seeds[request].random_(generator=generator)
    return seeds
