"""The buffers and launches of attention, for passes of one shape."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import torch

from spec_kernels._models.recurrent import DeltaPass
from spec_kernels._models.replay import Replay
from spec_kernels._ops.append import append_kv
from spec_kernels._ops.attention import tree_attention


@dataclass(frozen=True)
class LayerCache:
    keys: torch.Tensor
    """[pages, page_size, Hkv, D]"""
    values: torch.Tensor
    options: dict[str, Any]
    """For `tree_attention`."""


@dataclass(frozen=True)
class Heads:
    queries: int
    are_gated: bool
    rotated_size: int


@dataclass(frozen=True)
class Slots:
    """Where a pass's rows go. The decoder writes these tensors anew for each pass."""

    page_table: torch.Tensor
    context_lens: torch.Tensor
    first_slots: torch.Tensor
    """Of the pass's first rows. A tree's earlier levels lie between the contexts and these."""
    row_offsets: torch.Tensor = None
    max_drafts: int | None = None
    parents: Any = None


class PagedPass:
    """Takes the place of a transformers cache. Each attention layer in turn uses its buffers.

    Args:
        rows: [T] for packed rows, or [B, W].
    """

    delta: DeltaPass
    """Set for a model with gated delta nets."""

    def __init__(
        self, caches: dict[int, LayerCache], heads: Heads, rows: tuple[int, ...], slots: Slots
    ) -> None:
        self.slots, self._caches = slots, caches
        self.rows = math.prod(rows)
        like = next(iter(caches.values())).keys
        kv_heads, size = like.shape[2:]
        counts = [heads.queries * (1 + heads.are_gated), kv_heads, kv_heads]
        all_heads = like.new_empty(*rows, sum(counts), size)
        self.queries, self.keys, self._values = all_heads.split(counts, -2)
        self.gates = None
        if heads.are_gated:
            self.queries, self.gates = self.queries.unflatten(-2, (-1, 2)).unbind(-2)
        self.projected = all_heads.view(1, -1, sum(counts) * size)
        # [T, heads, 1, 2, R/2]: the halves of what is rotated of each query and key.
        rotated = all_heads.view(-1, sum(counts), size)[:, :-kv_heads, : heads.rotated_size]
        self._halves = rotated.unflatten(-1, (1, 2, heads.rotated_size // 2))
        self._rotated = self._halves[:, :, 0]
        self._products = like.new_empty(*rotated.shape[:2], 2, 2, heads.rotated_size // 2)
        self._terms = self._products.unbind(3)
        self._attended = like.new_zeros(1, self.rows, heads.queries * size)
        self._status = slots.context_lens.new_empty(len(slots.context_lens))
        self._replays: dict[int, tuple[Replay, Replay]] = {}

    def rotate(self, matrices: torch.Tensor) -> None:
        """Applies RoPE to the queries and keys, given [T, 1, 2, 2, R/2].

        Each product is rounded, as in transformers. torch might fuse a multiply and an add for
        only some of the rows.
        """
        torch.mul(self._halves, matrices, out=self._products)
        torch.add(*self._terms, out=self._rotated)

    def attend(self, layer: int) -> torch.Tensor:
        """Caches the keys and values, and returns the [1, T, Hq * D] result."""
        append, attend = self._replays.get(layer) or self._make_replays(layer)
        append(spare=self._status)
        attended = attend(spare=self._attended)
        return attended if attended is self._attended else attended.view_as(self._attended)

    def _make_replays(self, layer: int) -> tuple[Replay, Replay]:
        cache, slots = self._caches[layer], self.slots
        pages: Any = (cache.keys, cache.values, slots.page_table)
        packed: Any = {"row_offsets": slots.row_offsets, "max_drafts": slots.max_drafts}
        appended = (self.keys, self._values, *pages, slots.first_slots)
        append = functools.partial(append_kv, *appended, **packed)
        read: Any = (self.queries, *pages, slots.context_lens)
        options = {"parents": slots.parents, **packed, **cache.options}
        attend = functools.partial(tree_attention, *read, **options)
        self._replays[layer] = (
            Replay(append, (*appended, slots.row_offsets)),
            Replay(attend, (*read, slots.row_offsets, slots.parents)),
        )
        return self._replays[layer]
