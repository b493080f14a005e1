"""`vllm.v1.worker.gpu.spec_decode.rejection_sampler_utils.rejection_sample`, as of vLLM 0.36.0."""

from typing import Any

from spec_kernels._arrays import Tensor
from spec_kernels._ir import EntryPoint, Form, Values, writes
from spec_kernels._jit.variants import variant_depth
from spec_kernels._support.limits import MAX_DRAFTS, check_integer
from spec_kernels.engines._call import read_framework, refuse_lossy_options, run


def rejection_sample(
    target_logits: Tensor,
    draft_logits_cache: Any,
    draft_sampled: Tensor,
    cu_num_logits: Tensor,
    pos: Tensor,
    idx_mapping: Tensor,
    expanded_idx_mapping: Tensor,
    expanded_local_pos: Tensor,
    temperature: Tensor,
    seed: Tensor,
    num_speculative_steps: int,
    synthetic_conditional_rates: Tensor | None = None,
    use_fp64: bool = False,
    use_block_verification: bool = False,
    contexts: Tensor | None = None,
    watermarking: Tensor | None = None,
    watermarking_skip_mask: Tensor | None = None,
    watermark_key: int | None = None,
    fly_window_size: int = 0,
    fly_entropy_threshold: float = 0.3,
    fly_entropy_top_k: int = 3,
    skip_masked_vocab_blocks: bool = False,
    draft_temperature: Tensor | None = None,
    *,
    device: str | None = None,
    status: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Verifies packed chains, and returns (int64 tokens [B, steps + 1], int32 counts [B]).

    Args:
        target_logits: [T, V], processed already. A request's rows start at `cu_num_logits` [B+1].
        draft_logits_cache: None for chosen drafts. Otherwise `.values` [R, steps, at most V] holds
            the drafter's logits before its temperature, and `.row_mapping` is None or gives each
            slot's place among the R.
        draft_sampled, pos: [T], the token and the position of each row.
        idx_mapping: [B], each request's slot in `temperature`, `draft_temperature` and `seed`.
        use_block_verification: Accepts more of the sampled drafts, with the same distribution.

    Synthetic rates, FLy and watermarking raise NotImplementedError. The other arguments only help
    vLLM's own kernels, and have no effect.
    """
    refuse_lossy_options(
        synthetic_conditional_rates=synthetic_conditional_rates is not None,
        watermarking=any(part is not None for part in (contexts, watermarking, watermark_key)),
        fly_window_size=fly_window_size > 0,
    )
    framework = read_framework("target_logits", target_logits)
    steps = check_integer("num_speculative_steps", num_speculative_steps, 0, MAX_DRAFTS)
    batch = len(cu_num_logits) - 1
    arguments = {
        "target_logits": target_logits,
        "draft_sampled": draft_sampled,
        "cu_num_logits": cu_num_logits,
        "pos": pos,
        "idx_mapping": idx_mapping,
        "temperature": temperature,
        "seed": seed,
        "num_speculative_steps": steps,
    }
    if draft_logits_cache is not None:
        arguments["draft_logits"] = draft_logits_cache.values
        arguments["row_mapping"] = draft_logits_cache.row_mapping
        arguments["draft_temperature"] = draft_temperature
    outputs = {
        "sampled": framework.empty((batch, steps + 1), "int64"),
        "num_sampled": framework.empty((batch,)),
    }
    form = Form(attributes=(("block", bool(use_block_verification)),))
    sampled, counts = run(
        "vllm", framework, arguments, outputs, batch, device, status, variant_depth(steps), form
    )
    return sampled, counts


@writes("vllm")
def _write(entry: EntryPoint) -> Values:
    (columns,) = entry["target_logits"].sizes
    if "draft_logits" in entry and (own := entry["draft_logits"].sizes[0]) > columns:
        raise ValueError(f"the draft's vocabulary of {own} is more than the target's {columns}")
    return entry.add("vllm", dict(entry.form.attributes))
