"""The keys and values of a batch, in pages that are added as its sequences grow."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from spec_kernels._arrays import HostArray
from spec_kernels._models.manifest import Manifest
from spec_kernels._ops.commit import commit_kv

# Growing copies the cache, so a sequence gets room for half as many tokens again, and these.
_SPARE_TOKENS = 256


class PagedCache:
    """Growing gives it a new `page_table` and new `arguments`.

    Args:
        max_lengths: The longest context of each sequence.
        max_drafts: The most rows that may follow a context's root.
    """

    def __init__(
        self, manifest: Manifest, like: torch.Tensor, max_lengths: Sequence[int], max_drafts: int
    ) -> None:
        self._max_drafts, self._max_lengths = max_drafts, np.array(max_lengths, np.int64)
        self._lengths = np.full(len(max_lengths), -1)
        self._pages: list[list[int]] = [[] for _ in max_lengths]
        # For each size of heads, [2, layers, pages, Hkv, page_size, D].
        self._stored: dict[str, torch.Tensor] = {
            argument.name.removeprefix("k_"): like.new_empty(
                2, len(argument.sources), 0, *argument.shape[1:]
            )
            for argument in manifest.having("state")
            if argument.name.startswith("k_cache")
        }
        self._grow(np.minimum(self._max_lengths, _SPARE_TOKENS))

    @property
    def capacity(self) -> int:
        """The most slots that any sequence has."""
        return int(self._lengths.max(initial=0)) + self._max_drafts + 1

    def reserve(self, lengths: HostArray) -> None:
        """Makes room for contexts of these lengths, and for their drafts."""
        if (np.minimum(lengths, self._max_lengths) > self._lengths).any():
            wanted = np.minimum(lengths + lengths // 2 + _SPARE_TOKENS, self._max_lengths)
            self._grow(np.maximum(wanted, self._lengths))

    def _grow(self, lengths: HostArray) -> None:
        like = next(iter(self._stored.values()))
        count, page_size = like.shape[2], like.shape[4]
        for pages, length in zip(self._pages, lengths.tolist(), strict=True):
            lacking = math.ceil((length + self._max_drafts + 1) / page_size) - len(pages)
            pages += range(count, count := count + lacking)
        self._lengths = lengths

        width = max(map(len, self._pages), default=1)
        table = [pages + [-1] * (width - len(pages)) for pages in self._pages]
        self.page_table = torch.tensor(table, dtype=torch.int32, device=like.device)
        self.arguments: dict[str, Any] = {}
        for name, old in self._stored.items():
            stored = self._stored[name] = old.new_empty(*old.shape[:2], count, *old.shape[3:])
            stored[:, :, : old.shape[2]] = old
            self.arguments |= {f"k_{name}": list(stored[0]), f"v_{name}": list(stored[1])}

    def commit(self, context_lens: torch.Tensor, path: torch.Tensor, counts: torch.Tensor) -> None:
        for stored in self._stored.values():
            keys, values = stored.transpose(3, 4)
            commit_kv(keys, values, self.page_table, context_lens, path, counts=counts)
