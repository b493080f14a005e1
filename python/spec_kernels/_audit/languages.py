"""Languages so small that the probability of every sequence can be listed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from spec_kernels._audit.arrays import Bools, Floats, Ints

PROMPT = (0,)
"""What every sequence continues."""


class Language:
    """A target and a drafter whose next token depends on the last one alone.

    Each table is [V, V], and its row t is about the token that follows token t. So a model's pass
    over `tokens` of any shape is `target_logits[tokens]`.

    Args:
        target: The target's probabilities, before any sampling option or mask.
        drafter: The drafter's.
        length: How many tokens' joint law an audit compares.
        allowed: A grammar: which tokens the target may emit.
        stop_tokens: The tokens that end a sequence.
    """

    def __init__(
        self,
        name: str,
        target: ArrayLike,
        drafter: ArrayLike,
        *,
        length: int = 4,
        allowed: ArrayLike | None = None,
        stop_tokens: Sequence[int] = (),
    ) -> None:
        self.name = name
        self.length = length
        self.target = _read_law("target", target)
        self.drafter = _read_law("drafter", drafter)
        self.vocabulary = len(self.target)
        self.target_logits = _logits_of(self.target)
        self.draft_logits = _logits_of(self.drafter)
        self.allowed: Bools | None = None if allowed is None else np.array(allowed, bool)
        self.stop_tokens = tuple(stop_tokens)
        self._check()

    def __repr__(self) -> str:
        return f"<Language {self.name!r} of {self.vocabulary} tokens>"

    def bitmask(self) -> Ints | None:
        """Returns `allowed` in xgrammar's form, as [V, ceil(V/32)] int32."""
        if self.allowed is None:
            return None
        whole_words = np.pad(self.allowed, ((0, 0), (0, -self.vocabulary % 32)))
        return np.packbits(whole_words, axis=1, bitorder="little").view(np.int32)

    def _check(self) -> None:
        for name, table in ("drafter", self.drafter), ("allowed", self.allowed):
            if table is not None and table.shape != self.target.shape:
                raise ValueError(f"{name} must be {self.target.shape}, not {table.shape}")
        if self.allowed is not None and not (self.target * self.allowed).any(axis=1).all():
            raise ValueError("each row of allowed must leave the target a token")
        if any(token not in range(self.vocabulary) for token in self.stop_tokens):
            raise ValueError(f"stop_tokens must be from 0 to {self.vocabulary - 1}")


def _read_law(name: str, table: ArrayLike) -> Floats:
    law = np.array(table, np.float64)
    if law.ndim != 2 or not 0 < law.shape[0] == law.shape[1]:
        raise ValueError(f"{name} must be [V, V], not {law.shape}")
    if not (law >= 0).all() or not np.allclose(law.sum(axis=1), 1):
        raise ValueError(f"each row of {name} must be probabilities that sum to 1")
    law /= law.sum(axis=1, keepdims=True)
    # A sampler that wrote here would change the law that it is held to.
    law.flags.writeable = False
    return law


def _logits_of(law: Floats) -> Floats:
    # The shift gives logits of both signs, which the repetition penalty treats differently.
    with np.errstate(divide="ignore"):
        logits: Floats = (np.log(law) + 1).astype(np.float32)
    logits.flags.writeable = False
    return logits


STANDARD = Language(
    "standard",
    target=[[0.5, 0.4, 0.1], [0.1, 0.6, 0.3], [0.3, 0.1, 0.6]],
    drafter=[[0.2, 0.3, 0.5], [0.2, 0.7, 0.1], [0.6, 0.1, 0.3]],
)

# Drafts often survive with a weight well under 1, and the weight decides which tokens the residual
# holds. That magnifies the mistakes of block verification, which barely show in STANDARD.
SKEWED = Language(
    "skewed",
    target=[[0.52, 0.30, 0.18], [0.28, 0.06, 0.66], [0.44, 0.48, 0.08]],
    drafter=[[0.06, 0.84, 0.10], [0.11, 0.80, 0.09], [0.84, 0.12, 0.04]],
)

# Room for several siblings, and tokens that only one of the two models can emit.
WIDE = Language(
    "wide",
    target=[
        [0.13, 0.31, 0.00, 0.22, 0.34, 0.00],
        [0.00, 0.17, 0.42, 0.00, 0.12, 0.29],
        [0.36, 0.00, 0.00, 0.43, 0.00, 0.21],
        [0.11, 0.28, 0.19, 0.00, 0.26, 0.16],
        [0.00, 0.00, 0.33, 0.14, 0.00, 0.53],
        [0.27, 0.38, 0.00, 0.00, 0.35, 0.00],
    ],
    drafter=[
        [0.32, 0.06, 0.24, 0.11, 0.09, 0.18],
        [0.21, 0.44, 0.08, 0.00, 0.27, 0.00],
        [0.00, 0.00, 0.00, 1.00, 0.00, 0.00],
        [0.37, 0.04, 0.29, 0.13, 0.07, 0.10],
        [0.00, 0.41, 0.00, 0.59, 0.00, 0.00],
        [0.52, 0.14, 0.03, 0.23, 0.08, 0.00],
    ],
)

# A good drafter reaches the deep rows, and two choices a token keep long sequences countable.
LONG = Language(
    "long",
    target=[[0.47, 0.53, 0], [0, 0.44, 0.56], [0.58, 0, 0.42]],
    drafter=[[0.56, 0.44, 0], [0, 0.37, 0.63], [0.46, 0, 0.54]],
    length=10,
)

# The drafter favours what the grammar forbids.
GRAMMAR = Language(
    "grammar", SKEWED.target, SKEWED.drafter, allowed=[[1, 1, 0], [1, 0, 1], [0, 1, 1]]
)

STOPPING = Language("stopping", WIDE.target, WIDE.drafter, stop_tokens=(2, 4))

# A sampler needs no feature to be audited on these.
DEFAULT_LANGUAGES = (STANDARD, SKEWED, WIDE, LONG)

LANGUAGES = {language.name: language for language in (*DEFAULT_LANGUAGES, GRAMMAR, STOPPING)}


def find_language(language: str | Language) -> Language:
    if isinstance(language, Language):
        return language
    if language not in LANGUAGES:
        raise ValueError(f"a language must be one of {', '.join(LANGUAGES)}, not {language!r}")
    return LANGUAGES[language]
