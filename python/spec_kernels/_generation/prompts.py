"""Reads and checks the prompts, and what comes one to a prompt."""

import inspect
import numbers
import secrets
from dataclasses import dataclass
from typing import Any

from spec_kernels._arrays import Tensor
from spec_kernels._models import position_limit, vocabulary_size
from spec_kernels._support.limits import MAX_INT32, check_integer
from spec_kernels._types.sampling import PENALTIES, Sampling

# 2^64 over the golden ratio, whose multiples lie as far apart as any can.
_ROW_STRIDE = 0x9E3779B97F4A7C15


@dataclass(frozen=True, eq=False)
class Prompts:
    ids: Tensor
    """[B, width]: what the output starts with, padding included."""
    tokens: list[list[int]]
    """The same without the padding."""
    encoder_inputs: dict[str, Any] | None = None
    sources: list[list[int]] | None = None
    """The encoder's tokens, if it reads text."""
    token_types: list[list[int]] | None = None
    """Those of `tokens`, if the caller gave any."""

    @property
    def padded_sources(self) -> Tensor:
        """What transformers' `encoder_` options read, which for a decoder alone is its prompt."""
        return (self.encoder_inputs or {}).get("input_ids", self.ids)

    @property
    def own_sources(self) -> list[list[int]]:
        return self.sources or self.tokens


def to_tensor(name: str, value: Any) -> Tensor:
    import torch

    try:
        return torch.as_tensor(value)
    except (KeyError, RuntimeError, TypeError, ValueError):
        raise TypeError(
            f"{name} must be a [B, length] array such as the tokenizer's .{name}, with rows of "
            f"one length, but it is a {type(value).__name__}"
        ) from None


def read_tokens(name: str, ids: Tensor, mask: Tensor, vocabulary: int) -> list[list[int]]:
    if ids.ndim != 2:
        raise ValueError(f"{name} must be [B, length], but it is {list(ids.shape)}")
    if ids.is_floating_point() and ids.numel():
        raise TypeError(f"{name} must hold integers, not {ids.dtype}")
    rows: list[list[int]] = ids.tolist()
    if mask is not None:
        if mask.shape != ids.shape:
            raise ValueError(f"attention_mask must be {list(ids.shape)}, not {list(mask.shape)}")
        pairs = zip(ids.cpu(), mask.cpu(), strict=True)
        rows = [row[keep.bool()].tolist() for row, keep in pairs]
    for index, row in enumerate(rows):
        if not row:
            raise ValueError(f"prompt {index} is empty")
        if min(row) < 0 or max(row) >= vocabulary:
            raise ValueError(f"prompt {index} has a token outside the model's vocabulary")
    return rows


def infer_mask(model: Any, config: Any, ids: Tensor) -> Tensor:
    """Returns the mask that transformers takes where it is given none, or None."""
    if ids.ndim != 2 or "attention_mask" not in inspect.signature(model.forward).parameters:
        return None
    mask = model._prepare_attention_mask_for_generation(ids.to(model.device), config, {})
    # A prompt cannot be all padding.
    return mask.where(mask.any(1, keepdim=True), 1)


def read_prompts(model: Any, ids: Tensor, mask: Tensor, types: Tensor) -> Prompts:
    tokens = read_tokens("input_ids", ids, mask, vocabulary_size(model))
    if types is None:
        return Prompts(ids, tokens)
    if "token_type_ids" not in inspect.signature(model.forward).parameters:
        raise ValueError(f"a {type(model).__name__} takes no token_type_ids")
    if types.shape != ids.shape:
        raise ValueError(f"token_type_ids must be {list(ids.shape)}, not {list(types.shape)}")
    own_types = read_tokens("token_type_ids", types, mask, vocabulary_size(model))
    return Prompts(ids, tokens, token_types=own_types)


def check_room(model: Any, prompts: Prompts, max_new_tokens: int) -> None:
    limit = position_limit(model)
    for index, prompt in enumerate(prompts.tokens):
        # The last new token is never fed back.
        end = len(prompt) + max_new_tokens - 1
        if end > limit:
            raise ValueError(
                f"prompt {index} has {len(prompt)} tokens, so {max_new_tokens} more would pass "
                f"the model's limit of {limit:.0f} positions, from its config"
            )


def one_per_row(name: str, values: Any, batch: int) -> list[Any]:
    rows = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(rows, list | tuple | range):
        raise TypeError(f"{name} must be a number or one per prompt, not {values!r}")
    if len(rows) != batch:
        raise ValueError(f"{name} has {len(rows)} values for {batch} prompts")
    return list(rows)


def read_seeds(seed: Any, batch: int) -> list[int]:
    if seed is None:
        seeds = [secrets.randbits(64) for _ in range(batch)]
    elif isinstance(seed, numbers.Number):
        first = check_integer("seed", seed, -(2**63))
        seeds = [first + row * _ROW_STRIDE for row in range(batch)]
    else:
        seeds = [check_integer("seed", s, -(2**63)) for s in one_per_row("seed", seed, batch)]
    return [own % 2**64 for own in seeds]


def split_sampling(sampling: Sampling, batch: int) -> list[tuple[float, ...]]:
    """Returns the fields of each request's `spec_sampling`."""
    columns = []
    for name in (*PENALTIES, "temperature", "top_k", "top_p", "min_p", "top_a"):
        value = getattr(sampling, name)
        is_shared = isinstance(value, int | float)
        values = [value] * batch if is_shared else one_per_row(name, value, batch)
        if any(isinstance(own, list) for own in values):
            raise ValueError(f"{name} must be a number or one per prompt, not {value!r}")
        # Any k past the vocabulary does the same, and any under 0 fails its request.
        columns.append([max(-1, min(k, MAX_INT32)) for k in values] if name == "top_k" else values)
    return list(zip(*columns, strict=True))
