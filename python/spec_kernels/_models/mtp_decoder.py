"""The decoder of a multi-token-prediction head."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from spec_kernels._arrays import HostArray
from spec_kernels._models.families import Family
from spec_kernels._models.paged import PagedDecoder
from spec_kernels._models.protocol import Level, Rows


class MtpDecoder(PagedDecoder):
    """Reads each token with the state at the one before it, so a sequence's first has no row.

    Callers count positions and contexts as the target does.
    """

    def __init__(self, head: Any, family: Family, lengths: Sequence[int], max_drafts: int) -> None:
        self._parts = head.model
        size = head.config.hidden_size
        self.seen = torch.empty(len(lengths), 0, size, dtype=head.dtype, device=head.device)
        """[B, positions, H]: the target's last states, which the caller writes."""
        super().__init__(head, family, lengths, max_drafts, hidden=False)

    def reserve(self, lengths: HostArray) -> None:
        super().reserve(lengths)
        batch, width, size = self.seen.shape
        if self._cache.capacity > width:
            wider = self.seen.new_empty(batch, self._cache.capacity, size)
            wider[:, :width] = self.seen
            self.seen = wider

    def _join(self, tokens: torch.Tensor, hidden: torch.Tensor) -> torch.Tensor:
        parts = self._parts
        halves = (
            parts.pre_fc_norm_embedding(self._look_up(tokens)),
            parts.pre_fc_norm_hidden(hidden),
        )
        return parts.fc(torch.cat(halves, -1))

    def prefill(self, sequence: int, tokens: torch.Tensor) -> torch.Tensor:
        hidden = self.seen[sequence, : len(tokens[1:])]
        return super().prefill(sequence, self._join(tokens[1:], hidden))

    def run(self, rows: Rows) -> torch.Tensor:
        positions, hidden = rows.positions - 1, rows.hidden
        if hidden is None:
            numbers = torch.arange(len(positions), dtype=torch.int32, device=positions.device)
            sequences = torch.bucketize(numbers, rows.row_offsets[1:-1], right=True)
            hidden = self.seen[sequences, positions]
        inputs = self._join(rows.tokens, hidden)
        contexts = rows.context_lens - 1
        return super().run(replace(rows, tokens=inputs, positions=positions, context_lens=contexts))

    def run_level(self, level: Level) -> torch.Tensor:
        inputs = self._join(level.tokens, level.hidden)
        positions, contexts = level.positions - 1, level.context_lens - 1
        return super().run_level(Level(level.sequences, inputs, positions, contexts, level.parents))
