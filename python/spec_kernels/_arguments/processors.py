"""Reads the arguments of the logit processors, which the draft ops and `accept` share."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np

from spec_kernels._arrays import ArrayLike, Framework, as_float32, is_torch_tensor, view_on_host
from spec_kernels._packed import PackedWeight
from spec_kernels._support.limits import check_integer
from spec_kernels._types.sampling import PENALTIES, Sampling


class Processors(TypedDict, total=False):
    """The optional arguments of a draft op, which `draft` describes."""

    history: ArrayLike | None
    prompt_lens: ArrayLike | None
    allowed: ArrayLike | None
    logit_bias: ArrayLike | Mapping[int, float] | None
    vocab_size: int | None
    d2t: ArrayLike | None
    head: PackedWeight | None
    head_bias: ArrayLike | None


def has_penalties(sampling: Sampling) -> bool:
    return not sampling.active.keys().isdisjoint(PENALTIES)


def add_options(
    inputs: dict[str, object],
    framework: Framework,
    sampling: Sampling,
    history: ArrayLike | None,
    prompt_lens: ArrayLike | None,
) -> None:
    """Adds the options that do anything. The penalties need a `history`, and it needs them."""
    if history is None and prompt_lens is not None:
        raise ValueError("prompt_lens needs a history")
    for name, value in sampling.active.items():
        if history is not None or name not in PENALTIES:
            inputs[name] = value if type(value) in (int, float) else framework.adopt(name, value)
    if history is not None and has_penalties(sampling):
        inputs["history"] = framework.adopt("history", history)
        if prompt_lens is not None:
            inputs["prompt_lens"] = framework.adopt("prompt_lens", prompt_lens)


def read_mask(allowed: ArrayLike) -> ArrayLike:
    """Words may be unsigned, since their top bit is a token like any other."""
    if str(getattr(allowed, "dtype", "")).endswith("bool"):
        raise TypeError(
            "'allowed' must be a bitmask of int32 words, as xgrammar fills them, not booleans: "
            "bit t % 32 of word t // 32 allows token t"
        )
    if isinstance(allowed, list | tuple):
        return np.asarray(allowed, np.int64).astype(np.int32)
    if isinstance(allowed, np.ndarray) and allowed.dtype == np.uint32:
        return allowed.view(np.int32)
    return allowed


def read_bias(logit_bias: Any, columns: int) -> Any:
    if isinstance(logit_bias, Mapping):
        dense = np.zeros(columns, np.float32)
        for token, bias in logit_bias.items():
            if not bias < np.inf:
                raise ValueError(f"logit_bias[{token}] must be finite or -inf, not {bias}")
            dense[check_integer("a token in logit_bias", token, 0, columns - 1)] = bias
        return dense
    if isinstance(logit_bias, list | tuple):
        if logit_bias and all(isinstance(own, Mapping) for own in logit_bias):
            return np.stack([read_bias(own, columns) for own in logit_bias])
        logit_bias = np.asarray(logit_bias, np.float64)
    is_known = isinstance(logit_bias, np.ndarray) or is_torch_tensor(logit_bias)
    is_double = is_known and str(logit_bias.dtype).endswith("float64")
    return as_float32(logit_bias) if is_double else logit_bias


def check_map(d2t: ArrayLike, vocab_size: int) -> None:
    """Refuses a wrong map on the host. The kernels check one that is on a GPU."""
    offsets = view_on_host(d2t)
    if offsets is None or offsets.ndim != 1 or offsets.dtype.kind != "i" or not offsets.size:
        return
    ids = offsets + np.arange(len(offsets))
    if ids.min() < 0 or ids.max() >= vocab_size:
        column = np.argmax((ids < 0) | (ids >= vocab_size))
        raise ValueError(
            f"d2t maps column {column} to id {ids[column]}, outside a vocabulary of {vocab_size}"
        )
    # EAGLE-3's maps ascend, which spares them the sort.
    if (ids[1:] <= ids[:-1]).any():
        ids.sort()
        if (repeated := ids[1:][ids[1:] == ids[:-1]]).size:
            raise ValueError(f"d2t maps two columns to id {repeated[0]}")
