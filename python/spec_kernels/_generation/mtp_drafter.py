"""Drafts with a multi-token-prediction head, which also reads the target's last states."""

from typing import Any

import numpy as np

from spec_kernels._arrays import Tensor
from spec_kernels._generation.draft_cache import DraftCache
from spec_kernels._generation.model_drafter import ModelSource, Pass
from spec_kernels._generation.sources import Advance


class MtpCache(DraftCache):
    first_token = 1


class MtpSource(ModelSource):
    """A draft is read with the head's own state at its parent, as the target has none yet.

    So no accepted draft stays in the cache. It is read again, with the target's.
    """

    reads_hidden_states = True

    def start(self, hidden: list[Tensor]) -> None:
        decoder: Any = self.cache.decoder
        decoder.reserve(self._batch.texts.lengths)
        for seen, own in zip(decoder.seen, hidden, strict=True):
            seen[: len(own)] = own

    def _find_hidden(self, step: Pass, depth: int, before: Pass, outputs: Tensor) -> Tensor:
        import torch

        above = self._levels[depth - 1]
        states = outputs.unflatten(0, (-1, len(above)))
        states = states.index_select(0, before.spread.index_select(0, step.sequences))
        if not self._shape.tree:
            return states[:, 0]
        columns = (above.index(self._shape.parents[row - 1]) for row in self._levels[depth])
        return torch.stack([states[:, column] for column in columns], 1)

    def advance(self, advances: list[Advance], hidden: Tensor) -> None:
        decoder: Any = self.cache.decoder
        decoder.reserve(self._batch.texts.lengths)
        rows: list[int] = []
        places: list[int] = []
        for sequence, _, own in advances:
            # The newest token has no state yet.
            end = sequence * decoder.seen.shape[1] + int(self._batch.texts.lengths[sequence]) - 1
            rows += own
            places += range(end - len(own), end)
        sources, targets = (self._buffers.put(np.array(ids, np.int32)) for ids in (rows, places))
        self._buffers.send()
        decoder.seen.flatten(0, 1).index_copy_(0, targets.long(), hidden.index_select(0, sources))
