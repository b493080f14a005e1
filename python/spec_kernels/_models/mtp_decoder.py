"""The decoder of a multi-token-prediction head."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from spec_kernels._arrays import HostArray
from spec_kernels._models.compiled import CompiledDecoder
from spec_kernels._models.protocol import Level, Rows


class MtpDecoder(CompiledDecoder):
    """Reads each token with the state at the one before it, so a sequence's first has no row.

    Callers count positions and contexts as the target does.
    """

    def __init__(self, head: Any, lengths: Sequence[int], max_drafts: int) -> None:
        super().__init__(head, lengths, max_drafts)
        self.seen = self._like.new_empty(
            len(lengths), self._cache.capacity, head.config.hidden_size
        )
        """[B, positions, H]: the target's last states, which the caller writes."""

    def reserve(self, lengths: HostArray) -> None:
        super().reserve(lengths)
        batch, width, size = self.seen.shape
        if self._cache.capacity > width:
            wider = self.seen.new_empty(batch, self._cache.capacity, size)
            wider[:, :width] = self.seen
            self.seen = wider

    def prefill(self, sequence: int, tokens: torch.Tensor) -> torch.Tensor:
        return self._read_prompt(sequence, {"tokens": tokens[1:], "hidden": self.seen[sequence]})

    def run(self, rows: Rows) -> torch.Tensor:
        positions, hidden = rows.positions - 1, rows.hidden
        if hidden is None:
            numbers = self._count(0, len(positions))
            sequences = torch.bucketize(numbers, rows.row_offsets[1:-1], right=True)
            hidden = self.seen[sequences, positions]
        contexts = rows.context_lens - 1
        return super().run(replace(rows, hidden=hidden, positions=positions, context_lens=contexts))

    def run_level(self, level: Level) -> torch.Tensor:
        positions, contexts = level.positions - 1, level.context_lens - 1
        return super().run_level(replace(level, positions=positions, context_lens=contexts))
