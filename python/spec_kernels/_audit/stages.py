"""The sampling options in plain f64 NumPy. They share no code with the kernels."""

from collections.abc import Callable

import numpy as np

from spec_kernels._audit.arrays import Bools, Floats, Ints
from spec_kernels._audit.languages import PROMPT
from spec_kernels._types.sampling import Sampling


def softmax(logits: Floats) -> Floats:
    weights: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def process(logits: Floats, sampling: Sampling, counts: Ints, allowed: Bools) -> Floats:
    """Applies `sampling` to `logits` [M, V]. `counts` is how often the output holds each token."""
    for stage in sampling.stages:
        if stage == "allowed":
            logits = _keep(logits, allowed)
        elif stage in sampling.active:
            if stage not in _STAGES:
                raise ValueError(f"the audit has no exact form of {stage}")
            logits = _STAGES[stage](logits, sampling.active[stage], counts)
    return logits


def _keep(logits: Floats, kept: Bools) -> Floats:
    return np.where(kept, logits, -np.inf)


def _outranked(logits: Floats) -> Bools:
    """Entry [m, t, u] is whether token u is likelier than token t."""
    return logits[:, :, None] < logits[:, None, :]


def _repetition_penalty(logits: Floats, penalty: float, counts: Ints) -> Floats:
    repeated = (counts > 0) | np.isin(np.arange(logits.shape[1]), PROMPT)
    return np.where(repeated, np.where(logits > 0, logits / penalty, logits * penalty), logits)


def _frequency_penalty(logits: Floats, penalty: float, counts: Ints) -> Floats:
    return logits - penalty * counts


def _presence_penalty(logits: Floats, penalty: float, counts: Ints) -> Floats:
    return np.where(counts > 0, logits - penalty, logits)


def _temperature(logits: Floats, temperature: float, counts: Ints) -> Floats:
    return logits / temperature if temperature else _top_k(logits, 1, counts)


def _top_k(logits: Floats, k: int, counts: Ints) -> Floats:
    return _keep(logits, _outranked(logits).sum(axis=2) < k)


def _top_p(logits: Floats, mass: float, counts: Ints) -> Floats:
    return _keep(logits, (_outranked(logits) * softmax(logits)[:, None, :]).sum(axis=2) < mass)


def _min_p(logits: Floats, ratio: float, counts: Ints) -> Floats:
    probs = softmax(logits)
    return _keep(logits, probs >= ratio * probs.max(axis=1, keepdims=True))


def _top_a(logits: Floats, ratio: float, counts: Ints) -> Floats:
    probs = softmax(logits)
    return _keep(logits, probs >= ratio * probs.max(axis=1, keepdims=True) ** 2)


_STAGES: dict[str, Callable[..., Floats]] = {
    "repetition_penalty": _repetition_penalty,
    "frequency_penalty": _frequency_penalty,
    "presence_penalty": _presence_penalty,
    "temperature": _temperature,
    "top_k": _top_k,
    "top_p": _top_p,
    "min_p": _min_p,
    "top_a": _top_a,
}
