"""Sampling parameters."""

import dataclasses
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from spec_kernels._arrays import Array, ArrayLike, as_float32, is_torch_tensor
from spec_kernels._support.limits import MAX_INT32, check_integer

_LARGEST = float(np.finfo(np.float32).max)
_SMALLEST = float(np.finfo(np.float32).tiny)


class _Range(NamedTuple):
    lowest: float
    highest: float
    neutral: float
    in_words: str


OPTIONS = {
    "temperature": _Range(0, _LARGEST, 1, "finite and 0 or more"),
    "top_k": _Range(0, MAX_INT32, 0, "0 or more"),
    "top_p": _Range(_SMALLEST, 1, 1, "above 0 and at most 1"),
    "min_p": _Range(0, 1, 0, "from 0 to 1"),
    "top_a": _Range(0, 1, 0, "from 0 to 1"),
    "repetition_penalty": _Range(_SMALLEST, _LARGEST, 1, "finite and above 0"),
    "frequency_penalty": _Range(-_LARGEST, _LARGEST, 0, "finite"),
    "presence_penalty": _Range(-_LARGEST, _LARGEST, 0, "finite"),
}
PENALTIES = ("repetition_penalty", "frequency_penalty", "presence_penalty")

_TRANSFORMERS_FILTERS = ("top_k", "top_p", "min_p", "top_a")
_VLLM_FILTERS = ("min_p", "top_k", "top_p", "top_a")
ORDERS = {
    "transformers": ("logit_bias", *PENALTIES, "allowed", "temperature", *_TRANSFORMERS_FILTERS),
    "vllm": ("allowed", "logit_bias", *PENALTIES, "temperature", *_VLLM_FILTERS),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Sampling:
    """How to turn logits into a distribution. Each option is a number, or one per request.

    A wrong number raises here, and a wrong value in an array fails its request. An option that is
    a number at its default is left out of the kernel.
    """

    temperature: float | ArrayLike = 1.0
    """0 is greedy, and the lowest id wins a tie."""
    top_k: int | ArrayLike = 0
    """Keeps the k largest logits and all that tie with the last."""
    top_p: float | ArrayLike = 1.0
    """Keeps a token if the likelier ones have less than this probability."""
    min_p: float | ArrayLike = 0.0
    """Keeps the tokens that are at least this many times as likely as the best."""
    repetition_penalty: float | ArrayLike = 1.0
    """Divides the positive logits of tokens in the prompt or output, and multiplies the others."""
    presence_penalty: float | ArrayLike = 0.0
    """Subtracted once from each token in the output."""
    frequency_penalty: float | ArrayLike = 0.0
    """Subtracted for each time that a token is in the output."""
    top_a: float | ArrayLike = 0.0
    """Keeps the tokens whose probability is at least this times the square of the best."""
    order: str | Sequence[str] = "transformers"
    """The order of the stages: "transformers", "vllm", or names of options, "logit_bias" and
    "allowed". Stages that are not named keep their places in transformers' order."""

    stages: tuple[str, ...] = dataclasses.field(init=False, repr=False)
    """All of the stages, in order."""
    active: dict[str, Any] = dataclasses.field(init=False, repr=False)
    """The options that are arrays, or numbers that are not neutral."""

    def __post_init__(self) -> None:
        active = {}
        for name, allowed in OPTIONS.items():
            value = _read_option(name, getattr(self, name))
            object.__setattr__(self, name, value)
            if not isinstance(value, (int, float)) or value != allowed.neutral:
                active[name] = value
        object.__setattr__(self, "active", active)
        object.__setattr__(self, "stages", _read_order(self.order))


def check_sampling(sampling: object) -> None:
    if not isinstance(sampling, Sampling):
        raise TypeError(f"sampling must be a spec_kernels.Sampling, not {sampling!r}")


def map_arrays(sampling: Sampling, change: Callable[[str, Array], Any]) -> Sampling:
    """Returns `sampling` with `change(name, array)` for each option that is given per request."""
    check_sampling(sampling)
    arrays = {n: v for n, v in sampling.active.items() if not isinstance(v, (int, float))}
    changed = {name: change(name, array) for name, array in arrays.items()}
    return dataclasses.replace(sampling, **changed) if changed else sampling


def _read_option(name: str, value: Any) -> Any:
    """Returns a checked number, or an array whose values the kernels will check."""
    if isinstance(value, Real):
        return _read_number(name, value)
    if not hasattr(value, "__dlpack__") or isinstance(value, np.ndarray):
        given, value = value, np.asarray(value)
        if value.dtype.kind not in "fiu":
            raise TypeError(f"{name} must be a number or one per request, not {given!r}")
    elif not is_torch_tensor(value):
        return value
    if not value.ndim:
        return _read_number(name, value.item())
    return _as_integers(name, value) if name == "top_k" else as_float32(value)


def _read_number(name: str, value: Any) -> float:
    if name == "top_k":
        # Any k past the vocabulary does the same.
        return min(check_integer(name, value, 0), MAX_INT32)
    if not OPTIONS[name].lowest <= float(value) <= OPTIONS[name].highest:
        raise ValueError(f"{name} must be {OPTIONS[name].in_words}, not {value}")
    return float(value)


def _as_integers(name: str, array: Any) -> Any:
    is_torch = is_torch_tensor(array)
    if (array.is_floating_point() if is_torch else array.dtype.kind == "f") and len(array):
        raise TypeError(f"{name} must hold integers, not {array.dtype}")
    if str(array.dtype).removeprefix("torch.") in ("int32", "int64"):
        return array
    return array.long() if is_torch else array.astype(np.int64)


def _read_order(order: str | Sequence[str]) -> tuple[str, ...]:
    if isinstance(order, str):
        if order not in ORDERS:
            raise ValueError(f"order must be one of {list(ORDERS)} or a list, not {order!r}")
        return ORDERS[order]
    usual = ORDERS["transformers"]
    if not set(order) <= set(usual) or len(set(order)) != len(order):
        raise ValueError(f"order must name each of {list(usual)} at most once, not {order!r}")
    named = iter(order)
    return tuple(next(named) if stage in order else stage for stage in usual)
