"""What the audit gives a sampler, and what it must get back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spec_kernels._audit.arrays import Floats, Ints
from spec_kernels._audit.languages import Language
from spec_kernels._types.sampling import Sampling


@dataclass(frozen=True, eq=False)
class AuditStep:
    """One step of decoding for a batch of B requests.

    A sampler drafts and verifies once, and returns the tokens that each request emits: integers
    [B, K], at least one in each row, padded with -1.
    """

    language: Language
    sampling: Sampling
    history: Ints
    """[B, T]: a prompt of one token and then the output so far, padded with -1."""
    positions: Ints
    """[B]: the position of the first new token, which is the length of the history."""
    seeds: Ints
    """[B]: distinct, and a request keeps its own from step to step."""
    rng: np.random.Generator
    """Fresh noise, for a sampler that does not use `seeds`."""

    @property
    def last(self) -> Ints:
        """[B]: the last token of each history."""
        last: Ints = self.history[np.arange(len(self.history)), self.positions - 1]
        return last

    def draw(self, weights: Floats) -> Ints:
        """Draws a token in proportion to each row of `weights` [B, V], with `rng`."""
        tokens: Ints = (weights / self.rng.exponential(size=weights.shape)).argmax(axis=-1)
        return tokens


@dataclass(frozen=True, eq=False)
class AuditRequest:
    """One request of an `AuditStep`. Its sampler returns a list of the tokens that it emits."""

    language: Language
    sampling: Sampling
    history: list[int]
    seed: int
    rng: np.random.Generator


Sampler = Callable[[AuditStep], object]


class MalformedOutput(ValueError):
    """A sampler returned something other than tokens."""


def batched(sampler: Callable[[AuditRequest], Sequence[int]]) -> Sampler:
    """Returns a sampler that calls `sampler` for each request in turn."""

    def emit(request: AuditRequest) -> list[int]:
        tokens = sampler(request)
        try:
            return list(tokens)
        except TypeError:
            raise MalformedOutput(f"the sampler must return a list, not {tokens!r}") from None

    def sample(step: AuditStep) -> object:
        requests = zip(step.history.tolist(), step.positions, step.seeds.tolist(), strict=True)
        rows = [
            emit(AuditRequest(step.language, step.sampling, history[:length], seed, step.rng))
            for history, length, seed in requests
        ]
        width = max(1, *map(len, rows))
        return [row + [-1] * (width - len(row)) for row in rows]

    return sample


def read_tokens(output: object, step: AuditStep) -> Ints:
    """Returns a sampler's output as an array, or raises `MalformedOutput`."""
    batch, vocabulary = len(step.seeds), step.language.vocabulary
    wanted = f"the sampler must return integer tokens [{batch}, K], padded with -1"
    try:
        tokens = np.asarray(output)
    except (TypeError, ValueError) as error:
        raise MalformedOutput(f"{wanted}, but NumPy cannot read its result: {error}") from None
    if tokens.ndim == 0:
        raise MalformedOutput(f"{wanted}, not {type(output).__name__}")
    if tokens.dtype.kind not in "iu" or tokens.ndim != 2 or len(tokens) != batch or not tokens.size:
        raise MalformedOutput(f"{wanted}, not {tokens.dtype} {list(tokens.shape)}")

    padding = tokens == -1
    faults = {
        f"a token outside 0 to {vocabulary - 1}": (tokens < -1) | (tokens >= vocabulary),
        "a token after the padding": padding[:, :-1] & ~padding[:, 1:],
        "no token": padding[:, :1],
    }
    for fault, places in faults.items():
        if places.any():
            request = places.any(axis=1).argmax()
            history = step.history[request, : step.positions[request]]
            raise MalformedOutput(
                f"the sampler returned {fault}: {tokens[request].tolist()} "
                f"after {history.tolist()} in the language {step.language.name}"
            )
    return tokens.astype(np.int64)
