"""A call's checked arguments, and the host's record of its sequences."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spec_kernels._arrays import HostArray, Tensor
from spec_kernels._generation.processors import Edit
from spec_kernels._generation.prompts import Prompts
from spec_kernels._generation.results import Listener
from spec_kernels._generation.stopping import Stopping
from spec_kernels._native import Emission, Shape
from spec_kernels._types.sampling import Sampling


@dataclass(eq=False)
class Job:
    model: Any
    prompts: Prompts
    max_new_tokens: int
    sampling: Sampling
    seeds: list[int]
    is_seeded: bool
    stopping: Stopping
    draft: Any
    drafting: str
    depth: Any
    shape: Shape
    padding: int
    """What follows the end of a sequence in the output."""
    logprobs: bool | str = False
    edits: list[Edit] = field(default_factory=list)
    grammar: Any = None
    """xgrammar's, compiled."""
    on_tokens: Listener | None = None
    draft_inputs: dict[str, Any] | None = None
    """For the draft model's encoder."""
    use_cache: bool = True
    cache_bytes: int | None = None
    drafter: str = "none"
    """The kind of `draft`, as `Ensemble` has it."""
    scores: list[Tensor] | None = None
    """Each position's processed logits [B, V], if the caller wants them."""

    @property
    def is_in_step(self) -> bool:
        """Whether the sequences must advance together, as the caller's code sees all at once."""
        takes_batch = self.stopping.takes_batch or any(edit.takes_batch for edit in self.edits)
        return takes_batch and len(self.prompts.tokens) > 1


class Texts:
    """Token lists that grow, as the rows of a matrix that is padded with -1."""

    def __init__(self, rows: list[list[int]], dtype: type = np.int32) -> None:
        self.lengths = np.array([len(row) for row in rows], np.int32)
        self.tokens: HostArray = np.full((len(rows), 0), -1, dtype)
        self.reserve(int(self.lengths.max(initial=0)))
        for sequence, row in enumerate(rows):
            self.tokens[sequence, : len(row)] = row

    def reserve(self, length: int) -> None:
        """The width is a power of two, so that it seldom changes."""
        if length > (width := self.tokens.shape[1]):
            wider = np.full((len(self.tokens), 2 << length.bit_length()), -1, self.tokens.dtype)
            wider[:, :width] = self.tokens
            self.tokens = wider

    def append(self, sequence: int, tokens: list[int]) -> None:
        start = int(self.lengths[sequence])
        self.reserve(end := start + len(tokens))
        self.tokens[sequence, start:end] = tokens
        self.lengths[sequence] = end

    def drop(self, sequence: int, count: int) -> None:
        self.lengths[sequence] -= count
        self.tokens[sequence, self.lengths[sequence] :] = -1

    def row(self, sequence: int) -> HostArray:
        return self.tokens[sequence, : self.lengths[sequence]]


class Batch:
    def __init__(self, job: Job) -> None:
        self.size = size = len(job.prompts.tokens)
        self.texts = Texts(job.prompts.tokens)
        self.padded = Texts(job.prompts.ids.tolist(), np.int64)
        """As transformers shows them to processors and criteria."""
        self._padding = job.padding
        self.prompt_lens = self.texts.lengths.copy()
        self.finished, self.status = np.zeros((2, size), np.int32)
        self.logprobs: list[list[float]] = [[] for _ in range(size)]

    def show(self, length: int) -> HostArray:
        """Returns the first columns of the output, in which padding follows a sequence's end."""
        is_filled = np.arange(length) < self.padded.lengths[:, None]
        return np.where(is_filled, self.padded.tokens[:, :length], self._padding)

    def add(self, emission: Emission, logprobs: list[float]) -> None:
        sequence, tokens = emission.id, emission.tokens
        self.texts.append(sequence, tokens)
        self.padded.append(sequence, tokens)
        self.logprobs[sequence] += logprobs
        self.finished[sequence], self.status[sequence] = emission.finished, emission.status
