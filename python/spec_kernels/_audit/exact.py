"""The target's joint law, by enumeration."""

import numpy as np

from spec_kernels._audit.arrays import Floats, Ints
from spec_kernels._audit.languages import PROMPT, Language
from spec_kernels._audit.stages import process, softmax
from spec_kernels._types.sampling import Sampling

MAX_SEQUENCES = 2**22

# More than f32 arithmetic moves a logit by.
_ROUNDING = 1e-5


class AmbiguousLaw(ValueError):
    """Rounding decides whether a filter keeps a token, so two right samplers may differ."""


def joint_law(language: Language, sampling: Sampling, length: int) -> Floats:
    """Returns the probability of each sequence, with one axis for each of its tokens.

    With stop tokens each axis has one more entry, at index -1, for "the sequence has ended".
    """
    symbols = language.vocabulary + bool(language.stop_tokens)
    if length > 32 or symbols**length > MAX_SEQUENCES:
        raise ValueError(f"{language.name} has too many sequences of length {length} to list")

    law = np.ones(())
    for _ in range(length):
        possible = law > 0
        following = np.zeros((*law.shape, symbols))
        following[possible] = _next_symbol_laws(language, sampling, np.argwhere(possible))
        law = law[..., None] * following
    return law


def _next_symbol_laws(language: Language, sampling: Sampling, outputs: Ints) -> Floats:
    if not language.stop_tokens:
        return _next_token_laws(language, sampling, outputs)
    ended = np.isin(outputs, language.stop_tokens).any(axis=1)
    laws = np.zeros((len(outputs), language.vocabulary + 1))
    laws[ended, -1] = 1
    laws[~ended, :-1] = _next_token_laws(language, sampling, outputs[~ended])
    return laws


def _next_token_laws(language: Language, sampling: Sampling, outputs: Ints) -> Floats:
    """Returns the law [M, V] that follows each of `outputs` [M, T]."""
    last = outputs[:, -1] if outputs.shape[1] else np.full(len(outputs), PROMPT[-1])
    logits = language.target_logits[last].astype(np.float64)
    counts = (outputs[:, :, None] == np.arange(language.vocabulary)).sum(axis=1)
    allowed = np.ones_like(logits, bool) if language.allowed is None else language.allowed[last]

    processed = process(logits, sampling, counts, allowed)
    if np.isinf(processed).all(axis=1).any():
        raise ValueError(f"these sampling options leave {language.name} no token to emit")
    nudges = _ROUNDING * np.eye(language.vocabulary)
    for nudge in *nudges, *-nudges:
        nudged = process(logits + nudge, sampling, counts, allowed)
        if (np.isinf(nudged) != np.isinf(processed)).any():
            raise AmbiguousLaw(f"a token of {language.name} lies on the edge of a filter")
    return softmax(processed)
