"""`flashinfer.sampling.chain_speculative_sampling`, as of FlashInfer 0.7.8.

Unlike the original, it adds to an int64 counter too, and it raises if a CUDA graph is captured
without `seed` and `offset`, since the replays would repeat their noise. A token whose probability
is NaN fails as a draft and is never drawn, and a row with no other token gives token 0.
"""

import sys
import threading
from typing import Any

import numpy as np

from spec_kernels._arrays import Tensor, is_torch_tensor
from spec_kernels._support.limits import MAX_DRAFTS, check_integer
from spec_kernels.engines._call import read_framework, run

_generator_lock = threading.Lock()


def chain_speculative_sampling(
    draft_probs: Tensor,
    draft_token_ids: Tensor,
    target_probs: Tensor,
    maybe_output_accepted_token_num: Tensor | None = None,
    maybe_output_emitted_draft_token_num: Tensor | None = None,
    deterministic: bool = True,
    generator: Any = None,
    seed: int | Tensor = None,
    offset: int | Tensor = None,
    *,
    device: str | None = None,
    status: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Verifies chains by rejection, and returns (tokens [B, K+1], accepted [B], emitted [B]).

    A row of tokens holds `emitted` drafts, one more token, and then -1. `accepted` also counts the
    later drafts that pass their own test. Both are added to the counters that are given.

    Args:
        draft_probs, target_probs: [B, K, V] and [B, K+1, V], each row of which sums to 1.
        draft_token_ids: [B, K].
        deterministic: Has no effect, since the result always is.
        seed, offset: Two numbers, or two tensors of length 1 or B, as a CUDA graph needs. Without
            them both come from `generator`, or from the device's default one.
    """
    framework = read_framework("draft_probs", draft_probs)
    if draft_probs.ndim != 3:
        raise ValueError(f"'draft_probs' must be [B, K, V], but it is {list(draft_probs.shape)}")
    batch, depth, _ = draft_probs.shape
    check_integer("the number of draft tokens", depth, 0, MAX_DRAFTS)
    if seed is None or offset is None:
        seed, offset = _reserve_noise(generator, draft_probs.device, batch * (depth + 2))
    if is_torch_tensor(seed) != is_torch_tensor(offset):
        raise ValueError("seed and offset must both be tensors, or both be numbers")

    totals = maybe_output_accepted_token_num, maybe_output_emitted_draft_token_num
    arguments = {
        "draft_probs": draft_probs,
        "draft_token_ids": draft_token_ids,
        "target_probs": target_probs,
        "seed": _read_key("seed", seed, batch),
        "offset": _read_key("offset", offset, batch),
        "accepted_total": totals[0],
        "emitted_total": totals[1],
    }
    shapes = {"tokens": (batch, depth + 1), "accepted": (batch,), "emitted": (batch,)}
    outputs = {name: framework.empty(shape) for name, shape in shapes.items()}
    tokens, *counts = run("flashinfer_chain", framework, arguments, outputs, batch, device, status)
    accepted, emitted = (
        own if total is None else total for own, total in zip(counts, totals, strict=True)
    )
    return tokens, accepted, emitted


def _reserve_noise(generator: Any, device: Any, count: int) -> tuple[int, int]:
    """Returns a seed and an offset, and moves a GPU's generator on as far as FlashInfer would."""
    torch = sys.modules["torch"]
    if device.type == "cuda" and torch.cuda.is_current_stream_capturing():
        raise ValueError("every replay of this graph would repeat its noise: pass seed and offset")
    if generator is None:
        on_gpu = device.type == "cuda"
        generator = (
            torch.cuda.default_generators[device.index] if on_gpu else torch.default_generator
        )
    if isinstance(generator, torch.Generator) and generator.device.type == "cpu":
        # This kind has no offset.
        return int(torch.empty((), dtype=torch.int64).random_(generator=generator)), 0
    with _generator_lock:
        offset = generator.get_offset()
        generator.set_offset(offset + (count + 3) // 4 * 4)
    return generator.initial_seed(), offset


def _read_key(name: str, value: Any, batch: int) -> Tensor:
    if not is_torch_tensor(value):
        return np.array(check_integer(name, value, -(2**63), 2**64 - 1) % 2**64, np.uint64).view(
            np.int64
        )
    torch = sys.modules["torch"]
    if value.dtype not in (torch.int64, torch.uint64) or value.shape not in ((1,), (batch,)):
        raise ValueError(
            f"a {name} tensor must be int64 or uint64, and [1] or [{batch}], "
            f"but it is {value.dtype} and {list(value.shape)}"
        )
    return value.view(torch.int64).expand(batch)
