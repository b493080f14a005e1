"""The keys and values of a batch, in pages that are added as its sequences grow."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from spec_kernels._arrays import HostArray
from spec_kernels._models.families import Family, attention_options
from spec_kernels._models.paged_pass import Heads, LayerCache, PagedPass, Slots

_PAGE_SIZE = 64
# Growing copies the cache, so a sequence gets room for half as many tokens again, and these.
_SPARE_TOKENS = 256
# The buffers of passes are kept until they have so many rows in all.
_KEPT_ROWS = 4096


class PagedCache:
    """Also keeps the buffers and launches of recent passes, which hold its addresses.

    Args:
        max_lengths: The longest context of each sequence.
        max_drafts: The most rows that may follow a context's root.
    """

    def __init__(
        self, model: Any, family: Family, heads: Heads, max_lengths: Sequence[int], max_drafts: int
    ) -> None:
        attentions = family.attentions_of(model)
        self._options = {own.layer_idx: attention_options(model, family, own) for own in attentions}
        self._heads, self._max_drafts = heads, max_drafts
        self._max_lengths = np.array(max_lengths, np.int64)
        self._lengths = np.full(len(max_lengths), -1)
        self._pages: list[list[int]] = [[] for _ in max_lengths]
        # A head's keys lie together on a page, which a CPU streams faster.
        page = family.count_heads(model)[1], _PAGE_SIZE, attentions[0].head_dim
        self._stored = torch.empty(
            2, len(attentions), 0, *page, dtype=model.dtype, device=model.device
        )
        self._passes: dict[object, PagedPass] = {}
        self._captured: dict[object, PagedPass] = {}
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
        old = self._stored
        count = old.shape[2]
        for pages, length in zip(self._pages, lengths.tolist(), strict=True):
            lacking = math.ceil((length + self._max_drafts + 1) / _PAGE_SIZE) - len(pages)
            pages += range(count, count := count + lacking)
        stored = old.new_empty(*old.shape[:2], count, *old.shape[3:])
        stored[:, :, : old.shape[2]] = old
        self._stored, self._lengths = stored, lengths

        width = max(map(len, self._pages), default=1)
        table = [pages + [-1] * (width - len(pages)) for pages in self._pages]
        self.page_table = torch.tensor(table, dtype=torch.int32, device=stored.device)
        self.keys, self.values = stored.transpose(3, 4)
        layers = zip(self._options.items(), self.keys, self.values, strict=True)
        self._layers = {index: LayerCache(k, v, options) for (index, options), k, v in layers}
        self._passes.clear()
        self._captured.clear()

    def make_pass(self, rows: tuple[int, ...], slots: Slots) -> PagedPass:
        return PagedPass(self._layers, self._heads, rows, slots)

    def find_pass(
        self, key: object, rows: tuple[int, ...], make_slots: Callable[[], Slots]
    ) -> PagedPass:
        """Like `make_pass`, for a shape that is likely to come again."""
        passes = self._passes
        step = passes.pop(key, None) or self._captured.get(key)
        if step is None:
            step = self.make_pass(rows, make_slots())
            while passes and step.rows + sum(own.rows for own in passes.values()) > _KEPT_ROWS:
                del passes[next(iter(passes))]
        passes[key] = step
        # A graph goes on using the buffers.
        if self._stored.is_cuda and torch.cuda.is_current_stream_capturing():
            self._captured[key] = step
        return step
