"""What the loop needs of a drafter, and the drafter that looks its tokens up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spec_kernels._arrays import HostArray, Tensor
from spec_kernels._generation.job import Batch, Job, Texts
from spec_kernels._ops.ngram import draft_ngram

_LONGEST_NGRAM = 6


@dataclass(eq=False)
class Proposal:
    tokens: Tensor
    """[B, drafts] on the device, with a column for each node down to the deepest level."""
    laws: Tensor | None = None
    """[B, rows, V]: the logits that each row's children were sampled from, unless chosen."""


class Advance(NamedTuple):
    """What a step added to a sequence."""

    sequence: int
    tokens: list[int]
    rows: list[int]
    """For each token, the row of the target's pass that gave it."""


class Source:
    """This base class proposes nothing."""

    reads_hidden_states = False

    def start(self, hidden: list[Tensor]) -> None:
        """Gets the target's states for each prompt but its last token, if it reads them."""

    def rehearse(self) -> None:
        """Loads the kernels that it may need."""

    def limit(self, depths: HostArray) -> HostArray:
        """Returns how much of `depths` it could fill. No model runs."""
        return depths

    def plan(self, depths: HostArray) -> HostArray | Callable[[], Proposal]:
        """Returns the drafts as a NumPy array, or a function that makes them on the device."""
        raise NotImplementedError

    def advance(self, advances: list[Advance], hidden: Tensor) -> None:
        """Gets the target's states for all rows of its pass, if it reads them."""


class NgramSource(Source):
    """Runs on the host, so that a sequence with no match costs the target no rows."""

    def __init__(self, job: Job, batch: Batch) -> None:
        # A summary or a translation repeats its source.
        sources = job.prompts.sources or [[]] * batch.size
        self._texts = Texts([a + b for a, b in zip(sources, job.prompts.tokens, strict=True)])
        self._depth = job.shape.depth
        self.found: HostArray = np.full((batch.size, self._depth), -1, np.int32)
        """[B, depth]: the latest lookup."""

    def limit(self, depths: HostArray) -> HostArray:
        texts = self._texts
        self.found = draft_ngram(
            texts.tokens, texts.lengths, depth=self._depth, min_n=1, max_n=_LONGEST_NGRAM
        )
        limited: HostArray = np.minimum(depths, (self.found >= 0).sum(1))
        return limited

    def plan(self, depths: HostArray) -> HostArray:
        return self.found

    def advance(self, advances: list[Advance], hidden: Tensor) -> None:
        for sequence, tokens, _ in advances:
            self._texts.append(sequence, tokens)
