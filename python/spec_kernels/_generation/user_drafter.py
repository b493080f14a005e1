"""The protocol for a caller's own drafter."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np

from spec_kernels._arrays import HostArray, Tensor, is_torch_tensor
from spec_kernels._generation.buffers import Buffers
from spec_kernels._generation.job import Job
from spec_kernels._generation.sources import Advance, Proposal, Source
from spec_kernels._models import vocabulary_size


@runtime_checkable
class Drafter(Protocol):
    """Proposes tokens. Whatever they are, the output is that of plain decoding."""

    def start(self, prompts: list[list[int]]) -> None:
        """Begins a generation. The prompts have no padding."""

    def observe(self, tokens: Tensor, hidden: Tensor, counts: list[int]) -> None:
        """Gets each sequence's new tokens: first its prompt from the second on, then each step's.

        Args:
            tokens: [T] int64, of which sequence b has the next `counts[b]`.
            hidden: [T, H]. `hidden[i]` is the target's last state at the token before `tokens[i]`.
        """

    def propose(self, depths: list[int]) -> Tensor:
        """Returns each sequence's drafts, of which those down to `depths[b]` are verified.

        They are a [B, N] tensor in which -1 is no token, or a list for each sequence. With a tree,
        column i is its node i, counting level by level.
        """


class UserSource(Source):
    reads_hidden_states = True

    def __init__(self, job: Job, buffers: Buffers) -> None:
        self._drafter, self._buffers, self._shape = job.draft, buffers, job.shape
        self._prompts, self._device = job.prompts.tokens, job.model.device
        self._vocabulary = vocabulary_size(job.model)

    def start(self, hidden: list[Tensor]) -> None:
        import torch

        self._drafter.start([list(prompt) for prompt in self._prompts])
        tokens = [token for prompt in self._prompts for token in prompt[1:]]
        ids = torch.tensor(tokens, dtype=torch.long, device=self._device)
        self._drafter.observe(ids, torch.cat(hidden), [len(own) for own in hidden])

    def plan(self, depths: HostArray) -> HostArray | Callable[[], Proposal]:
        import torch

        width = int(self._shape.drafts[depths.max()])
        given = self._drafter.propose(depths.clip(0).tolist())
        name = f"{type(self._drafter).__name__}.propose"
        try:
            rows = given if is_torch_tensor(given) else [np.array(own, np.int64) for own in given]
            is_matrix = len(rows) == len(depths) and all(own.ndim == 1 for own in rows)
        except (TypeError, ValueError):
            is_matrix = False
        if not is_matrix or (is_torch_tensor(given) and given.is_floating_point()):
            raise TypeError(f"{name} must return ids for each of {len(depths)} sequences: {given}")

        # A wrong id costs speed, not the result.
        if is_torch_tensor(given):
            padded = torch.nn.functional.pad(given, (0, width - given.shape[1]), value=-1)
            tokens = padded.where((padded >= 0) & (padded < self._vocabulary), -1)
            return lambda: Proposal(tokens.to(self._device, torch.int32))
        drafts = np.full((len(depths), width), -1)
        for sequence, own in enumerate(rows):
            drafts[sequence, : len(own)] = own[:width]
        return np.where((drafts >= 0) & (drafts < self._vocabulary), drafts, -1)

    def advance(self, advances: list[Advance], hidden: Tensor) -> None:
        counts = [0] * len(self._prompts)
        for advance in advances:
            counts[advance.sequence] = len(advance.tokens)
        tokens = self._buffers.put(np.array([t for own in advances for t in own.tokens], np.int32))
        rows = self._buffers.put(np.array([r for own in advances for r in own.rows], np.int32))
        self._buffers.send()
        self._drafter.observe(tokens.long(), hidden.index_select(0, rows), counts)
