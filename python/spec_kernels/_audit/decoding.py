"""Runs a sampler step after step, as an engine would."""

from typing import NamedTuple

import numpy as np

from spec_kernels._audit.arrays import Ints
from spec_kernels._audit.languages import PROMPT, Language
from spec_kernels._audit.protocol import AuditStep, Sampler, read_tokens
from spec_kernels._types.sampling import Sampling

# Bounds the memory that the logits of a large tree take.
MAX_BATCH = 16384


class Decoded(NamedTuple):
    sequences: Ints
    """[size, length]: the outputs, padded with -1 after a stop token."""
    accepted: float
    """The mean number of tokens that the first step emits beyond one."""


def decode(
    sampler: Sampler,
    language: Language,
    sampling: Sampling,
    *,
    size: int,
    length: int,
    rng: np.random.Generator,
) -> Decoded:
    end = len(PROMPT) + length
    history = np.full((size, end), -1)
    history[:, : len(PROMPT)] = PROMPT
    positions = np.full(size, len(PROMPT))
    # Consecutive, as an engine's often are, and within int32.
    seeds = rng.integers(2**30) + np.arange(size)

    def advance(batch: Ints) -> int:
        step = AuditStep(language, sampling, history[batch], positions[batch], seeds[batch], rng)
        tokens = read_tokens(sampler(step), step)
        columns = positions[batch, None] + np.arange(tokens.shape[1])
        kept = (tokens >= 0) & (columns < end)
        history[batch[kept.nonzero()[0]], columns[kept]] = tokens[kept]
        stopped = np.isin(tokens, language.stop_tokens).any(axis=1)
        positions[batch] = np.where(stopped, end, positions[batch] + kept.sum(axis=1))
        return int(np.count_nonzero(tokens >= 0))

    emitted_by_step = []
    while (live := np.flatnonzero(positions < end)).size:
        batches = np.split(live, range(MAX_BATCH, len(live), MAX_BATCH))
        emitted_by_step.append(sum(map(advance, batches)))
    # Which requests take a later step depends on how the earlier ones went, and on `length`.
    return Decoded(history[:, len(PROMPT) :], emitted_by_step[0] / size - 1)
