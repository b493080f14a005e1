"""The states of a model's gated delta nets."""

from typing import Any

import torch

from spec_kernels._models.manifest import Manifest
from spec_kernels._ops.recurrence import allocate_records, commit_state


class RecurrentCache:
    """A state for each sequence and layer, which lags its context by the *pending* records.

    Args:
        state, conv_state: [layers, B, ...]
        committed: [B], the tokens that each state has seen.
        rows: The most records of a sequence.
    """

    def __init__(
        self, state: torch.Tensor, conv_state: torch.Tensor, committed: torch.Tensor, rows: int
    ) -> None:
        self._state, self._conv_state, self._committed = state, conv_state, committed
        records = allocate_records(state, conv_state, rows)
        stacks = {"state": state, "conv_state": conv_state, "records": records}
        self.arguments: dict[str, Any] = {name: list(stack) for name, stack in stacks.items()}

    @classmethod
    def allocate(
        cls, manifest: Manifest, like: torch.Tensor, batch: int, rows: int
    ) -> "RecurrentCache | None":
        shapes = {
            argument.name: (len(argument.sources), batch, *argument.shape[1:])
            for argument in manifest.having("state")
        }
        if "state" not in shapes:
            return None
        state = like.new_zeros(shapes["state"], dtype=torch.float32)
        committed = like.new_zeros(batch, dtype=torch.int32)
        return cls(state, like.new_zeros(shapes["conv_state"]), committed, rows)

    def restart(self, sequence: int, rows: int) -> "RecurrentCache":
        """Clears a sequence, and returns a cache of it alone that has records of its own."""
        own = slice(sequence, sequence + 1)
        parts = self._state[:, own], self._conv_state[:, own], self._committed[own]
        for part in parts:
            part.zero_()
        return RecurrentCache(*parts, rows)

    def count_pending(
        self, context_lens: torch.Tensor, sequences: torch.Tensor | None = None
    ) -> torch.Tensor:
        committed = self._committed
        return context_lens - (committed if sequences is None else committed[sequences])

    def commit(self, context_lens: torch.Tensor, path: torch.Tensor, counts: torch.Tensor) -> None:
        pending = self.count_pending(context_lens)
        commit_state(**self.arguments, path=path, counts=counts, pending=pending)
        self._committed.copy_((context_lens + counts).where(counts > 0, self._committed))

    def settle(self, context_lens: torch.Tensor) -> None:
        """Commits the pending records that lie within these contexts."""
        is_behind = (context_lens > self._committed).int()
        self.commit(context_lens - 1, is_behind.new_empty(len(is_behind), 0), is_behind)
