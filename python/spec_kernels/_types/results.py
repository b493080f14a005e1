"""What `accept` returns."""

import functools
from dataclasses import dataclass
from itertools import zip_longest
from typing import Generic

import numpy as np

from spec_kernels._arrays import ArrayT, copy_to_host


@dataclass(frozen=True)
class Counters:
    """Totals with the meanings of vLLM's `spec_decode` metrics. Add them across steps."""

    num_drafts: int = 0
    """Requests that had at least one draft token, counted at each step."""
    num_draft_tokens: int = 0
    num_accepted_tokens: int = 0
    """Draft tokens that were emitted. The target's own token is not one."""
    num_accepted_tokens_per_pos: tuple[int, ...] = ()
    """Entry i counts the drafts that had a token accepted at depth i + 1."""
    num_emitted_tokens: int = 0

    @property
    def mean_acceptance_length(self) -> float | None:
        """1 + accepted tokens per draft, or None if nothing was drafted."""
        return 1 + self.num_accepted_tokens / self.num_drafts if self.num_drafts else None

    @property
    def acceptance_rate(self) -> float | None:
        """The share of draft tokens that were accepted, or None if nothing was drafted."""
        return self.num_accepted_tokens / self.num_draft_tokens if self.num_drafts else None

    def __add__(self, other: "Counters") -> "Counters":
        if not isinstance(other, Counters):
            return NotImplemented
        per_position = self.num_accepted_tokens_per_pos, other.num_accepted_tokens_per_pos
        return Counters(
            self.num_drafts + other.num_drafts,
            self.num_draft_tokens + other.num_draft_tokens,
            self.num_accepted_tokens + other.num_accepted_tokens,
            tuple(a + b for a, b in zip_longest(*per_position, fillvalue=0)),
            self.num_emitted_tokens + other.num_emitted_tokens,
        )

    def __radd__(self, zero: int) -> "Counters":
        """Lets `sum` start from its 0."""
        return self if zero == 0 else NotImplemented


@dataclass(eq=False)
class Acceptance(Generic[ArrayT]):
    """What each request emits. All but `logprobs` are int32."""

    tokens: ArrayT
    """[B, N+1]: the accepted drafts, then the target's own token, padded with -1."""
    counts: ArrayT
    """[B]: how many tokens that is; 0 for a request that failed or is padding."""
    path: ArrayT
    """[B, N]: the rows of the accepted drafts, padded with -1."""
    status: ArrayT
    """[B]: 0, or a `Status` that says why the request failed."""
    finished: ArrayT
    """[B]: 0, or a `Finish` that says why the request is complete."""
    proposed: ArrayT
    """[B]: how many draft tokens were connected to the root."""
    accepted: ArrayT
    """[B]: how many draft tokens were emitted."""
    logprobs: ArrayT | None = None
    """[B, N+1] float32: each token's log-probability, padded with 0. None unless asked for."""

    @functools.cached_property
    def counters(self) -> Counters:
        """The batch's totals. Reading them waits for a GPU."""
        proposed, accepted, counts = map(copy_to_host, (self.proposed, self.accepted, self.counts))
        with_length = np.bincount(accepted, minlength=self.path.shape[1] + 1)
        return Counters(
            int(np.count_nonzero(proposed)),
            int(proposed.sum()),
            int(accepted.sum()),
            tuple((len(accepted) - with_length.cumsum()[:-1]).tolist()),
            int(counts.sum()),
        )
