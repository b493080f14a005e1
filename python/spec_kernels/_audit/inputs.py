"""A step of an audit, as the arguments that our ops take."""

from typing import Any

import numpy as np

from spec_kernels._arguments.processors import has_penalties
from spec_kernels._audit.arrays import Floats, Ints
from spec_kernels._audit.languages import PROMPT
from spec_kernels._audit.protocol import AuditStep

# Kernels are compiled for one vocabulary. Padding lets the languages share them.
_VOCABULARY_MULTIPLE = 8


def logits_after(table: Floats, tokens: Ints) -> Floats:
    """Runs the model `table` on `tokens`. The row of a -1 is arbitrary, and has no effect."""
    padding = (0, 0), (0, -len(table) % _VOCABULARY_MULTIPLE)
    return np.pad(table, padding, constant_values=-np.inf).take(tokens, axis=0)


def noise_arguments(step: AuditStep) -> dict[str, Any]:
    return {"seeds": step.seeds, "positions": step.positions}


def sampling_arguments(step: AuditStep, path: list[Ints]) -> dict[str, Any]:
    """Returns what processes the logits of the node that the drafts `path` lead to."""
    sampling = step.sampling
    if not has_penalties(sampling):
        return {"sampling": sampling}

    batch = len(step.history)
    history = np.pad(step.history, ((0, 0), (0, len(path))), constant_values=-1)
    for depth, tokens in enumerate(path):
        history[np.arange(batch), step.positions + depth] = tokens
    return {"sampling": sampling, "history": history, "prompt_lens": np.full(batch, len(PROMPT))}
