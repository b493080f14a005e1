"""Sorts transformers' stopping criteria into those that `accept` fuses, and the host's."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from spec_kernels._arrays import HostArray, Tensor
from spec_kernels._generation.processors import stock_name

_ROW_WISE = ("MaxTimeCriteria", "StopStringCriteria")


class Stopping:
    def __init__(self, criteria: Iterable[Any], vocabulary: int, device: Any) -> None:
        self.tokens: list[int] = []
        self.max_length = 0
        self._row_wise: list[Any] = []
        self._batch_wise: list[Any] = []
        self._device = device
        for criterion in criteria:
            name = stock_name(criterion)
            if name == "MaxLengthCriteria":
                self.max_length = min(self.max_length or criterion.max_length, criterion.max_length)
            elif name == "EosTokenCriteria":
                # A configuration may name an end token that its model cannot give.
                ends = criterion.eos_token_id.reshape(-1).tolist()
                self.tokens += [token for token in ends if 0 <= token < vocabulary]
            else:
                (self._row_wise if name in _ROW_WISE else self._batch_wise).append(criterion)

    @property
    def takes_batch(self) -> bool:
        """A caller's criterion may do anything, so it is called just as transformers calls it."""
        return bool(self._batch_wise)

    @property
    def needs_host(self) -> bool:
        return bool(self._row_wise or self._batch_wise)

    def find_end(self, ids: HostArray, new: list[int]) -> int | None:
        """Returns how many of the `new` tokens after a sequence's ids stay, if one ends it."""
        import torch

        for kept in range(1, len(new) + 1) if self._row_wise else ():
            so_far = torch.from_numpy(np.append(ids, new[:kept])[None])
            if any(criterion(so_far, None) for criterion in self._row_wise):
                return kept
        return None

    def find_ended(self, ids: HostArray, scores: tuple[Tensor, ...] | None) -> list[bool]:
        """Returns which rows of a batch's ids the caller's criteria end at their last column."""
        import torch

        ids = torch.from_numpy(ids).to(self._device)
        ended = torch.zeros(len(ids), dtype=torch.bool, device=self._device)
        for criterion in self._batch_wise:
            ended = ended | criterion(ids, scores)
        return [bool(own) for own in ended.tolist()]
